// How fast a whole crawl is, and how fully it uses what politeness and concurrency allow.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { writeFile } from 'node:fs/promises'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { fileURLToPath } from 'node:url'
import { cpuSecondsOf, onServer, withInstance } from './instance.mjs'
import { expectRequests, median, report } from './report.mjs'
import { planSpace, requestsFor, serveSpace, urlsOf } from './space.mjs'

const SPEED_SPACE = { capsules: 500, urls: 20_000 }

async function bareLoop(plan) {
  const child = spawn(process.execPath, [fileURLToPath(new URL('bare-loop.mjs', import.meta.url))], {
    stdio: ['pipe', 'inherit', 'inherit'],
  })
  child.stdin.end(plan.flatMap((capsule) => urlsOf(capsule).map((url) => `${capsule.address} ${url}`)).join('\n'))
  await once(child, 'exit')
}

async function timedCrawl(space, instance) {
  const crawl = await space.watch(() => instance.run('crawl', space.seed))
  expectRequests(crawl, requestsFor(space.plan))
  return crawl
}

/** What the server's ended backends have used. The server must be on this machine. */
async function serverCpuSeconds() {
  const [{ pid }] = await onServer("SELECT pid FROM pg_stat_activity WHERE backend_type = 'checkpointer'")
  await sleep(500)
  return cpuSecondsOf(cpuSecondsOf(pid).parent).children
}

async function speed(kind) {
  const space = await serveSpace(planSpace(SPEED_SPACE))
  const runs = []
  for (let run = 0; run < 3; run++) {
    const bare = await space.watch(() => bareLoop(space.plan))
    await withInstance(kind, space, {}, async (instance) => {
      await instance.run('add', space.seed)
      const before = kind === 'postgres' && (await serverCpuSeconds())
      const { rate, requests } = await timedCrawl(space, instance)
      const cost = kind === 'postgres' && (((await serverCpuSeconds()) - before) * 1000) / requests
      runs.push({ rate, bare: bare.rate, ratio: rate / bare.rate, cost })
    })
  }
  await space.close()
  const middle = (key) => median(runs.map((run) => run[key]))
  report(
    `Whole crawl ÷ bare loop, ${kind}`,
    middle('ratio'),
    `${middle('rate').toFixed(0)} and ${middle('bare').toFixed(0)} requests/s`,
  )
  if (kind === 'postgres') report('Database CPU per fetch at full speed, ms', middle('cost'))
}

export const postgres = () => speed('postgres')
export const embedded = () => speed('embedded')

/** The default limits, all five times as fast. */
const POLITE = { latency: 0.2, delay: 0.5, domainRate: 5, ipRate: 50 }

function leastSeconds(plan) {
  const { latency, delay, domainRate, ipRate } = POLITE
  const busiest = (key) => Math.max(...plan.map((one) => requestsFor(plan.filter((other) => other[key] === one[key]))))
  return (
    latency +
    Math.max(
      (busiest('host') - 1) * (latency + delay),
      (busiest('domain') - 1) / domainRate,
      (busiest('address') - 1) / ipRate,
    )
  )
}

export async function polite() {
  // The largest capsules need nearly as long as the hosting domain, so that neither may be kept waiting.
  const space = await serveSpace(planSpace({ capsules: 200, urls: 1300, flatness: 3 }), {
    latency: POLITE.latency * 1000,
  })
  const politeness = [`capsule-delay ${POLITE.delay}`, `domain-rate ${POLITE.domainRate}`, `ip-rate ${POLITE.ipRate}`]
  const before = await serverCpuSeconds()
  const { seconds, requests } = await withInstance('postgres', space, { politeness }, (instance) =>
    timedCrawl(space, instance),
  )
  await space.close()
  const least = leastSeconds(space.plan)
  report(
    'A polite round ÷ the least time that the limits allow',
    seconds / least,
    `${seconds.toFixed(1)} and ${least.toFixed(1)} s`,
  )
  report('Database CPU per fetch in that round, ms', (((await serverCpuSeconds()) - before) * 1000) / requests)
}

export async function processes() {
  // Slow enough that two crawlers and the servers do not run short of two cores.
  const space = await serveSpace(planSpace({ capsules: 600, urls: 5000, flatness: 100 }), { latency: 500 })
  const rateOf = (count) =>
    withInstance('postgres', space, { crawl: ['concurrency 20'] }, async (instance) => {
      await instance.run('add', space.seed)
      const crawl = await space.watch(() => Promise.all(Array.from({ length: count }, () => instance.run('crawl'))))
      expectRequests(crawl, requestsFor(space.plan))
      return crawl.rate
    })
  const [one, two] = [await rateOf(1), await rateOf(2)]
  await space.close()
  report('Two crawler processes ÷ one', two / one, `${two.toFixed(0)} and ${one.toFixed(0)} requests/s`)
}

export async function job() {
  const space = await serveSpace(planSpace({ capsules: 1000, urls: 100_000 }))
  const app = fileURLToPath(new URL('../examples/outgoing-links.mjs', import.meta.url))
  const run = await withInstance('postgres', space, {}, async (instance) => {
    await writeFile(
      join(instance.folder, 'job.scfg'),
      `name bench\nseed ${space.seed}\nmax-pages 200000\napp '${app}'\n`,
    )
    return space.watch(() => instance.run('job', 'run', 'job.scfg', '--out', 'results'))
  })
  await space.close()
  expectRequests(run, requestsFor(space.plan))
  report(
    'Peak memory of a job of 100,000 pages with an app, MB',
    run.result.peakMegabytes,
    `${run.rate.toFixed(0)} requests/s`,
  )
}
