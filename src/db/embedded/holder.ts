// The thread that runs the embedded database for all processes. It is a thread since PGlite blocks during a query.

import { once } from 'node:events'
import { createServer } from 'node:net'
import { type MessagePort, parentPort, workerData } from 'node:worker_threads'
import { repeat } from '../../background.ts'
import { SessionMultiplexer } from './multiplexer.ts'
import { databaseLock, type HolderMessage, type HolderOptions } from './protocol.ts'
import { query } from './wire.ts'

const TIDY_EVERY_MS = 5000

async function hold({ dataDir, socketFolder }: HolderOptions, parent: MessagePort): Promise<void> {
  const tell = (news: HolderMessage) => parent.postMessage(news)
  const multiplexer = new SessionMultiplexer()
  // A failure of the database is left unhandled: it ends the thread, which frees the lock for a fresh start.
  const server = createServer(
    (socket) => void multiplexer.serve(socket.on('timeout', () => tell('dropped-frozen-client'))),
  )
  if (!(await databaseLock(socketFolder).take(server))) return
  tell('holding')

  const { Engine } = await import('./engine.ts')
  const engine = await Engine.start(dataDir, () => tell('creating'))
  multiplexer.open(engine)
  tell('ready')
  const closing = new AbortController()
  const loop = { signal: closing.signal, everyMs: TIDY_EVERY_MS }
  // Each chore has a turn of its own, so that no page waits for all. What a full disk refuses is left for the next time.
  async function tidy() {
    for (const chore of (await multiplexer.inTurn(() => engine.findChores())) ?? []) {
      await multiplexer.inTurn(() => engine.run(query(chore)))
    }
  }
  // Not at once, so that a short command does not wait for it.
  setTimeout(() => void repeat(loop, tidy), TIDY_EVERY_MS)

  await once(parent, 'message')
  closing.abort()
  await multiplexer.shut()
  await engine.close()
  server.close()
  await multiplexer.dismiss()
}

if (parentPort) await hold(workerData, parentPort)
// Ends this thread alone, and with it any connection that is left.
process.exit()
