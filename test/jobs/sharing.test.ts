// Jobs, the census and several processes on one gate, as the servers see it.
import { afterEach, expect, test } from 'vitest'
import { Jobs } from '../../src/jobs/jobs.ts'
import { type Instance, makeInstance } from '../support/lupa.ts'
import { gemtext, linksTo, type Space, startSpace } from '../support/space.ts'
import { until } from '../support/until.ts'
import { finished, readFolder, write } from './support.ts'

const range = (count: number) => Array.from({ length: count }, (_, index) => index)
let space: Space
let site: Instance

async function setUp(capsules, delay: number) {
  space = await startSpace(capsules)
  site = await makeInstance({ space, politeness: [`capsule-delay ${delay}`, 'domain-rate 1000', 'ip-rate 1000'] })
  return new Jobs(await site.database(), site.settings)
}

afterEach(async () => {
  await site.close()
  await space.close()
})

/** Pages /0 to /count-1, each of which links to two more. */
const tree = (host: string, count: number) => ({
  host,
  otherwise(path) {
    const children = [1, 2].map((child) => 2 * Number(path.slice(1)) + child).filter((child) => child < count)
    return gemtext('wolf', ...children.map((child) => `=> /${child}`))
  },
})

const pagesAsked = () => space.requests.filter(({ path }) => path !== '/robots.txt')

test('ten jobs and the census share one budget on a capsule, and all make headway', { tags: 'slow' }, async () => {
  const DELAY = 0.1
  const endless = (path) => linksTo(...range(5).map((index) => `${path}${index}`))
  const jobs = await setUp(
    [{ host: 'busy.test', otherwise: (path) => (path === '/' ? gemtext('') : endless(path)) }],
    DELAY,
  )
  const owners = [...'abcdefghij']
  for (const owner of owners) await jobs.submit({ seeds: [`busy.test/${owner}`] })
  site.start('serve', 'busy.test/z')
  site.start('job', 'run', write(site, 'own.scfg', 'seed busy.test/y'), '--out', 'own')

  const asked = (owner) => pagesAsked().filter(({ path }) => path[1] === owner).length
  await until(() => [...owners, 'y', 'z'].every((owner) => asked(owner) >= 2), 100)
  const requests = [...space.requests]
  const gaps = requests.slice(1).map(({ at }, index) => at - requests[index].at)
  expect(Math.min(...gaps)).toBeGreaterThan(DELAY * 1000 - 5)
})

test('two processes keep max-pages together', { tags: 'slow' }, async () => {
  const hosts = range(8).map((index) => `tree${index}.test`)
  const jobs = await setUp(
    hosts.map((host) => tree(host, 100)),
    0.02,
  )
  const services = [
    site.start('serve'),
    site.start(
      'job',
      'run',
      write(site, 'job.scfg', 'name shared', 'max-pages 301', ...hosts.map((host) => `seed ${host}/0`)),
      '--out',
      'out',
    ),
  ]
  expect((await services[1].ended).code).toBe(0)
  expect((await finished(jobs, 'shared')).run).toMatchObject({ endedBecause: 'max-pages', counts: { fetched: 301 } })
  expect(pagesAsked()).toHaveLength(301)
})

test('after kill -9, job run goes on with no lost or doubled result', { tags: 'slow' }, async () => {
  const hosts = range(3).map((index) => `tree${index}.test`)
  const jobs = await setUp(
    hosts.map((host) => tree(host, 60)),
    0.03,
  )
  const db = await site.database()
  const words = [
    'job',
    'run',
    write(site, 'job.scfg', 'keyword wolf', 'max-pages 180', ...hosts.map((host) => `seed ${host}/0`)),
    '--out',
    'out',
  ]

  for (const pages of [30, 100]) {
    const { child, ended } = site.start(...words)
    await until(() => pagesAsked().length >= pages)
    child.kill('SIGKILL')
    await ended
    // Spares the wait until its leases run out.
    await db.query("UPDATE processes SET beat_at = now() - interval '1 minute'")
  }
  expect((await site.run(...words)).code).toBe(0)

  const { results, run } = readFolder(site, 'out')
  const all = hosts.flatMap((host) => range(60).map((page) => `gemini://${host}/${page}`))
  expect(results.map(({ url }) => url).sort()).toEqual(all.sort())
  expect(run).toMatchObject({ endedBecause: 'done', counts: { fetched: 180, results: 180 } })
  expect(await jobs.list()).toHaveLength(1)
})
