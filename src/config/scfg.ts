import { closeSync, openSync, readSync } from 'node:fs'
import { asFileFault, UsageError } from '../errors.ts'

export const MAX_BYTES = 4 * 1024 * 1024
export const MAX_NESTING = 16

export interface Directive {
  readonly name: string
  readonly params: readonly string[]
  /** Null unless the directive opens a block. */
  readonly children: readonly Directive[] | null
  readonly line: number
}

export function mistakeAt(file: string, line: number, message: string): UsageError {
  return new UsageError(`${file}:${line}: ${message}`)
}

/** Reads just past the size limit, so that `parseScfg` refuses a huge or endless file at once. */
export function readScfgFile(file: string): string {
  const bytes = Buffer.allocUnsafe(MAX_BYTES + 1)
  let length = 0
  let descriptor: number | undefined
  try {
    descriptor = openSync(file, 'r')
    for (let count = -1; count !== 0; length += count) {
      count = readSync(descriptor, bytes, length, bytes.length - length, null)
    }
  } catch (error) {
    throw asFileFault(UsageError, error, file)
  } finally {
    if (descriptor !== undefined) closeSync(descriptor)
  }
  return bytes.toString('utf8', 0, length)
}

/** `file` only names the text in messages. */
export function parseScfg(text: string, file: string): Directive[] {
  if (Buffer.byteLength(text) > MAX_BYTES) {
    throw new UsageError(`${file}: the file is over the limit of ${MAX_BYTES / 1024 / 1024} MiB`)
  }
  const top: Directive[] = []
  const open: (Directive & { children: Directive[] })[] = []
  const lines = text.replace(/^\uFEFF/, '').split(/\r\n?|\n/)

  for (const [index, content] of lines.entries()) {
    const line = index + 1
    const refuse = (message: string) => mistakeAt(file, line, message)
    if (/^[ \t]*(#|$)/.test(content)) continue
    if (/^[ \t]*\}[ \t]*$/.test(content)) {
      if (open.pop() === undefined) throw refuse('this "}" closes no block')
      continue
    }
    const { words, opensBlock } = splitLine(content, refuse)
    const [name, ...params] = words
    if (name === undefined) throw refuse('"{" belongs at the end of the line that names the block')
    const siblings = open.at(-1)?.children ?? top
    if (opensBlock) {
      const block = { name, params, children: [], line }
      siblings.push(block)
      if (open.push(block) > MAX_NESTING) throw refuse(`blocks nest deeper than the limit of ${MAX_NESTING}`)
    } else {
      siblings.push({ name, params, children: null, line })
    }
  }

  const unclosed = open.at(-1)
  if (unclosed) throw mistakeAt(file, unclosed.line, 'this block is never closed: add a line with "}"')
  return top
}

function splitLine(content: string, refuse: (message: string) => Error): { words: string[]; opensBlock: boolean } {
  if (/[^\P{Cc}\t]|\uFFFD/u.test(content)) throw refuse('this line is not plain text: save the file as UTF-8')
  const words: string[] = []
  let at = 0
  const atBlank = () => content[at] === ' ' || content[at] === '\t'

  /** Takes characters up to one of `stops`. A backslash takes the character after it, if `escapes`. */
  function takeUntil(stops: string, escapes: boolean): string {
    let word = ''
    for (; at < content.length && !stops.includes(content.charAt(at)); at++) {
      if (escapes && content[at] === '\\' && ++at === content.length) throw refuse('the line ends in a backslash')
      word += content[at]
    }
    return word
  }

  for (;;) {
    while (atBlank()) at++
    const first = content[at]
    if (first === undefined) return { words, opensBlock: false }
    if (first === '{' && /^[ \t]*$/.test(content.slice(at + 1))) return { words, opensBlock: true }
    if (first === '"' || first === "'") {
      at++
      words.push(takeUntil(first, first === '"'))
      if (content[at++] !== first) throw refuse(`the quote ${first} is never closed`)
    } else {
      words.push(takeUntil(' \t"\'{}', true))
    }
    if (at < content.length && !atBlank()) throw refuse(misplaced(content.charAt(at)))
  }
}

function misplaced(character: string): string {
  if (character === '{') return '"{" must end its line, after a blank; quote the word if the brace is part of it'
  if (character === '}') return '"}" must stand alone on its line; quote the word if the brace is part of it'
  return 'quotes must enclose a whole word; write a backslash before a quote that is part of it'
}
