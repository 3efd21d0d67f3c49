import { mkdtempSync, rmSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { UsageError } from '../../src/errors.ts'
import { checkSpec, parseJobText } from '../../src/jobs/definition.ts'
import { readJobFile } from '../../src/jobs/job-file.ts'
import { MAX_APP_BYTES } from '../../src/jobs/limits.ts'

const folder = mkdtempSync(join(tmpdir(), 'lupa-job-file-'))
afterAll(() => rmSync(folder, { recursive: true }))

function save(name: string, content: string) {
  writeFileSync(join(folder, name), content)
  return join(folder, name)
}

test('a job takes its name from its file, and the documented defaults', async () => {
  expect(await readJobFile(save('wolves.scfg', 'seed den.test'))).toMatchObject({
    name: 'wolves',
    seeds: ['gemini://den.test/'],
    depth: null,
    maxPages: 10_000,
    followQueries: false,
    schedule: null,
    appTimeout: 5,
    maxResult: 65_536,
  })
})

test('files are read as people save them, from beside the job file', async () => {
  save('list.txt', '\uFEFFOne.test\r\n\r\n=> gemini://two.test/a Two\r\nhttps://three.test/')
  save('app.mjs', 'source')
  save('data.bin', 'bytes')
  const warnings = []
  const text =
    '\uFEFF# Wolves\r\n seed  DEN.test \r\n\r\nseeds list.txt\r\napp app.mjs\r\ndata data.bin\r\nmedia-type Text/Gemini'
  const job = await readJobFile(save('job.scfg', text), (warning) => warnings.push(warning))
  expect(job.seeds).toEqual(['gemini://den.test/', 'gemini://one.test/', 'gemini://two.test/a'])
  expect([job.mediaTypes, `${job.appSource}`, `${job.data}`]).toEqual([['text/gemini'], 'source', 'bytes'])
  expect(warnings).toEqual([expect.stringContaining('list.txt:4:')])
})

test('a list of web URLs gets a few warnings and a count', async () => {
  save('web.txt', 'https://web.test/\n'.repeat(1000))
  const warnings = []
  await readJobFile(save('job.scfg', 'seed den.test\nseeds web.txt'), (warning) => warnings.push(warning))
  expect(warnings.slice(4)).toEqual([expect.stringContaining('web.txt:5:'), expect.stringContaining('1000 lines')])
})

test('a pattern whose backslash scfg takes away gets a warning', async () => {
  const lines = ['pattern RFC\\d+', 'pattern "a\\sb"', "pattern '\\w'", 'pattern "\\\\b"', 'follow den\\.test']
  const warnings = []
  const job = await readJobFile(save('job.scfg', lines.join('\r\n')), (message) => warnings.push(message))
  expect(job.patterns).toEqual(['RFCd+', 'asb', '\\w', '\\b'])
  expect(warnings).toEqual([expect.stringContaining(':1: \\d is read as d'), expect.stringContaining(':2: \\s is')])
})

test.each([
  ['keywords wolf', /:2: .*Did you mean "keyword"/],
  ['keyword grey wolf', /:2: .*quotes/],
  ["pattern '(a)\\1'", /:2: pattern: .*not supported/],
  ["follow 'a(?=b)'", /:2: follow: .*not supported/],
  ["analyse '*.gmi'", /:2: analyse: .*not a regular expression/],
  ['max-pages 0', /:2: max-pages/],
  ['media-type gemini', /:2: media-type/],
  ['seed https://web.test/', /:2: seed/],
  ['schedule daily', /:2: schedule/],
  ['app missing.mjs', /missing\.mjs: no such file/],
  ['seeds missing.txt', /missing\.txt: no such file/],
  ['app huge.mjs', /over the limit/],
  ['data job.scfg', /add an app/],
])('%s is refused', async (line, message) => {
  save('huge.mjs', ' '.repeat(MAX_APP_BYTES + 1))
  const error = await readJobFile(save('job.scfg', `seed den.test\n${line}`)).catch((thrown) => thrown)
  expect(error).toBeInstanceOf(UsageError)
  expect(error.message).toMatch(message)
})

test.each(['seeds list.txt', 'data data.bin'])("a portal user's text may not have %s", (line) => {
  expect(() => parseJobText(line)).toThrow(/unknown directive/)
})

test("a program's definition is held to the same rules", () => {
  expect(() => checkSpec({ patterns: ['(?!a)'] })).toThrow(/pattern: .*not supported/)
  expect(() => checkSpec({ keywords: ['a\0'] })).toThrow(/plain text/)
  expect(() => checkSpec({ patterns: [/RFC/i] })).toThrow(/pattern: expected a string/)
  expect(() => checkSpec({ follow: ['a', 'b'] })).toThrow(/follow: expected one value/)
  expect(() => checkSpec({ keyword: 'wolf' })).toThrow(/no field "keyword"/)
})
