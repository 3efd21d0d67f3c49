import { isIP } from 'node:net'
import type { Clock } from '../../clock.ts'
import type { Settings } from '../../config/settings.ts'
import { type Answer, type Failure, type FetchRequest, fetchOnce } from '../../gemini/client/fetch.ts'
import type { Header } from '../../gemini/header.ts'
import type { GeminiUrl } from '../../gemini/url.ts'
import type { Log } from '../../log.ts'
import type { RateLimiter } from '../../politeness/rate-limiter.ts'
import type { Limit } from '../../politeness/slots.ts'
import type { FailureReason } from '../../reasons.ts'
import { addressLimit, domainLimits } from '../policy.ts'
import { delayOf, type Route, readyAt } from '../schedule/capsule-state.ts'
import type { Heartbeat } from '../schedule/heartbeat.ts'
import type { LeasedCapsule } from '../schedule/leased-capsule.ts'
import type { OutageDetector } from '../schedule/outage-detector.ts'
import { INTERRUPTED, type Interrupted, type RunContext } from '../schedule/turn.ts'
import { scopesOf } from '../scope/verdict.ts'
import type { Outcome } from '../workload.ts'

/** Leave to make one request now. It holds a connection, and must be handed to `fetch` or `fetchPage`. */
export interface Slot {
  readonly kind: 'slot'
  readonly capsule: LeasedCapsule
  readonly run: RunContext
  readonly route: Route
  unlock(): void
}

interface Request {
  readonly url: GeminiUrl
  /** By default the setting. */
  readonly maxSize?: number
  keepsBody(header: Header): boolean
  /** Asked just before connecting. */
  isStillWanted(): boolean
}

export type FetchResult =
  | Answer
  /** `wasReached` tells a page that fails from a capsule that cannot be reached. */
  | { readonly kind: 'failed'; readonly reason: FailureReason; readonly wasReached: boolean }
  | { readonly kind: 'slowed' }
  | Interrupted

interface FetcherOptions {
  readonly settings: Settings
  readonly log: Log
  readonly clock: Clock
  readonly limiter: Pick<RateLimiter, 'acquire' | 'release'>
  readonly outages: OutageDetector
  readonly heartbeat: Pick<Heartbeat, 'isUnbrokenSince'>
  /** A server under this limit has timed out or answered 44. */
  onDistress(limit: Limit): void
}

const STATUS_SLOW_DOWN = 44
const OUT_OF_RESOURCES = new Set(['EMFILE', 'ENFILE', 'ENOBUFS', 'ENOMEM'])
const LOCAL_FAULTS = new Set(['EADDRNOTAVAIL', 'ENETDOWN', 'EINVAL'])

/** The only way to a socket. */
export class Fetcher {
  readonly #options: FetcherOptions
  requests = 0

  constructor(options: FetcherOptions) {
    this.#options = options
  }

  async waitForSlot(capsule: LeasedCapsule, run: RunContext): Promise<Slot | Interrupted> {
    const unlock = await capsule.lockConnection()
    const [route] = capsule.state.routes ?? []
    if (route && (await this.#acquire(capsule, run, route))) return { kind: 'slot', capsule, run, route, unlock }
    unlock()
    return INTERRUPTED
  }

  /** Like `fetch`, and holds the page's failure against its capsule. */
  async fetchPage(slot: Slot, request: Request): Promise<Outcome | Interrupted> {
    const { capsule, run } = slot
    const result = await this.fetch(slot, request)
    if (result.kind === 'interrupted') return result
    capsule.robots.markUsed(scopesOf(request.url.path))
    if (result.kind === 'slowed') return result
    if (result.kind === 'answer') {
      capsule.apply({ kind: 'succeeded' })
      return { kind: 'answered', answer: result }
    }
    const { reason, wasReached } = result
    if (!wasReached) capsule.apply({ kind: 'unreachable', reason, recordsContact: run.recordsContact })
    else if (reason === 'timeout') capsule.apply({ kind: 'page-timed-out' })
    return { kind: 'failed', reason }
  }

  /** Tries the capsule's addresses in order, all within one timeout. Each further try waits for a slot of its own. */
  async fetch(slot: Slot, request: Request): Promise<FetchResult> {
    const { settings, clock, outages } = this.#options
    const { capsule, run } = slot
    const untried = capsule.state.routes?.filter((route) => route !== slot.route) ?? []
    let [route, timeoutMs] = [slot.route, settings.crawl.timeout * 1000]
    try {
      for (;;) {
        const startedAt = clock.now()
        const limits = { timeoutMs, connectTimeoutMs: timeoutMs / (untried.length + 1) }
        const result = await this.#connect(slot, request, { address: route.address, ...limits })
        if (result.kind === 'interrupted') return result
        if (result.kind === 'answer') return this.#takeAnswer({ ...slot, route }, result)
        if (result.code === 'ECONNREFUSED') outages.noteLife('network')
        const next = result.connected ? undefined : untried.shift()
        if (!next) return await this.#takeFailure({ ...slot, route }, result, startedAt)
        timeoutMs -= clock.now() - startedAt
        route = next
        if (!(await this.#acquire(capsule, run, route))) return INTERRUPTED
      }
    } finally {
      slot.unlock()
    }
  }

  #limitsOf({ lease }: LeasedCapsule, { network }: Route): Limit[] {
    return [...domainLimits(this.#options.settings, lease), addressLimit(this.#options.settings, network)]
  }

  async #acquire(capsule: LeasedCapsule, run: RunContext, route: Route): Promise<boolean> {
    const { state, lease } = capsule
    if (state.pause || run.signal.aborted) return false
    const limits = this.#limitsOf(capsule, route)
    // Only while its own delay leaves every second slot to the others.
    const goesFirst = lease.isLargest && limits.every(({ rate }) => delayOf(state) >= 1000 / rate)
    return this.#options.limiter.acquire({ limits, notBefore: readyAt(state), owner: run, goesFirst })
  }

  async #connect(
    { capsule, run: { signal, recordsContact } }: Slot,
    { url, keepsBody, isStillWanted, maxSize = this.#options.settings.crawl.maxSize }: Request,
    target: Pick<FetchRequest, 'address' | 'timeoutMs' | 'connectTimeoutMs'>,
  ): Promise<Answer | Failure | Interrupted> {
    const { settings, limiter, outages, heartbeat, log } = this.#options
    try {
      if (capsule.isLost || !heartbeat.isUnbrokenSince(capsule.leasedAt) || !isStillWanted()) return INTERRUPTED
      this.requests += 1
      const sourceAddress = settings.crawl.sourceAddresses.find((source) => isIP(source) === isIP(target.address))
      const wantsCertificate = recordsContact && !capsule.state.contact
      const result = await outages.during('network', () =>
        fetchOnce({ ...target, url, sourceAddress, maxSize, keepsBody, wantsCertificate, signal }),
      )
      if (result.kind === 'answer' || result.connected) capsule.apply({ kind: 'disconnected' })
      const outcome = result.kind === 'answer' ? result.header.status : (result.code ?? result.reason)
      log.debug({ url: url.href, address: target.address, outcome }, 'fetched')
      return result
    } catch (error) {
      if (!signal.aborted) throw error
      capsule.apply({ kind: 'disconnected' })
      return INTERRUPTED
    } finally {
      limiter.release()
    }
  }

  #takeAnswer({ capsule, run, route }: Slot, answer: Answer): FetchResult {
    const { outages, onDistress } = this.#options
    // A body that the deadline cut may be the last thing that arrived before the network went down.
    if (!answer.truncated) outages.noteLife('network')
    outages.noteAnswer(capsule.lease.id)
    capsule.apply({ kind: 'answered', answer, route, recordsContact: run.recordsContact })
    if (answer.header.status !== STATUS_SLOW_DOWN) return answer
    capsule.apply({ kind: 'slow-down', meta: answer.header.meta })
    this.#limitsOf(capsule, route).forEach(onDistress)
    return { kind: 'slowed' }
  }

  async #takeFailure({ capsule, run, route }: Slot, failure: Failure, startedAt: number): Promise<FetchResult> {
    const { outages, onDistress } = this.#options
    const { reason, connected, secured, code } = failure
    const capsuleId = capsule.lease.id
    if (OUT_OF_RESOURCES.has(code ?? '')) {
      outages.spare('network', capsuleId, startedAt)
      return INTERRUPTED
    }
    if (reason === 'timeout') this.#limitsOf(capsule, route).forEach(onDistress)
    if (code === 'ECONNREFUSED' || (connected && reason !== 'timeout')) outages.noteLife('network')
    else {
      // A capsule that has just answered, accepts the connection and then says nothing, is no sign of an outage.
      const witness = connected && capsule.hasAnsweredSince(run.startedAt) ? null : capsule.witness
      const silence = { capsuleId, startedAt, witness, isLocal: LOCAL_FAULTS.has(code ?? '') }
      if (!(await outages.isCapsulesFault('network', silence, run.signal))) return INTERRUPTED
    }
    return { kind: 'failed', reason, wasReached: secured || (connected && reason === 'timeout') }
  }
}
