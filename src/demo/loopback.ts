import { once } from 'node:events'
import { createServer } from 'node:net'
import { portOf } from '../gemini/network.ts'

export const LOOPBACK = '127.0.0.1'

export async function freePort(): Promise<number> {
  const probe = createServer()
  await once(probe.listen(0, LOOPBACK), 'listening')
  const port = portOf(probe)
  await once(probe.close(), 'close')
  return port
}
