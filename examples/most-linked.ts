// Which capsules do the most other capsules link to? Each page names those that it links to, and `finish` counts.
import type { Document, PageResult } from 'lupa'

interface Neighbours {
  from: string
  to: string[]
}

export function processDocument({ url, mediaType, text = '' }: Document): Neighbours | undefined {
  if (mediaType !== 'text/gemini') return undefined
  const from = capsuleOf(new URL(url))
  const to = new Set(linksOf(text, url).map(capsuleOf))
  to.delete(from)
  return to.size > 0 ? { from, to: [...to] } : undefined
}

export function finish(results: Iterable<PageResult<Neighbours>>) {
  const sources = new Map<string, Set<string>>()
  for (const { result } of results) {
    for (const capsule of result.to) sources.set(capsule, (sources.get(capsule) ?? new Set<string>()).add(result.from))
  }
  return [...sources]
    .map(([capsule, { size }]) => ({ capsule, linkedFrom: size }))
    .sort((a, b) => b.linkedFrom - a.linkedFrom || (a.capsule < b.capsule ? -1 : 1))
    .slice(0, 10)
}

function linksOf(gemtext: string, base: string): URL[] {
  let preformatted = false
  return gemtext.split(/\r?\n/).flatMap((line) => {
    if (line.startsWith('```')) preformatted = !preformatted
    const reference = preformatted ? undefined : /^=>[ \t]*([^ \t]+)/.exec(line)?.[1]
    const link = reference === undefined ? null : URL.parse(reference, base)
    return link?.protocol === 'gemini:' && link.host !== '' ? [link] : []
  })
}

/** As the census names it. For `gemini:`, URL leaves a host's case, its escapes and the default port as they are. */
function capsuleOf({ hostname, port }: URL): string {
  const host = (URL.parse(`http://${hostname}`)?.hostname ?? hostname).replace(/\.$/, '')
  return port === '' || port === '1965' ? host : `${host}:${port}`
}
