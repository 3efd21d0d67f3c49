import { expect, test } from 'vitest'
import { crawling, numbered } from '../support/crawling.ts'
import { gemtext, linksTo } from '../support/space.ts'

const wide = (host, pages) => ({
  host,
  pages: { '/': linksTo(...numbered(pages, (n) => `/p${n}`)), '/robots.txt': '51\r\n' },
  otherwise: () => gemtext('# Leaf'),
})

test('a round fetches what it discovers once, robots.txt first, and records every field', async () => {
  const { add, round, asked, urls, db, space } = await crawling([
    {
      host: 'a.test',
      pages: {
        '/': linksTo('/doc', '/old', '/gone', 'gemini://b.test/deep', '/doc#again'),
        '/doc': '20 text/plain; charset=UTF-8; lang=en-GB,fr\r\n12345',
        '/old': '31 /doc\r\n',
      },
    },
    {
      host: 'b.test',
      tls12: true,
      noCloseNotify: true,
      otherwise: (path) => (path === '/robots.txt' ? undefined : gemtext('b')),
    },
  ])
  await add('a.test')
  expect(await round()).toMatchObject({ answered: 6, failed: 0, endedBecause: 'done' })

  expect([space.pathsAsked('a.test')[0], space.pathsAsked('b.test')[0]]).toEqual(['/robots.txt', '/robots.txt'])
  expect(asked().sort()).toEqual(
    ['/', '/doc', '/gone', '/old', '/robots.txt']
      .map((path) => `a.test${path}`)
      .concat('b.test/', 'b.test/deep', 'b.test/robots.txt'),
  )
  expect(await urls()).toMatchObject({
    'a.test/': { referrer_path: null, close_notify: true },
    'a.test/doc': {
      status: 20,
      size: 5,
      media_type: 'text/plain',
      charset: 'utf-8',
      languages: 'en-gb,fr',
      referrer_path: '/',
    },
    'a.test/old': { status: 31, redirect_to: 'gemini://a.test/doc', media_type: null },
    'b.test/': { close_notify: false },
  })
  expect(await db.query('SELECT from_path, to_path FROM links')).toEqual([{ from_path: '/', to_path: '/deep' }])
  expect(
    await db.query(
      `SELECT name, address, tls_version, url_count, lease_owner, name_matches
       FROM capsules c JOIN certificates t ON t.capsule_id = c.id AND t.fingerprint = c.fingerprint ORDER BY name`,
    ),
  ).toEqual([
    {
      name: 'a.test',
      address: space.addressOf('a.test'),
      tls_version: '1.3',
      url_count: 4,
      lease_owner: null,
      name_matches: true,
    },
    {
      name: 'b.test',
      address: space.addressOf('b.test'),
      tls_version: '1.2',
      url_count: 2,
      lease_owner: null,
      name_matches: true,
    },
  ])
  expect(space.dns.queries.filter(({ type }) => type === 'A')).toHaveLength(2)

  await round()
  expect(asked()).toEqual([])
  await round({ old: 0 })
  expect(asked().sort()).toEqual(['a.test/', 'a.test/doc', 'a.test/gone', 'a.test/old', 'b.test/', 'b.test/deep'])
})

test('a new fetch replaces the links of a page, but not the first referrer of their targets', async () => {
  const pages = { '/': linksTo('gemini://b.test/one', 'gemini://b.test/kept') }
  const { add, round, db, why } = await crawling([{ host: 'a.test', pages }, { host: 'b.test' }])
  await add('a.test')
  await round()
  const links = () => db.query('SELECT to_path, xmin::text AS version FROM links ORDER BY 1')
  const [kept] = await links()
  pages['/'] = linksTo('gemini://b.test/two', 'gemini://b.test/kept')
  await round({ old: 0 })
  // The link that stays is not even written again.
  expect(await links()).toEqual([kept, { to_path: '/two', version: expect.any(String) }])
  expect((await why('b.test/one')).referrers).toEqual(['gemini://a.test/'])
})

test('--num stops at that many pages, and the capsules take turns', async () => {
  const hosts = ['a.test', 'b.test', 'c.test']
  const { add, round, asked } = await crawling(hosts.map((host) => wide(host, 20)))
  await add(...hosts.flatMap((host) => numbered(20, (n) => `${host}/p${n}`)))
  expect(await round({ num: 12 })).toMatchObject({ answered: 12, endedBecause: 'num' })
  const pages = asked().filter((url) => !url.endsWith('robots.txt'))
  expect(pages).toHaveLength(12)
  for (const host of hosts) expect(pages.some((url) => url.startsWith(host))).toBe(true)
})

test('the most overdue come first, and --among draws from those alone', async () => {
  const { add, round, asked, db } = await crawling([wide('a.test', 40)])
  await add('a.test')
  await round()
  const backDate = () =>
    db.query(`WITH aged AS (UPDATE urls SET fetched_at = now() - (100 + substr(path, 3)::int) * interval '1 day' WHERE path <> '/')
              UPDATE capsules SET oldest_fetch_at = now() - interval '139 days'`)
  const numbers = () => asked().map((url) => Number(url.replace('a.test/p', '')))
  asked()

  await backDate()
  await round({ num: 3 })
  expect(numbers()).toEqual([39, 38, 37])

  const drawn = []
  for (let draw = 0; draw < 6; draw++) {
    await backDate()
    await round({ num: 3, among: 20 })
    drawn.push(...numbers())
  }
  expect(drawn).toHaveLength(18)
  expect(Math.min(...drawn)).toBeGreaterThanOrEqual(20)
  expect(new Set(drawn).size).toBeGreaterThan(3)
})

test('--among without --num still fetches all that is due', async () => {
  const { add, round } = await crawling([wide('a.test', 7)])
  await add('a.test')
  expect(await round({ among: 3 })).toMatchObject({ answered: 8, endedBecause: 'done' })
})

test('--sleep allows one fetch at a time', async () => {
  let [open, mostOpen] = [0, 0]
  const slowly = (socket) => {
    mostOpen = Math.max(mostOpen, ++open)
    setTimeout(() => {
      open -= 1
      socket.end('51\r\n')
    }, 30)
  }
  const hosts = numbered(5, (n) => `c${n}.test`)
  const { add, round } = await crawling(hosts.map((host) => ({ host, otherwise: () => slowly })))
  await add(...hosts)
  expect(await round({ sleep: 0.01 })).toMatchObject({ answered: 5 })
  expect(mostOpen).toBe(1)
})

test('--maximum cuts a fetch short, which then counts against nobody', async () => {
  const { add, round, fates, capsule } = await crawling([{ host: 'a.test', otherwise: () => () => {} }])
  await add('a.test')
  expect(await round({ maximum: 0.5 })).toMatchObject({ endedBecause: 'maximum', failed: 0 })
  expect(await fates()).toEqual({ 'a.test/': 'pending' })
  expect(await capsule('a.test')).toMatchObject({ lease_owner: null, failures: 0 })
})

test('two crawlers share a round without a repeat or a loss', async () => {
  const hosts = numbered(12, (n) => `c${n}.test`)
  const everyone = linksTo(...hosts.flatMap((host) => numbered(8, (n) => `gemini://${host}/p${n}`)))
  const { add, round, asked, db } = await crawling(hosts.map((host) => ({ host, otherwise: () => everyone })))
  await add('c0.test')
  await Promise.all([round({ concurrency: 3 }), round({ concurrency: 3 })])
  const requests = asked()
  expect([requests.length, new Set(requests).size]).toEqual([120, 120])
  expect(await db.query('SELECT DISTINCT url_count FROM capsules')).toEqual([{ url_count: 9 }])
})
