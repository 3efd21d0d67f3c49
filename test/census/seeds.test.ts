import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import fc from 'fast-check'
import { expect, test } from 'vitest'
import { MAX_SEED_LINE_CHARS, readSeedList } from '../../src/census/seed-list.ts'
import { crawling } from '../support/crawling.ts'

async function read(chunks) {
  const lines = []
  for await (const { line, url } of readSeedList(chunks.map((chunk) => Buffer.from(chunk))))
    lines.push([line, url?.href ?? null])
  return lines
}

const LIST = [
  '\uFEFF# Capsules',
  '',
  '  Den.TEST  ',
  'den.test:1966 # the annex',
  '=> gemini://café.test/menu The menu',
  '=> about.gmi About',
  'Capsules',
  'https://web.test/',
  '"gemini://quoted.test/"',
].join('\r\n')

test('a list gives the same seeds however it was typed, saved or split', async () => {
  const expected = [
    [3, 'gemini://den.test/'],
    [4, 'gemini://den.test:1966/'],
    [5, 'gemini://xn--caf-dma.test/menu'],
    [6, null],
    [7, null],
    [8, null],
    [9, 'gemini://quoted.test/'],
  ]
  expect(await read([LIST.replaceAll('\r\n', '\r')])).toEqual(expected)
  const bytes = Buffer.from(LIST)
  for (let cut = 0; cut <= bytes.length; cut++)
    expect(await read([bytes.subarray(0, cut), bytes.subarray(cut)])).toEqual(expected)
})

test('any text is read without an error', async () => {
  const text = fc.string({
    unit: fc.constantFrom('=>', ' ', '\n', '\r', '```', '#', '"', 'a', '.', ':', '/', 'gemini://', '%', '['),
  })
  await fc.assert(
    fc.asyncProperty(text, async (list) => {
      for (const [, href] of await read([list])) expect(href ?? 'gemini://').toMatch(/^gemini:\/\//)
    }),
    { seed: 1 },
  )
})

test('a file that is no list is refused with the cause', async () => {
  await expect(read([Buffer.from('\uFEFFden.test\n', 'utf16le')])).rejects.toThrow('Save it as UTF-8')
  await expect(read(['a.test\n', 'x'.repeat(MAX_SEED_LINE_CHARS + 1)])).rejects.toThrow('line 2')
})

test('lupa add reports unusable lines by number, and takes standard input', async () => {
  const { run, start, folder, fates } = await crawling([])
  expect(await run('crawl')).toMatchObject({ code: 2, stderr: expect.stringContaining('no URL is known') })
  expect(await run('add', 'https://web.test/')).toMatchObject({ code: 2 })
  expect(await run('add', '--file', 'missing.txt')).toMatchObject({
    code: 2,
    stderr: expect.stringContaining('no such file'),
  })

  await writeFile(join(folder, 'seeds.gmi'), LIST)
  const { code, stdout, stderr } = await run('add', 'den.test', '--file', 'seeds.gmi')
  expect([code, stdout, stderr.match(/line \d+/g)]).toEqual([
    0,
    '4 added, 1 known already, 3 unusable\n',
    ['line 6', 'line 7', 'line 8'],
  ])

  const piped = start('add', '--file', '-')
  piped.child.stdin.end('piped.test\n')
  await piped.ended
  expect(Object.keys(await fates()).sort()).toEqual([
    'den.test/',
    'den.test:1966/',
    'piped.test/',
    'quoted.test/',
    'xn--caf-dma.test/',
    'xn--caf-dma.test/menu',
  ])
})

test('the settings, given as a list by mistake, do not show their password', async () => {
  const { run, folder } = await crawling([])
  await writeFile(join(folder, 'mistake.scfg'), 'database postgres://lupa:hunter2@db.test/lupa\n')
  const { stderr } = await run('add', '--file', 'mistake.scfg')
  expect(stderr).toContain('postgres://lupa:***@db.test/lupa')
  expect(stderr).not.toContain('hunter2')
})
