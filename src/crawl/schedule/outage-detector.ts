import { systemClock } from '../../clock.ts'
import { recordOutage } from '../../db/crawl/processes.ts'
import type { Queryable } from '../../db/queryable.ts'
import type { Log } from '../../log.ts'
import { type Blame, type Doubt, OutageWatch } from '../../politeness/outage-watch.ts'

type Layer = 'network' | 'resolver'

interface Outage {
  readonly layer: Layer
  readonly startedAt: number
  readonly spared: Set<number>
}

const MIN_HOLD_MS = 5000
const MAX_HOLD_MS = 20_000

/** Watches Lupa's own network and resolver, holds the crawl while either is down, and reports each outage once. */
export class OutageDetector {
  readonly #db: Queryable
  readonly #log: Log
  readonly #watches = { network: new OutageWatch(systemClock), resolver: new OutageWatch(systemClock) }
  #outage: Outage | null = null
  /** A few capsules that died together look like an outage too. It was one for certain once one of them answers. */
  #unconfirmed: (Outage & { endedAt: number }) | null = null
  #resumeAt = 0

  constructor(db: Queryable, log: Log) {
    this.#db = db
    this.#log = log
  }

  get isOffline(): boolean {
    return this.#outage !== null
  }

  get holdsCrawl(): boolean {
    return systemClock.now() < this.#resumeAt
  }

  during<Result>(layer: Layer, attempt: () => Promise<Result>): Promise<Result> {
    return this.#watches[layer].during(attempt)
  }

  noteLife(layer: Layer): void {
    this.#watches[layer].noteLife()
    if (this.#outage?.layer !== layer) return
    this.#unconfirmed = { ...this.#outage, endedAt: systemClock.now() }
    this.#outage = null
    this.#resumeAt = 0
    this.#log.info({ layer }, `the ${layer} answers again`)
  }

  noteAnswer(capsuleId: number): void {
    if (!this.#unconfirmed?.spared.has(capsuleId)) return
    const { layer, startedAt, endedAt } = this.#unconfirmed
    this.#unconfirmed = null
    recordOutage(this.#db, layer, systemClock.now() - startedAt, systemClock.now() - endedAt).catch((error) =>
      this.#log.debug({ err: error }, 'an outage could not be recorded'),
    )
  }

  async judge(layer: Layer, capsuleId: number, doubt: Doubt, signal: AbortSignal): Promise<Blame> {
    const blame = await this.#watches[layer].judge(doubt, signal)
    if (blame === 'capsule') this.#unconfirmed?.spared.delete(capsuleId)
    else if (!signal.aborted) this.spare(layer, capsuleId, doubt.startedAt)
    return blame
  }

  /** Puts a failure down to Lupa itself. */
  spare(layer: Layer, capsuleId: number, startedAt: number): void {
    if (!this.#outage) this.#log.warn({ layer }, `Lupa's own ${layer} seems to be down; no capsule is blamed`)
    this.#outage ??= { layer, startedAt, spared: new Set() }
    this.#outage.spared.add(capsuleId)
    const lasted = systemClock.now() - this.#outage.startedAt
    this.#resumeAt = systemClock.now() + Math.min(Math.max(lasted / 4, MIN_HOLD_MS), MAX_HOLD_MS)
  }
}
