// The smallest of eld's tables: the next takes half as much memory again, and is hardly better on a paragraph.
import { eld } from 'eld/extrasmall'

const MAX_SAMPLE_CHARS = 150
/** About eight words, or fourteen Chinese characters. On less, the detector is often wrong. */
const MIN_LETTER_BYTES = 40
/** A URL, path, address, number or identifier. Only ASCII, since some scripts put no space around them. */
const NO_WORD = /(?<![!-~])[!-~]*[\d/@_][!-~]*/g
const NO_LETTERS = /[^\p{L}\p{M}]+/gu

/** The ISO 639-1 code of the language, judged by the longest lines, which are prose rather than a banner or a menu. */
export function detectLanguage(lines: readonly string[]): string | null {
  let sample = ''
  for (const line of lines.toSorted((one, other) => other.length - one.length)) {
    sample += `${line.slice(0, 2 * MAX_SAMPLE_CHARS).replace(NO_WORD, '')} `.replace(NO_LETTERS, ' ')
    if (sample.length >= MAX_SAMPLE_CHARS) break
  }
  if (Buffer.byteLength(sample.replaceAll(' ', '')) < MIN_LETTER_BYTES) return null
  return eld.detect(sample.slice(0, MAX_SAMPLE_CHARS)).language || null
}
