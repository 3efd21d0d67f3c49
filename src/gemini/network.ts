import type { Server } from 'node:net'
import ipaddr from 'ipaddr.js'

/** What a limit per address is counted on, for servers and visitors alike. One IPv6 machine usually has a whole /64. */
export function networkOf(text: string): string {
  const address = ipaddr.process(text)
  if (address instanceof ipaddr.IPv4) return address.toString()
  return `${new ipaddr.IPv6([...address.parts.slice(0, 4), 0, 0, 0, 0])}/64`
}

export function isLoopback(address: string): boolean {
  return ipaddr.process(address).range() === 'loopback'
}

export function portOf(server: Server): number {
  const address = server.address()
  if (address === null || typeof address === 'string') throw new Error('the server listens on no port')
  return address.port
}
