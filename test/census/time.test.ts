import { createHash } from 'node:crypto'
import { expect, test } from 'vitest'
import { refreshOldRules } from '../../src/census/robots-refresh.ts'
import { runRound } from '../../src/census/round.ts'
import { measure } from '../../src/statistics/measure.ts'
import { crawling, numbered } from '../support/crawling.ts'
import { gemtext, linksTo, robotsTxt } from '../support/space.ts'

test('a failure is retried after one hour, then two, even with --old 0', async () => {
  const pages = { '/': linksTo('/busy', '/garbled'), '/busy': '40 Busy\r\n', '/garbled': 'what\r\n' }
  const { add, round, asked, passTime, fates } = await crawling([{ host: 'a.test', pages }])
  const retried = async (wait) => {
    await passTime(wait)
    asked()
    await round({ old: 0 })
    return asked().filter((url) => /busy|garbled/.test(url)).length
  }
  await add('a.test')
  await round()
  expect(await fates()).toEqual({ 'a.test/': 20, 'a.test/busy': 40, 'a.test/garbled': 'bad-header' })
  const waits = ['55 minutes', '6 minutes', '115 minutes', '6 minutes']
  const retries = []
  for (const wait of waits) retries.push(await retried(wait))
  expect(retries).toEqual([0, 2, 0, 2])
})

test('an unreachable capsule backs off as a whole, goes after 46 days, and can come back', async () => {
  const { add, round, passTime, fates, space, capsule, db } = await crawling([
    { host: 'a.test', pages: { '/': linksTo('/x', '/y') } },
  ])
  await add('a.test')
  await round()
  const addresses = space.dns.records.get('a.test')
  space.dns.records.delete('a.test')
  await passTime('15 days')
  await round()
  await round()
  expect(await fates()).toEqual({ 'a.test/': 'dns', 'a.test/x': 51, 'a.test/y': 51 })
  expect(await capsule('a.test')).toMatchObject({ failures: 1, pause_reason: 'dns' })

  await passTime('45 days')
  await round()
  expect(await fates()).toMatchObject({ 'a.test/': 'dns' })
  await passTime('2 days')
  await round()
  expect(await fates()).toEqual({})
  expect(await db.query('SELECT name FROM known_capsules')).toEqual([])

  const { first_seen_at } = await capsule('a.test')
  space.dns.records.set('a.test', addresses)
  await add('a.test')
  expect(await capsule('a.test')).toMatchObject({ first_seen_at })
  await passTime('1 day')
  await round()
  expect(await fates()).toEqual({ 'a.test/': 20, 'a.test/x': 51, 'a.test/y': 51 })
})

test('a dead URL stays while a working page links to it, and goes 46 days after the last link', async () => {
  const pages = { '/': linksTo('/lost', '/moved', '//dead.test/deep', '//empty.test/deep'), '/moved': '31 /gone\r\n' }
  const { add, round, passTime, fates } = await crawling([{ host: 'a.test', pages }, { host: 'empty.test' }])
  const after = async (days) => {
    await passTime(`${days} days`)
    await round()
    return Object.keys(await fates())
  }
  await add('a.test')
  const known = await after(0)
  expect(known).toHaveLength(8)
  for (const days of [25, 25]) expect(await after(days)).toEqual(known)
  pages['/'] = linksTo('/moved')
  for (const days of [20, 20]) expect(await after(days)).toEqual(known)
  expect(await after(15)).toEqual(['a.test/', 'a.test/gone', 'a.test/moved'])
})

test('a clock that jumps ahead removes nothing that is not tried again', async () => {
  const pages = { '/': linksTo('/back') }
  const { add, round, passTime, fates } = await crawling([{ host: 'a.test', pages }])
  await add('a.test')
  await round()
  pages['/back'] = gemtext('Back')
  await passTime('400 days')
  expect(await round({ num: 1 })).toMatchObject({ removed: 0 })
  await round()
  expect(await fates()).toEqual({ 'a.test/': 20, 'a.test/back': 20 })
})

test('after 90 days of a changing space the figures are true, and no table has grown without cause', {
  tags: 'slow',
}, async () => {
  let day = 0
  // The log gains a post every fifth day and drops it after twenty.
  const posts = (on) => numbered(19, (n) => n * 5).filter((born) => born <= on && on < born + 20)
  const log = {
    host: 'log.test',
    otherwise(path) {
      if (path === '/')
        return linksTo(
          ...posts(day).map((born) => `/post${born}`),
          'gemini://steady.test/',
          ...(day >= 40 ? ['gemini://new.test/'] : []),
        )
      return posts(day).includes(Number(path.slice(5))) ? gemtext('A post') : undefined
    },
  }
  const twoPages = (host) => ({ host, pages: { '/': linksTo('/about'), '/about': gemtext('About') } })
  const [steady, dies, naps, shy, born] = ['steady', 'dies', 'naps', 'shy', 'new'].map((name) =>
    twoPages(`${name}.test`),
  )
  const { add, withCrawler, passTime, space, db, settings, fates } = await crawling([
    log,
    steady,
    dies,
    naps,
    shy,
    born,
  ])
  const napsAddresses = space.dns.records.get('naps.test')
  const events = {
    10: () => space.dns.records.delete('dies.test'),
    20: () => space.dns.records.delete('naps.test'),
    30: () => Object.assign(shy.pages, { '/robots.txt': robotsTxt('Disallow: /about\n') }),
    55: () => space.dns.records.set('naps.test', napsAddresses),
  }
  const { signal } = new AbortController()
  await add('log.test', 'dies.test', 'naps.test', 'shy.test')
  for (; day <= 90; day++) {
    events[day]?.()
    await withCrawler(
      async (crawler) => {
        await refreshOldRules(crawler, signal)
        await runRound(crawler, { signal })
      },
      { old: 4.5 },
    )
    if (day < 90) await passTime('24 hours 1 minute')
  }

  // Visits fall on every fifth day, so a post is first seen dead on the day it goes.
  const [alive, dying] = [
    [75, 80, 85, 90],
    [25, 30, 35, 40, 45, 50, 55, 60, 65, 70],
  ]
  expect(await fates()).toEqual({
    'log.test/': 20,
    ...Object.fromEntries(alive.map((n) => [`log.test/post${n}`, 20])),
    ...Object.fromEntries(dying.map((n) => [`log.test/post${n}`, 51])),
    ...Object.fromEntries(
      ['steady', 'naps', 'new'].flatMap((name) => [
        [`${name}.test/`, 20],
        [`${name}.test/about`, 20],
      ]),
    ),
    'shy.test/': 20,
    'shy.test/about': 'robots',
  })
  expect((await measure(db, settings)).figures).toMatchObject({
    urls: { known: 23, working: 12 },
    capsules: { known: 5, working: 5, withRobotsTxt: 1 },
  })
  const rows = async (table) => (await db.query(`SELECT count(*) FROM ${table}`))[0].count
  const tables = ['capsules', 'certificates', 'robots', 'links', 'processes', 'outages']
  expect(await Promise.all(tables.map(rows))).toEqual([6, 6, 6, 2, 0, 0])
  expect(await rows('rounds')).toBeLessThanOrEqual(46)
  expect(await db.query('SELECT sum(url_count) FROM capsules')).toEqual([{ sum: 23 }])
})

test('a whole body is hashed, and a revisit notes when the hash changes', async () => {
  const pages = { '/': linksTo('/note', '/long', '/lost'), '/note': gemtext('One'), '/long': gemtext('x'.repeat(200)) }
  const { add, round, urls } = await crawling([{ host: 'a.test', pages }], { crawl: ['max-size 100'] })
  await add('a.test')
  await round()
  pages['/note'] = '20 text/plain\r\nTwo'
  await round({ old: 0 })
  expect(await urls()).toMatchObject({
    'a.test/': { first_seen_at: expect.any(Date), content_hash: expect.any(Buffer), changed_at: null },
    'a.test/note': { content_hash: createHash('sha256').update('Two').digest(), changed_at: expect.any(Date) },
    'a.test/long': { content_hash: null },
    'a.test/lost': { content_hash: null },
  })
})
