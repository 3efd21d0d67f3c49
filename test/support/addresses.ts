import { randomInt } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:net'

const ADDRESSES_PER_BLOCK = 250
const MAX_TRIES = 50

/**
 * Loopback addresses in 127.16.0.0/12 that no other test has, even in another process. A block of them is held by
 * listening on its last one, so the system frees it however the test ends.
 */
export async function reserveAddresses(count: number) {
  const blocks = await Promise.all(Array.from({ length: Math.ceil(count / ADDRESSES_PER_BLOCK) }, holdBlock))
  const inBlock = (prefix: string) => Array.from({ length: ADDRESSES_PER_BLOCK }, (_, n) => `${prefix}.${n + 1}`)
  return {
    addresses: blocks.flatMap(({ prefix }) => inBlock(prefix)).slice(0, count),
    release: () => Promise.all(blocks.map(({ holder }) => once(holder.close(), 'close'))),
  }
}

async function holdBlock() {
  for (let tries = 1; ; tries++) {
    const prefix = `127.${randomInt(16, 32)}.${randomInt(256)}`
    const holder = createServer((socket) => socket.destroy()).unref()
    try {
      await once(holder.listen(1965, `${prefix}.254`), 'listening')
      return { prefix, holder }
    } catch (cause) {
      if (tries < MAX_TRIES) continue
      throw new Error('The tests need 127.16.0.0/12 on loopback, and nothing listening on 0.0.0.0:1965', { cause })
    }
  }
}
