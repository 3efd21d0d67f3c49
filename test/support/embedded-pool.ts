// Starting the embedded database takes a second or two of a core. So the run keeps a few going, and lends them to the tests.
import { once } from 'node:events'
import { cp, mkdtemp } from 'node:fs/promises'
import { connect, createServer } from 'node:net'
import { join } from 'node:path'
import { migrate } from '../../src/db/migrations.ts'
import { openDatabase } from '../../src/db/open.ts'
import { silentLog } from '../../src/log.ts'

const open = (dataDir: string) => openDatabase({ database: null, dataDir }, silentLog)

/** A loan lasts as long as its connection, so it ends however the test does. Returns a way to stop. */
export async function startPool(folder: string) {
  const started = []
  const free = []
  await (await open(join(folder, 'template'))).close()

  async function start() {
    const dataDir = await mkdtemp(join(folder, 'db-'))
    await copyTemplate(folder, dataDir)
    return { dataDir, db: await open(dataDir) }
  }

  async function reset(lent) {
    await lent.db.transaction(async (tx) => {
      await tx.query('DROP SCHEMA public CASCADE; CREATE SCHEMA public')
      await migrate(tx)
    })
    return lent
  }

  const server = createServer(async (socket) => {
    const returned = new Promise((resolve) => socket.on('error', () => {}).on('close', resolve))
    if (free.length === 0) started.push(start())
    const lent = await (free.length > 0 ? reset(free.pop()) : started.at(-1))
    socket.resume().write(lent.dataDir)
    await returned
    free.push(lent)
  })
  await once(server.listen(join(folder, 'pool')), 'listening')

  return async () => {
    server.close()
    for (const { db } of await Promise.all(started)) await db.close()
  }
}

/** The data-dir of a running database that is as good as new. */
export async function borrow(folder: string) {
  const socket = connect(join(folder, 'pool')).setEncoding('utf8')
  const [dataDir] = await once(socket, 'data')
  return { dataDir, giveBack: () => void socket.destroy() }
}

export const copyTemplate = (folder: string, dataDir: string) =>
  cp(join(folder, 'template', 'postgres'), join(dataDir, 'postgres'), { recursive: true })
