import type { Socket } from 'node:net'
import { networkOf } from '../network.ts'
import type { ServerLimits } from './limits.ts'

/** The open connections of each client. Decides before the TLS handshake, so that a refusal is cheap. */
export class Admission {
  readonly #limits: ServerLimits
  readonly #held = new Map<string, Set<Socket>>()
  #total = 0

  constructor(limits: ServerLimits) {
    this.#limits = limits
  }

  admit(socket: Socket): boolean {
    // A connection that was reset while it waited has no address.
    if (socket.remoteAddress === undefined) return false
    const client = networkOf(socket.remoteAddress)
    const own = this.#held.get(client) ?? new Set()
    if (own.size >= this.#limits.connectionsPerClient) return false
    if (this.#total >= this.#limits.connections && !this.#evictFromClientHoldingOver(own.size)) return false

    this.#held.set(client, own.add(socket))
    this.#total++
    socket.once('close', () => this.#forget(client, socket))
    return true
  }

  dropAll(): void {
    for (const sockets of this.#held.values()) for (const socket of sockets) socket.destroy()
  }

  /** A full server makes room at the cost of its greediest client, so that no few can lock the others out. */
  #evictFromClientHoldingOver(count: number): boolean {
    const [client, sockets] = [...this.#held].reduce((most, next) => (next[1].size > most[1].size ? next : most))
    const [oldest] = sockets
    if (oldest === undefined || sockets.size <= count) return false
    this.#forget(client, oldest)
    oldest.destroy()
    return true
  }

  #forget(client: string, socket: Socket): void {
    const own = this.#held.get(client)
    if (!own?.delete(socket)) return
    this.#total--
    if (own.size === 0) this.#held.delete(client)
  }
}
