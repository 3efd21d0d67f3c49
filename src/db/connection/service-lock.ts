import { createServer } from 'node:net'
import { repeat } from '../../background.ts'
import { codeOf, OperatorError } from '../../errors.ts'
import { databaseLost } from '../errors.ts'
import { LOCK_SPACE } from '../migrations.ts'
import type { Whereabouts } from '../open.ts'
import { Connection } from './pool.ts'
import { serverSource } from './server.ts'
import { openSocketFolder, SocketLock } from './socket-lock.ts'

interface ServiceLock {
  release(): Promise<void>
}

const SOCKET_PREFIX = 'service.'
const LOCK_NOT_AVAILABLE = '55P03'
const RETAKE_EVERY_MS = 5000

/** Keeps a second service off the same data. The lock ends with its process, so a restart after a kill is not held up. */
export async function lockService({ database, dataDir }: Whereabouts): Promise<ServiceLock> {
  const lock = database === null ? await lockFolder(dataDir) : await lockServer(database)
  if (lock) return lock
  const data = database === null ? dataDir : serverSource(database).name
  throw new OperatorError(`"lupa serve" is already running on ${data}. Stop it first; "lupa status" shows its process.`)
}

async function lockFolder(dataDir: string): Promise<ServiceLock | null> {
  const folder = await openSocketFolder(dataDir)
  const server = createServer((socket) => socket.destroy()).unref()
  const release = async () => {
    server.close()
    await folder.close()
  }
  if (await new SocketLock(folder.path, SOCKET_PREFIX).take(server)) return { release }
  await release()
  return null
}

async function lockServer(url: string): Promise<ServiceLock | null> {
  let holder = await connectAndLock(url)
  if (holder === null) return null
  const released = new AbortController()
  // The lock goes with the connection when the server restarts.
  const retaking = repeat({ signal: released.signal, everyMs: RETAKE_EVERY_MS }, async () => {
    if (holder === null || holder.broken) holder = await connectAndLock(url).catch(() => null)
  })
  return {
    async release() {
      released.abort()
      // Not awaited: a server that has stopped answering must not delay the service's end.
      void retaking.then(() => holder?.end())
    },
  }
}

async function connectAndLock(url: string): Promise<Connection | null> {
  const source = serverSource(url)
  const connection = new Connection(source)
  try {
    await connection.connect()
    // The server needs a moment to notice that a process has died, and keep-alives to notice that its machine has.
    await connection.query(`
      SET lock_timeout = '2s'; SET idle_session_timeout = 0;
      SET tcp_keepalives_idle = 10; SET tcp_keepalives_interval = 5; SET tcp_keepalives_count = 3;
      SELECT pg_advisory_lock(${LOCK_SPACE}, 2)`)
    return connection
  } catch (error) {
    await connection.end()
    if (codeOf(error) === LOCK_NOT_AVAILABLE) return null
    throw databaseLost(source.name, error)
  }
}
