// Not \s, which would also split a link at a no-break space.

const REFERENCE = /^=>[ \t]*([^ \t]+)/

/** The references of a gemtext page's link lines, as written and in order. Preformatted blocks hold no links. */
export function* linksOf(text: string): Generator<string> {
  let isPreformatted = false
  for (let start = 0; start < text.length; ) {
    const lineFeed = text.indexOf('\n', start)
    const end = lineFeed < 0 ? text.length : lineFeed
    if (text.startsWith('```', start)) {
      isPreformatted = !isPreformatted
    } else if (!isPreformatted && text.startsWith('=>', start)) {
      const reference = REFERENCE.exec(text.slice(start, text[end - 1] === '\r' ? end - 1 : end))?.[1]
      if (reference !== undefined) yield reference
    }
    start = end + 1
  }
}
