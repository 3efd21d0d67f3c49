import fc from 'fast-check'
import { expect, test } from 'vitest'
import { MAX_BYTES, MAX_NESTING, parseScfg, readScfgFile } from '../../src/config/scfg.ts'

const wordsOf = (text) => parseScfg(text, 'f').map(({ name, params }) => [name, ...params])

test.each([
  ['  seed\ta.test  b.test ', ['seed', 'a.test', 'b.test']],
  ['contact "Ops {night} \\"desk\\""', ['contact', 'Ops {night} "desk"']],
  [String.raw`pattern '\d{4}'`, ['pattern', String.raw`\d{4}`]],
  [String.raw`data-dir my\ data\\`, ['data-dir', 'my data\\']],
  [`keyword "" ''`, ['keyword', '', '']],
  ['keyword #gemini', ['keyword', '#gemini']],
])('reads %s', (line, words) => {
  expect(wordsOf(line)).toEqual([words])
})

test('keeps blocks and line numbers, through a BOM, CRLF, comments and no final newline', () => {
  expect(parseScfg('\uFEFF# note\r\n\r\ncrawl { \r\n\t# note\r\n\told 1\r\n }', 'f')).toEqual([
    { name: 'crawl', params: [], line: 3, children: [{ name: 'old', params: ['1'], line: 5, children: null }] },
  ])
})

test.each([
  ['a\ncrawl {\nold 1', 'f:2: this block is never closed'],
  ['a\n}', 'f:2: this "}" closes no block'],
  ['crawl\n{\n}', 'f:2: "{" belongs at the end'],
  ['crawl{\n}', 'f:1: "{" must end its line'],
  ['crawl {\nold 1 }', 'f:2: "}" must stand alone'],
  ['contact "me', 'f:1: the quote " is never closed'],
  ["contact o'neil", 'f:1: quotes must enclose a whole word'],
  ['data-dir C:\\', 'f:1: the line ends in a backslash'],
  ['s\0e\0e\0d\0', 'f:1: this line is not plain text'],
  ['a {\n'.repeat(MAX_NESTING + 1), `f:${MAX_NESTING + 1}: blocks nest deeper`],
])('refuses %j', (text, message) => {
  expect(() => parseScfg(text, 'f')).toThrow(message)
})

test('takes a file at the size limit, and refuses an endless one', () => {
  expect(parseScfg('a'.repeat(MAX_BYTES), 'f')).toHaveLength(1)
  expect(() => parseScfg(readScfgFile('/dev/zero'), 'f')).toThrow('over the limit of 4 MiB')
})

test('any word survives quoting', () => {
  fc.assert(
    fc.property(fc.array(fc.string(), { minLength: 1 }), (words) => {
      expect(wordsOf(words.map((word) => `"${word.replace(/["\\]/g, '\\$&')}"`).join(' '))).toEqual([words])
    }),
    { seed: 1 },
  )
})
