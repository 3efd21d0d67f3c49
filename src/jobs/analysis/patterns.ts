import { RE2JS, RE2JSException } from 're2js'
import { MAX_PATTERN_INSTRUCTIONS } from '../limits.ts'

/** RE2 never backtracks: one search takes time linear in the text, whatever the pattern. */
export const compilePattern = (source: string): RE2JS => RE2JS.compile(source)

/** Why a pattern cannot be used, or null if it can. */
export function patternFault(source: string): string | null {
  try {
    return compilePattern(source).programSize() > MAX_PATTERN_INSTRUCTIONS
      ? 'is too large: use smaller repeat counts'
      : null
  } catch (error) {
    if (!(error instanceof RE2JSException)) throw error
    if (/\(\?<?[=!]|\\[1-9k]/.test(source)) {
      return 'is not supported: patterns have RE2 syntax, with no lookahead, lookbehind or backreference'
    }
    return `is not a regular expression (${error.message.replace('error parsing regexp: ', '')})`
  }
}
