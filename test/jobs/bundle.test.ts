import { spawnSync } from 'node:child_process'
import { mkdirSync, mkdtempSync, rmSync, symlinkSync, writeFileSync } from 'node:fs'
import { tmpdir } from 'node:os'
import { dirname, join } from 'node:path'
import { afterAll, expect, test } from 'vitest'
import { UsageError } from '../../src/errors.ts'
import { parseUrl } from '../../src/gemini/url.ts'
import { readAppFile } from '../../src/jobs/job-file.ts'
import { MAX_APP_BYTES } from '../../src/jobs/limits.ts'
import { tryText } from '../../src/jobs/trial.ts'
import { packagePath } from '../../src/package.ts'

const root = mkdtempSync(join(tmpdir(), 'lupa-bundle-'))
afterAll(() => rmSync(root, { recursive: true }))

/** Writes the files into a new folder, and gives the path of the first. */
function project(files: Record<string, string>) {
  const folder = mkdtempSync(join(root, 'my app '))
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true })
    writeFileSync(join(folder, name), content)
  }
  return join(folder, Object.keys(files)[0])
}

async function tried(file: string, text: string) {
  const page = { url: parseUrl('gemini://den.test/'), body: Buffer.from(text) }
  return tryText(await readAppFile(file), page, { db: null, signal: new AbortController().signal })
}

const COUNTER = {
  'app.ts': `\uFEFFimport type { Document } from 'lupa'\r
    import shout from 'shout'\r
    import { count } from './lib/count.js'\r
    import words from './words.json'\r
    enum Kind { Page = 7 }\r
    export const processDocument = ({ text }: Document) =>\r
      [Kind.Page, count(text, words), shout(text)]\r`,
  'lib/count.ts': `interface Unused {
      field: string
    }
    export function count(text: string, words: string[]): number {
      if (text === 'bad') throw new RangeError('no')
      return words.filter((word) => text.includes(word)).length
    }`,
  'words.json': '["wolf", "été", "bear"]',
  'node_modules/shout/index.js': "module.exports = (text) => (text === 'worse' ? null : text).toUpperCase()",
}

test('an app may be TypeScript, and import files, JSON and packages', async () => {
  expect((await tried(project(COUNTER), 'wolf été')).output.result).toEqual([7, 2, 'WOLF ÉTÉ'])
})

test("an error names the author's own file and line, also when a package threw", async () => {
  const app = project(COUNTER)
  expect((await tried(app, 'bad')).error).toBe('RangeError: no (lib/count.ts:5)')
  expect((await tried(app, 'worse')).error).toMatch(/^TypeError: .* \(app.ts:7\)$/)
})

test('the same files give the same bundle in any folder', async () => {
  expect(await readAppFile(project(COUNTER))).toEqual(await readAppFile(project(COUNTER)))
})

test('JavaScript is bundled only if it imports something', async () => {
  const alone = "export const processDocument = () => typeof require + import('node:fs').catch(() => {})"
  expect(`${(await readAppFile(project({ 'app.mjs': alone }))).appSource}`).toBe(alone)
  const app = project({ 'app.mjs': "export * from './b.mjs'", 'b.mjs': 'export const processDocument = () => 1' })
  expect((await tried(app, '')).output.result).toBe(1)
})

test.each([
  [{ 'app.ts': "\nexport { readFile } from 'node:fs'" }, /app.ts:2: "node:fs" is a Node API/],
  [
    { 'app.mjs': "import 'deep'", 'node_modules/deep/index.js': "require('net')" },
    /deep\/index.js:1: "net" is a Node API/,
  ],
  [{ 'app.ts': "import './gone.ts'" }, /app.ts:1: cannot find ".\/gone.ts"/],
  [{ 'app.ts': "import 'absent'" }, /cannot find "absent". Install it/],
  [{ 'app.ts': "import './b.ts'", 'b.ts': '\n\nconst = 1' }, /b.ts:3: Expected identifier/],
  [
    { 'app.ts': "export { default } from './b.txt'", 'b.txt': 'x'.repeat(MAX_APP_BYTES) },
    /2 MiB with all that it imports/,
  ],
])('a faulty app is refused with the place and the cause: %#', async (files, message) => {
  const refusal = await readAppFile(project(files)).catch((error) => error)
  expect([refusal.constructor, refusal.message]).toEqual([UsageError, expect.stringMatching(message)])
})

test('the example most-linked names capsules as the census does', async () => {
  const text =
    '=> /own\n=> //ELSE.test:1965/a\n=> //else.test/b\n=> //été.test:7/\n```\n=> //code.test/\n```\n=> https://web.test/'
  expect((await tried(packagePath('examples', 'most-linked.ts'), text)).finish.summary).toEqual([
    { capsule: 'else.test', linkedFrom: 1 },
    { capsule: 'xn--t-9fab.test:7', linkedFrom: 1 },
  ])
})

test('the published types take an interface as a result, and fit the example', () => {
  const file = project({
    'app.mts': `import type { App, JsonValue } from 'lupa'
      import * as example from './node_modules/lupa/examples/most-linked.ts'
      interface Count { words: number; longest?: readonly string[] }
      const count: Count = { words: 1 }
      export const value: JsonValue = [count]
      export const apps: App[] = [{ processDocument: () => count }, example]
      export const typed: App<Count> = { finish: (results) => [...results].map(({ result }) => result.words) }
      // @ts-expect-error
      export const none: JsonValue = undefined`,
    'node_modules/.keep': '',
  })
  symlinkSync(packagePath(), join(dirname(file), 'node_modules', 'lupa'))
  const options = '--noEmit --strict --skipLibCheck --module nodenext --allowImportingTsExtensions'.split(' ')
  const { status, stdout } = spawnSync(packagePath('node_modules', '.bin', 'tsc'), [...options, file], { cwd: root })
  expect([status, `${stdout}`]).toEqual([0, ''])
})
