import { UsageError } from '../errors.ts'
import { type GeminiUrl, parseTyped } from '../gemini/url.ts'

interface SeedLine {
  readonly line: number
  readonly text: string
  /** Null if the line is unusable. */
  readonly url: GeminiUrl | null
}

export const MAX_SEED_LINE_CHARS = 65_536
/** Further unusable lines are only counted. */
export const MAX_LINES_REPORTED = 5

const LINK_LINE = /^=>\s*(\S*)/
const PLAIN_LINE = /^(?:\*\s+)?(?:"([^\s"]+)"|(\S+))(?:\s+#.*)?$/

/** Reads a URL, host or gemtext link from each line, and passes over blank lines, comments and headings. */
export async function* readSeedList(bytes: AsyncIterable<Uint8Array>): AsyncIterable<SeedLine> {
  let line = 0
  let isPreformatted = false
  for await (const lines of linesOf(bytes)) {
    for (const raw of lines) {
      line += 1
      if (raw.includes('\0')) throw new UsageError(`line ${line} of the list is not UTF-8 text. Save it as UTF-8.`)
      if (raw.length > MAX_SEED_LINE_CHARS) {
        throw new UsageError(`line ${line} of the list is over ${MAX_SEED_LINE_CHARS} characters. Give one URL a line.`)
      }
      const text = raw.trim()
      if (text.startsWith('```')) isPreformatted = !isPreformatted
      else if (text !== '' && !text.startsWith('#')) yield { line, text, url: isPreformatted ? null : seedOf(text) }
    }
  }
}

function seedOf(text: string): GeminiUrl | null {
  const link = LINK_LINE.exec(text)?.[1]
  const [, quoted, bare] = link === undefined ? (PLAIN_LINE.exec(text) ?? []) : []
  const typed = link ?? quoted ?? bare
  // Bytes that were not UTF-8 have lost their meaning.
  if (typed === undefined || typed.includes('\uFFFD')) return null
  const hasScheme = /^(gemini:)?\/\//i.test(typed)
  // Without a scheme, a link is relative, and a word with no dot is prose.
  if (!hasScheme && link !== undefined) return null
  const url = parseTyped(typed)
  return url && (hasScheme || /[.:]/.test(url.host)) ? url : null
}

/** An unfinished line is handed over as soon as it is too long, so that memory stays bounded. */
async function* linesOf(bytes: AsyncIterable<Uint8Array>): AsyncIterable<string[]> {
  const decoder = new TextDecoder()
  let rest = ''
  for await (const chunk of bytes) {
    const lines = (rest + decoder.decode(chunk, { stream: true })).split(/\r\n|\n|\r(?!$)/)
    rest = lines.pop() ?? ''
    yield rest.length > MAX_SEED_LINE_CHARS ? [...lines, rest] : lines
  }
  yield [rest + decoder.decode()]
}
