export interface Line {
  /** Of a link line, as written. Null for any other. */
  readonly reference: string | null
  /** A link's label, or the whole of another line. */
  readonly text: string
}

// Not \s, which would also split a link at a no-break space.
const LINK_START = /^=>[ \t]*([^ \t]+)[ \t]*/

/** The lines of a gemtext page, but for empty ones and preformatted blocks. */
export function* linesOf(page: string): Generator<Line> {
  let isPreformatted = false
  for (let start = 0; start < page.length; ) {
    const lineFeed = page.indexOf('\n', start)
    const end = lineFeed < 0 ? page.length : lineFeed
    const line = page.slice(start, page[end - 1] === '\r' ? end - 1 : end)
    if (line.startsWith('```')) {
      isPreformatted = !isPreformatted
    } else if (!isPreformatted && line !== '') {
      const link = line.startsWith('=>') ? LINK_START.exec(line) : null
      yield { reference: link?.[1] ?? null, text: line.slice(link?.[0].length) }
    }
    start = end + 1
  }
}
