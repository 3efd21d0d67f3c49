// Asks for pages on a fixed schedule, whether or not earlier answers have come, so that no stall can hide. It does so in
// a thread of its own, since the main one is busy serving the capsules that Lupa crawls.
import { once } from 'node:events'
import { setTimeout as sleep } from 'node:timers/promises'
import { connect, createSecureContext } from 'node:tls'
import { isMainThread, parentPort, Worker, workerData } from 'node:worker_threads'

export const PORT = 11_965
const EVERY_MS = 100
const secureContext = createSecureContext({ ecdhCurve: 'X25519' })

/** The whole response, which is empty if the service does not listen. */
export function get(path) {
  return new Promise((resolve) => {
    const chunks = []
    connect({ host: '127.0.0.1', port: PORT, secureContext, rejectUnauthorized: false })
      .setNoDelay()
      .on('data', (chunk) => chunks.push(chunk))
      .on('error', () => {})
      .on('close', () => resolve(Buffer.concat(chunks).toString()))
      .write(`gemini://localhost:${PORT}${path}\r\n`)
  })
}

/** Asks for the paths in turn. Gives the milliseconds that each request took from when it was due, by path. */
export async function visit(paths, seconds) {
  const [times] = await once(new Worker(new URL(import.meta.url), { workerData: { paths, seconds } }), 'message')
  return times
}

async function keepSchedule({ paths, seconds }) {
  const times = paths.map(() => [])
  const requests = []
  const startedAt = performance.now()
  for (let n = 1; n * EVERY_MS <= seconds * 1000; n++) {
    const dueAt = startedAt + n * EVERY_MS
    await sleep(dueAt - performance.now())
    const path = paths[n % paths.length]
    const request = get(path).then((text) => {
      if (!text.startsWith('20 ')) throw new Error(`${path} answered ${text.slice(0, 40)}`)
      times[n % paths.length].push(performance.now() - dueAt)
    })
    requests.push(request)
  }
  await Promise.all(requests)
  return times
}

if (!isMainThread && workerData?.paths) parentPort.postMessage(await keepSchedule(workerData))
