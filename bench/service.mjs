// The running service: how quickly it answers, what it costs when idle, and whether its memory and files stay flat.
import { readdirSync, statSync } from 'node:fs'
import { join } from 'node:path'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, createSecureContext } from 'node:tls'
import { LARGEST_CAPSULE } from './fill.mjs'
import { PORT, withInstance } from './instance.mjs'
import { median, percentile, report } from './report.mjs'
import { planSpace, serveSpace } from './space.mjs'

const secureContext = createSecureContext({ ecdhCurve: 'X25519' })
const LISTING = `/capsule/${LARGEST_CAPSULE}/`

function get(path) {
  return new Promise((resolve) => {
    const [startedAt, chunks] = [performance.now(), []]
    const socket = connect({ host: '127.0.0.1', port: PORT, secureContext, rejectUnauthorized: false })
    socket
      .setNoDelay()
      .on('data', (chunk) => chunks.push(chunk))
      .on('error', () => {})
    socket.on('close', () =>
      resolve({ milliseconds: performance.now() - startedAt, text: Buffer.concat(chunks).toString() }),
    )
    socket.write(`gemini://localhost:${PORT}${path}\r\n`)
  })
}

async function timeOf(path) {
  const { milliseconds, text } = await get(path)
  if (!text.startsWith('20 ')) throw new Error(`${path} answered ${text.slice(0, 40)}`)
  return milliseconds
}

async function serve(instance, ...seeds) {
  const service = instance.start('serve', ...seeds)
  for (let tries = 0; tries < 600 && !(await get('/stats.json')).text.startsWith('20 '); tries++) await sleep(200)
  return service
}

/** Visits each path in turn, every 100 ms. */
async function visit(paths, seconds) {
  const times = paths.map(() => [])
  for (const end = performance.now() + seconds * 1000; performance.now() < end; await sleep(100)) {
    for (const [n, path] of paths.entries()) times[n].push(await timeOf(path))
  }
  return times
}

/** On a filled instance: a minute with nothing due, then one under the default politeness, with visitors. */
export async function measureService(instance, label, { idleSeconds }) {
  const space = await serveSpace(planSpace({ capsules: 300, urls: 20_000 }), { latency: 200 })
  await instance.configure(space, { politeness: [] })
  let still = null
  if (idleSeconds > 0) {
    const idler = await serve(instance)
    still = median((await visit(['/robots.txt'], 10))[0])
    const before = idler.cpuSeconds()
    await sleep(idleSeconds * 1000)
    report(`Idle service, ${label}, % of a core`, ((idler.cpuSeconds() - before) / idleSeconds) * 100)
    await idler.stop()
  }

  const service = await serve(instance, space.seed)
  const ages = []
  const ageTimer = setInterval(async () => {
    const { text } = await get('/stats.json')
    ages.push((Date.now() - Date.parse(JSON.parse(text.slice(text.indexOf('\n'))).generatedAt)) / 1000)
  }, 1000)
  const { result, rate } = await space.watch(() => visit(['/stats.gmi', LISTING], 60))
  clearInterval(ageTimer)
  await sleep(200)
  const { peakMegabytes } = await service.stop()
  await space.close()
  for (const [n, page] of ['/stats.gmi', 'Largest listing'].entries()) {
    const slow = percentile(result[n], 0.99)
    const detail = `${slow.toFixed(1)} and ${still?.toFixed(1)} ms, crawling at ${rate.toFixed(0)}/s`
    if (still !== null) report(`${page}, ${label}: 99th percentile ÷ idle static median`, slow / still, detail)
  }
  // Where no new count arrived, the greatest age would only be the length of this run.
  if (ages.some((age, n) => age < ages[n - 1])) report(`Oldest live figures, ${label}, s`, Math.max(...ages))
  report(`Peak memory of the service, ${label}, MB`, peakMegabytes)
}

const SOAK_SECONDS = Number(process.env.LUPA_SOAK_SECONDS ?? 900)
const SOAK_SAMPLES = 15

function megabytesIn(folder) {
  const sizeOf = (name) => statSync(join(folder, name), { throwIfNoEntry: false })?.size ?? 0
  return readdirSync(folder, { recursive: true }).reduce((bytes, name) => bytes + sizeOf(name), 0) / 1e6
}

export async function soak(kind) {
  const space = await serveSpace(planSpace({ capsules: 500, urls: 20_000 }), { latency: 200 })
  const settings = { crawl: ['old 0', 'maximum 120', 'schedule "* * * * * *"'], politeness: [] }
  const paths = [
    '/',
    '/stats.gmi',
    '/stats.json',
    '/lupa-capsules.gmi',
    '/logbook.gmi',
    `/capsule/${space.plan[0].host}/`,
  ]
  const samples = []
  const { requests } = await withInstance(kind, space, settings, async (instance) => {
    const service = await serve(instance, space.seed)
    const data = join(instance.folder, 'data')
    return space.watch(async () => {
      while (samples.length < SOAK_SAMPLES) {
        await visit(paths, SOAK_SECONDS / SOAK_SAMPLES)
        samples.push({
          Memory: service.megabytes(),
          ...(kind === 'embedded' && {
            'Data folder': megabytesIn(data),
            'Write-ahead log': megabytesIn(join(data, 'postgres', 'pg_wal')),
          }),
        })
      }
      await service.stop()
    })
  })
  await space.close()
  for (const measure of Object.keys(samples[0])) {
    const sizes = samples.map((sample) => sample[measure])
    const [early, late] = [median(sizes.slice(2, 7)), median(sizes.slice(10))]
    const detail = `${requests} fetches; MB: ${sizes.map(Math.round).join(' ')}`
    report(`${measure} late in a soak ÷ early, ${kind}`, late / early, detail)
  }
}
