import { decodeText } from '../../gemini/charset.ts'
import type { Answer } from '../../gemini/client/fetch.ts'
import { linksOf } from '../../gemini/gemtext.ts'
import { type GeminiUrl, resolveLink } from '../../gemini/url.ts'
import { MAX_LINKS_PER_PAGE } from '../../limits.ts'

/** The distinct Gemini URLs that a successful text/gemini answer links to. */
export function pageLinks(
  url: GeminiUrl,
  { header, body, truncated }: Pick<Answer, 'header' | 'body' | 'truncated'>,
): { links: GeminiUrl[]; capped: boolean } {
  if (header.mediaType !== 'text/gemini' || !body) return { links: [], capped: false }
  const links = new Map<string, GeminiUrl>()
  const text = decodeText(body, header.charset)
  // Half a link would name a URL that nobody wrote.
  for (const reference of linksOf(truncated ? text.slice(0, text.lastIndexOf('\n') + 1) : text)) {
    const link = resolveLink(reference, url)
    if (!link || links.has(link.href)) continue
    if (links.size === MAX_LINKS_PER_PAGE) return { links: [...links.values()], capped: true }
    links.set(link.href, link)
  }
  return { links: [...links.values()], capped: false }
}
