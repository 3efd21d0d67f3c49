// Resolves through c-ares rather than dns.lookup, whose four threads would let dead names hold up live ones.
import { Resolver } from 'node:dns/promises'
import { readFile } from 'node:fs/promises'
import { isIP } from 'node:net'
import { codeOf } from '../../errors.ts'
import { onAbort } from '../../wait.ts'

type Resolution =
  | { readonly kind: 'found'; readonly addresses: string[] }
  | { readonly kind: 'no-such-name' }
  /** No reply, or one that says nothing about the name. */
  | { readonly kind: 'unsure'; readonly code: string }

const HOSTS_FILE = '/etc/hosts'
const DEFINITE_CODES = new Set(['ENOTFOUND', 'ENODATA', 'EBADNAME'])
const MAX_ADDRESSES_KEPT = 16

export function parseHostsFile(text: string): Map<string, string[]> {
  const hosts = new Map<string, string[]>()
  for (const line of text.toLowerCase().split('\n')) {
    const [address = '', ...names] = line.replace(/#.*/, '').trim().split(/\s+/)
    if (isIP(address)) for (const name of names) hosts.set(name, [...(hosts.get(name) ?? []), address])
  }
  return hosts
}

/** IPv6 first, then the families by turns, so that a broken one costs a single try. */
function interleave(six: readonly string[], four: readonly string[]): string[] {
  return Array.from({ length: MAX_ADDRESSES_KEPT / 2 }, (_, n) => [six[n], four[n]])
    .flat()
    .filter((address) => address !== undefined)
}

export class NameResolver {
  readonly #dns: Resolver
  readonly #hosts: ReadonlyMap<string, string[]>

  private constructor(dns: Resolver, hosts: ReadonlyMap<string, string[]>) {
    this.#dns = dns
    this.#hosts = hosts
  }

  /** With no `server`, the system's servers and its hosts file answer. */
  static async create(server: string | null, timeoutSeconds: number): Promise<NameResolver> {
    // The second try waits twice as long as the first.
    const dns = new Resolver({ timeout: Math.ceil(Math.min(5000, (timeoutSeconds * 1000) / 3)), tries: 2 })
    if (server !== null) dns.setServers([server])
    const hostsFile = server === null ? await readFile(HOSTS_FILE, 'utf8').catch(() => '') : ''
    return new NameResolver(dns, parseHostsFile(hostsFile))
  }

  /** A single query cannot be called off, so an abort only stops the wait for it. */
  resolve(host: string, signal: AbortSignal): Promise<Resolution> {
    return new Promise((settle, fail) => {
      const ignoreAbort = onAbort(signal, () => settle({ kind: 'unsure', code: 'ECANCELLED' }))
      this.#ask(host).then(settle, fail).finally(ignoreAbort)
    })
  }

  async #ask(host: string): Promise<Resolution> {
    const listed = this.#hosts.get(host)
    if (listed) return { kind: 'found', addresses: listed }
    const replies = await Promise.allSettled([this.#dns.resolve6(host), this.#dns.resolve4(host)])
    const [six = [], four = []] = replies.map((reply) => (reply.status === 'fulfilled' ? reply.value : []))
    if (six.length + four.length > 0) return { kind: 'found', addresses: interleave(six, four) }
    const code = replies
      .map((reply) => (reply.status === 'rejected' ? (codeOf(reply.reason) ?? 'EUNKNOWN') : 'ENODATA'))
      .find((one) => !DEFINITE_CODES.has(one))
    return code === undefined ? { kind: 'no-such-name' } : { kind: 'unsure', code }
  }

  cancel(): void {
    this.#dns.cancel()
  }
}
