// A Lupa with an empty database of its own, driven through the real executable and watched through /proc.
import { spawn } from 'node:child_process'
import { once } from 'node:events'
import { readFileSync } from 'node:fs'
import { mkdtemp, rm, writeFile } from 'node:fs/promises'
import { tmpdir } from 'node:os'
import { join } from 'node:path'
import { Pool } from '../dist/db/connection/pool.js'
import { serverSource } from '../dist/db/connection/server.js'
import { openDatabase } from '../dist/db/open.js'
import { silentLog } from '../dist/log.js'
import { packagePath } from '../dist/package.js'
import { ADDRESSES } from './space.mjs'
import { PORT } from './visitor.mjs'

export const SERVER_URL = process.env.LUPA_TEST_DATABASE_URL
const UNTHROTTLED = ['capsule-delay 0', 'domain-rate 100000', 'ip-rate 100000']
const TICKS_PER_SECOND = 100
let made = 0

export function cpuSecondsOf(pid) {
  const fields = readFileSync(`/proc/${pid}/stat`, 'utf8').split(') ')[1].split(' ').map(Number)
  return {
    own: (fields[11] + fields[12]) / TICKS_PER_SECOND,
    children: (fields[13] + fields[14]) / TICKS_PER_SECOND,
    parent: fields[1],
  }
}

/** Empty once the process has gone. */
function readProc(path) {
  try {
    return readFileSync(`/proc/${path}`, 'utf8')
  } catch {
    return ''
  }
}

const ownMegabytes = (pid, field) =>
  (Number(new RegExp(`${field}:\\s*(\\d+)`).exec(readProc(`${pid}/status`))?.[1] ?? 0) * 1024) / 1e6

/** What is resident, of the process and all below it. */
function megabytesOf(pid) {
  const children = readProc(`${pid}/task/${pid}/children`).match(/\d+/g) ?? []
  return children.reduce((sum, child) => sum + megabytesOf(child), ownMegabytes(pid, 'VmRSS'))
}

export async function onServer(sql) {
  const server = new Pool(serverSource(SERVER_URL))
  return server.query(sql).finally(() => server.close())
}

export async function makeInstance(kind = 'postgres') {
  const folder = await mkdtemp(join(tmpdir(), 'lupa-bench-'))
  const name = `lupa_bench_${process.pid}_${made++}`
  const database = kind === 'postgres' ? Object.assign(new URL(SERVER_URL), { pathname: name }).href : null
  if (database) await onServer(`CREATE DATABASE ${name}`)

  function start(...words) {
    const env = { ...process.env, LUPA_CONFIG: '', LUPA_DATABASE_URL: '' }
    const child = spawn(process.execPath, [packagePath('dist', 'main.js'), ...words, '--quiet'], {
      cwd: folder,
      env,
      stdio: ['ignore', 'ignore', 'inherit'],
    })
    const startedAt = performance.now()
    let peak = 0
    const sampler = setInterval(() => {
      peak = Math.max(peak, megabytesOf(child.pid), ownMegabytes(child.pid, 'VmHWM'))
    }, 100)
    const ended = once(child, 'exit').then(([code]) => {
      clearInterval(sampler)
      if (code !== 0) throw new Error(`lupa ${words[0]} exited with ${code}`)
      return { seconds: (performance.now() - startedAt) / 1000, peakMegabytes: peak }
    })
    return {
      ended,
      cpuSeconds: () => cpuSecondsOf(child.pid).own,
      megabytes: () => megabytesOf(child.pid),
      stop: () => child.kill('SIGTERM') && ended,
    }
  }

  return {
    folder,
    start,
    run: (...words) => start(...words).ended,
    /** With no space, names are asked of a closed port. */
    configure(space = { resolver: '127.0.0.1:9' }, { crawl = [], politeness = UNTHROTTLED } = {}) {
      const blocks = {
        crawl: [`resolver ${space.resolver}`, `allow-private ${ADDRESSES}`, ...crawl],
        politeness,
        server: [`listen 127.0.0.1:${PORT}`],
      }
      const lines = Object.entries(blocks).flatMap(([block, directives]) => [`${block} {`, ...directives, '}'])
      return writeFile(join(folder, 'lupa.scfg'), [...(database ? [`database ${database}`] : []), ...lines].join('\n'))
    },
    async withDatabase(work) {
      const db = await openDatabase({ database, dataDir: join(folder, 'data') }, silentLog)
      return work(db).finally(() => db.close())
    },
    async close() {
      if (database) await onServer(`DROP DATABASE ${name} WITH (FORCE)`)
      await rm(folder, { recursive: true })
    },
  }
}

/** Gives `work` a fresh instance that is set up for the space. */
export async function withInstance(kind, space, settings, work) {
  const instance = await makeInstance(kind)
  try {
    await instance.configure(space, settings)
    return await work(instance)
  } finally {
    await instance.close()
  }
}
