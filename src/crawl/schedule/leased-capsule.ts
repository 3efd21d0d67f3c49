import { systemClock } from '../../clock.ts'
import type { CapsuleUpdate, SeenCertificate } from '../../db/crawl/capsule-updates.ts'
import type { Lease } from '../../db/crawl/leases.ts'
import { describeCertificate } from '../../gemini/certificate.ts'
import type { Answer } from '../../gemini/client/fetch.ts'
import { networkOf } from '../../gemini/network.ts'
import { CENSUS_AGENTS, crawlDelay } from '../../gemini/robots/match.ts'
import { hasDirectives, NO_ROBOTS } from '../../gemini/robots/parse.ts'
import { MAX_TIMEOUTS_IN_A_ROW, RESOLUTION_LIFETIME_SECONDS } from '../../limits.ts'
import { backOff, capsuleDelay, MAX_SLOW_DOWNS, slowDownPause } from '../../politeness/delays.ts'
import type { FailureReason, PauseReason } from '../../reasons.ts'
import { RobotsCache } from '../robots/cache.ts'
import { CAPSULE_SCOPE, optsOut } from '../scope/verdict.ts'

export type LineChanges = ReturnType<LeasedCapsule['takeChanges']>

/** A dead holder's last fetch was at least this long before its lease lapsed. */
const LAPSE_MARGIN = 15_000
const STATUS_WRONG_HOST = 53

/** The line to one leased capsule: its single connection, when that may next be used, and what has been learnt. */
export class LeasedCapsule {
  readonly lease: Lease
  readonly leasedAt = systemClock.now()
  readonly rules = new RobotsCache()
  /** Set once the lease is known to be gone. */
  lost = false
  readonly #configuredDelay: number
  #agents = CENSUS_AGENTS
  #queue: Promise<unknown> = Promise.resolve()
  #addresses: readonly string[] | null
  #usableAddress: string | null | undefined
  #firstReadyAt: number
  #lastEndedAt = Number.NEGATIVE_INFINITY
  #pause: { reason: PauseReason; until: number } | null = null
  #slowDowns: number
  #failures: number
  #timeouts: number
  #sighted = false
  #news: Partial<CapsuleUpdate> & { certificate?: SeenCertificate; unreachable?: FailureReason } = {}

  constructor(lease: Lease, configuredDelay: number) {
    this.lease = lease
    this.#configuredDelay = configuredDelay
    this.rules.load(CAPSULE_SCOPE, lease.rules)
    const age = lease.resolutionAge
    this.#addresses = age !== null && Math.abs(age) < RESOLUTION_LIFETIME_SECONDS * 1000 ? lease.addresses : null
    this.#slowDowns = lease.slowDowns
    this.#failures = lease.failures
    this.#timeouts = lease.timeouts
    this.#firstReadyAt = this.leasedAt + Math.max(lease.readyIn, lease.takenOver ? this.delay - LAPSE_MARGIN : 0)
  }

  /** Milliseconds. */
  get delay(): number {
    const asked = crawlDelay(this.rules.book(CAPSULE_SCOPE) ?? NO_ROBOTS, this.#agents)
    return capsuleDelay(this.#configuredDelay, asked, this.#slowDowns) * 1000
  }

  get readyAt(): number {
    return Math.max(this.#delayedUntil, this.#pause?.until ?? 0)
  }

  get #delayedUntil(): number {
    return Math.max(this.#firstReadyAt, this.#lastEndedAt + this.delay)
  }

  get isPaused(): boolean {
    return this.#pause !== null
  }

  get slowDowns(): number {
    return this.#slowDowns
  }

  /** Null when the name has to be resolved. */
  get addresses(): readonly string[] | null {
    return this.#addresses
  }

  /** Whether the census has had an answer in this turn. One look at the certificate a turn is enough. */
  get isSighted(): boolean {
    return this.#sighted
  }

  /** The domain, if the capsule worked until now, so that its silence may be a sign of Lupa's own outage. */
  get witness(): string | null {
    return this.#sighted || (this.lease.answerAge !== null && this.lease.failures === 0) ? this.lease.domainKey : null
  }

  hasAnsweredSince(time: number): boolean {
    return this.#sighted || (this.lease.answerAge !== null && this.leasedAt - this.lease.answerAge > time)
  }

  /** Runs `work` once all that was asked of the line before has ended. */
  exclusively<Result>(work: () => Promise<Result>): Promise<Result> {
    const result = this.#queue.then(work)
    this.#queue = result.catch(() => {})
    return result
  }

  obey(agents: readonly string[]): void {
    this.#agents = agents
  }

  noteResolved(addresses: readonly string[]): void {
    const [proven] = this.lease.addresses
    this.#addresses = addresses
    if (proven !== undefined && addresses.includes(proven)) this.#putFirst(proven)
    this.#news = { ...this.#news, newlyResolved: true }
  }

  /** The vetted address that is tried first, or null if the guard allows none. */
  noteUsable(address: string | null): void {
    if (address === this.#usableAddress) return
    this.#usableAddress = address
    this.#news = { ...this.#news, addressKey: address === null ? '' : networkOf(address) }
  }

  noteEnded(): void {
    this.#lastEndedAt = systemClock.now()
  }

  noteAnswer({ header, certificate, tlsVersion }: Answer, address: string, observes: boolean): void {
    this.#timeouts = 0
    this.noteUsable(address)
    if (address !== this.#addresses?.[0]) this.#putFirst(address)
    if (this.#sighted || !observes) return
    this.#news = { ...this.#news, reachable: true }
    if (header.status === STATUS_WRONG_HOST) return
    this.#sighted = true
    const fingerprint = certificate?.fingerprint256.replaceAll(':', '').toLowerCase() ?? null
    this.#news = { ...this.#news, address, tlsVersion, fingerprint }
    if (certificate && fingerprint !== this.lease.fingerprint) {
      this.#news.certificate = { ...describeCertificate(certificate, this.lease.host), capsuleId: this.lease.id }
    }
  }

  noteInOrder(): void {
    this.#failures = 0
  }

  noteSlowDown(meta: string): void {
    this.#slowDowns = Math.min(this.#slowDowns + 1, MAX_SLOW_DOWNS)
    this.#news = { ...this.#news, slowDowns: this.#slowDowns }
    this.#pause = { reason: 'slow-down', until: systemClock.now() + slowDownPause(meta, this.#slowDowns) * 1000 }
  }

  noteTimeout(): void {
    this.#timeouts = (this.#timeouts + 1) % MAX_TIMEOUTS_IN_A_ROW
    if (this.#timeouts === 0) this.backOff('timeout')
  }

  noteUnreachable(reason: FailureReason, observes: boolean): void {
    this.#news = { ...this.#news, unreachable: reason, ...(observes && { reachable: false }) }
    this.backOff(reason)
  }

  backOff(reason: PauseReason): void {
    this.#failures = Math.min(this.#failures + 1, 1000)
    this.#pause = { reason, until: systemClock.now() + backOff(this.#failures) * 1000 }
  }

  /** What has to be stored. The standing is left out while it would only repeat itself. */
  takeChanges(releasing: boolean) {
    const { certificate, unreachable, ...news } = this.#news
    this.#news = {}
    const rules = this.rules.takeUnsaved(this.lease.id)
    const own = rules.find(({ scope, newlyRead }) => scope === CAPSULE_SCOPE && newlyRead)?.rules
    const worthStoring = releasing || own !== undefined || this.isPaused || Object.keys(news).length > 0
    const now = systemClock.now()
    const standing: CapsuleUpdate = {
      id: this.lease.id,
      readyIn: this.readyAt - now,
      delayedFor: this.#delayedUntil - now,
      pauseReason: this.#pause?.reason ?? null,
      failures: this.#failures,
      timeouts: this.#timeouts,
      addresses: this.#addresses ?? this.lease.addresses,
      ...(own && { hasRobotsTxt: hasDirectives(own), optedOut: optsOut(own) }),
      ...news,
    }
    return { standing: worthStoring ? standing : null, rules, certificate, unreachable }
  }

  #putFirst(address: string): void {
    this.#addresses = [address, ...(this.#addresses ?? []).filter((other) => other !== address)]
  }
}
