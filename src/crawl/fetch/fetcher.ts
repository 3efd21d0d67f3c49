import { isIP } from 'node:net'
import { systemClock } from '../../clock.ts'
import type { Settings } from '../../config/settings.ts'
import { type Answer, type Failure, fetchOnce } from '../../gemini/client/fetch.ts'
import type { Header } from '../../gemini/header.ts'
import { addressOf } from '../../gemini/host.ts'
import { networkOf } from '../../gemini/network.ts'
import type { GeminiUrl } from '../../gemini/url.ts'
import { MAX_ADDRESSES_TRIED } from '../../limits.ts'
import type { Log } from '../../log.ts'
import { addressGuard } from '../../politeness/address-guard.ts'
import type { RateLimiter } from '../../politeness/rate-limiter.ts'
import type { Limit } from '../../politeness/slots.ts'
import type { FailureReason } from '../../reasons.ts'
import { addressLimit, domainLimits } from '../policy.ts'
import type { LeasedCapsule } from '../schedule/leased-capsule.ts'
import type { OutageDetector } from '../schedule/outage-detector.ts'
import type { NameResolver } from './resolver.ts'

/** The run of a workload, as a request sees it. */
export interface RunContext {
  readonly signal: AbortSignal
  readonly observes: boolean
  readonly startedAt: number
}

export interface Request {
  readonly url: GeminiUrl
  readonly maxSize: number
  keepsBody(header: Header): boolean
  /** Asked when politeness lets the request go, which may be much later. */
  isStillWanted(): boolean
}

export type Exchange =
  | Answer
  /** `reached` tells a page that fails from a capsule that cannot be reached. */
  | { readonly kind: 'failed'; readonly reason: FailureReason; readonly reached: boolean }
  | { readonly kind: 'private-address' }
  | { readonly kind: 'slowed' }
  /** Nothing was learnt: the request was withdrawn, or failed through Lupa's own fault. */
  | { readonly kind: 'interrupted' }

interface Parts {
  readonly settings: Settings
  readonly log: Log
  readonly gate: RateLimiter
  readonly resolver: NameResolver
  readonly lookout: OutageDetector
  onDistress(limit: Limit): void
}

const INTERRUPTED = { kind: 'interrupted' } as const
const STATUS_SLOW_DOWN = 44
const OUT_OF_RESOURCES = new Set(['EMFILE', 'ENFILE', 'ENOBUFS', 'ENOMEM'])
const LOCAL_FAULTS = new Set(['EADDRNOTAVAIL', 'ENETDOWN', 'EINVAL'])

/** The only way to a socket: resolves, vets the address, waits at the gate, fetches, and keeps the line up to date. */
export class Fetcher {
  readonly #parts: Parts
  readonly #isAllowed: (address: string) => boolean
  readonly #routes = new WeakMap<readonly string[], { address: string; limits: Limit[] }[]>()
  requests = 0

  constructor(parts: Parts) {
    this.#parts = parts
    this.#isAllowed = addressGuard(parts.settings.crawl.allowPrivate)
  }

  request(errand: RunContext, line: LeasedCapsule, request: Request): Promise<Exchange> {
    return line.exclusively(async () => {
      const unresolved = line.addresses ? null : await this.#resolve(errand, line)
      return unresolved ?? this.#tryAddresses(errand, line, request)
    })
  }

  async #resolve(errand: RunContext, line: LeasedCapsule): Promise<Exchange | null> {
    const { resolver, lookout } = this.#parts
    const literal = addressOf(line.lease.host)
    if (literal !== null) {
      line.noteResolved([literal])
      return null
    }
    const startedAt = systemClock.now()
    const resolution = await lookout.during('resolver', () => resolver.resolve(line.lease.host, errand.signal))
    if (resolution.kind === 'unsure') {
      const doubt = { startedAt, witness: line.witness, local: resolution.code === 'ECONNREFUSED' }
      if ((await lookout.judge('resolver', line.lease.id, doubt, errand.signal)) === 'nobody') return INTERRUPTED
    } else lookout.noteLife('resolver')
    if (resolution.kind !== 'found') return { kind: 'failed', reason: 'dns', reached: false }
    line.noteResolved(resolution.addresses)
    return null
  }

  #routesOf(line: LeasedCapsule) {
    const addresses = line.addresses ?? []
    const routes =
      this.#routes.get(addresses) ??
      addresses
        .filter(this.#isAllowed)
        .slice(0, MAX_ADDRESSES_TRIED)
        .map((address) => ({
          address,
          limits: [
            ...domainLimits(this.#parts.settings, line.lease),
            addressLimit(this.#parts.settings, networkOf(address)),
          ],
        }))
    this.#routes.set(addresses, routes)
    return routes
  }

  async #tryAddresses(errand: RunContext, line: LeasedCapsule, request: Request): Promise<Exchange> {
    const routes = this.#routesOf(line)
    line.noteUsable(routes[0]?.address ?? null)
    let timeLeft = this.#parts.settings.crawl.timeout * 1000
    for (const [tried, { address, limits }] of routes.entries()) {
      if (line.isPaused || errand.signal.aborted) return INTERRUPTED
      // Only while its own delay leaves every second slot to the others.
      const ahead = line.lease.leads && limits.every(({ rate }) => line.delay >= 1000 / rate)
      if (!(await this.#parts.gate.enter({ limits, notBefore: line.readyAt, owner: errand, ahead }))) return INTERRUPTED
      const startedAt = systemClock.now()
      const times = { timeoutMs: timeLeft, connectTimeoutMs: timeLeft / (routes.length - tried) }
      const result = await this.#fetch(errand, line, request, { address, ...times })
      if (result.kind === 'interrupted') return result
      if (result.kind === 'answer') return this.#takeAnswer(errand, line, result, { address, limits })
      if (result.code === 'ECONNREFUSED') this.#parts.lookout.noteLife('network')
      timeLeft -= systemClock.now() - startedAt
      if (result.connected || tried === routes.length - 1)
        return this.#takeFailure(errand, line, result, { startedAt, limits })
    }
    return { kind: 'private-address' }
  }

  async #fetch(
    { signal, observes }: RunContext,
    line: LeasedCapsule,
    { url, maxSize, keepsBody, isStillWanted }: Request,
    target: { address: string; timeoutMs: number; connectTimeoutMs: number },
  ): Promise<Answer | Failure | typeof INTERRUPTED> {
    const { settings, gate, lookout, log } = this.#parts
    try {
      if (line.lost || !isStillWanted()) return INTERRUPTED
      this.requests += 1
      const sourceAddress = settings.crawl.sourceAddresses.find((source) => isIP(source) === isIP(target.address))
      const wantsCertificate = observes && !line.isSighted
      const result = await lookout.during('network', () =>
        fetchOnce({ ...target, url, sourceAddress, maxSize, keepsBody, wantsCertificate, signal }),
      )
      if (result.kind === 'answer' || result.connected) line.noteEnded()
      const outcome = result.kind === 'answer' ? result.header.status : (result.code ?? result.reason)
      log.debug({ url: url.href, address: target.address, outcome }, 'fetched')
      return result
    } catch (error) {
      if (!signal.aborted) throw error
      line.noteEnded()
      return INTERRUPTED
    } finally {
      gate.leave()
    }
  }

  #takeAnswer(
    errand: RunContext,
    line: LeasedCapsule,
    answer: Answer,
    route: { address: string; limits: Limit[] },
  ): Exchange {
    // A body that the deadline cut may be the last thing that arrived before the network went down.
    if (!answer.truncated) this.#parts.lookout.noteLife('network')
    this.#parts.lookout.noteAnswer(line.lease.id)
    line.noteAnswer(answer, route.address, errand.observes)
    if (answer.header.status !== STATUS_SLOW_DOWN) return answer
    line.noteSlowDown(answer.header.meta)
    route.limits.forEach(this.#parts.onDistress)
    return { kind: 'slowed' }
  }

  async #takeFailure(
    errand: RunContext,
    line: LeasedCapsule,
    { reason, connected, secured, code }: Failure,
    { startedAt, limits }: { startedAt: number; limits: Limit[] },
  ): Promise<Exchange> {
    const { lookout, onDistress } = this.#parts
    if (OUT_OF_RESOURCES.has(code ?? '')) {
      lookout.spare('network', line.lease.id, startedAt)
      return INTERRUPTED
    }
    if (reason === 'timeout') limits.forEach(onDistress)
    if (code === 'ECONNREFUSED' || (connected && reason !== 'timeout')) lookout.noteLife('network')
    else {
      // A capsule that has just answered, accepts the connection and then says nothing, is no sign of an outage.
      const witness = connected && line.hasAnsweredSince(errand.startedAt) ? null : line.witness
      const doubt = { startedAt, witness, local: LOCAL_FAULTS.has(code ?? '') }
      if ((await lookout.judge('network', line.lease.id, doubt, errand.signal)) === 'nobody') return INTERRUPTED
    }
    return { kind: 'failed', reason, reached: secured || (connected && reason === 'timeout') }
  }
}
