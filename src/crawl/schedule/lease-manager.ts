import { setTimeout as sleep } from 'node:timers/promises'
import { systemClock } from '../../clock.ts'
import type { Settings } from '../../config/settings.ts'
import { givenCapsules } from '../../db/census/frontier.ts'
import {
  askForTurns,
  type CandidateQuery,
  type Claim,
  hasWorkWithin,
  leaseCapsules,
  releaseStrays,
} from '../../db/crawl/leases.ts'
import type { Queryable } from '../../db/queryable.ts'
import type { GeminiUrl } from '../../gemini/url.ts'
import type { RunContext } from '../fetch/fetcher.ts'
import { configuredDelay } from '../policy.ts'
import { meetCapsules } from '../scope/capsules.ts'
import type { ResultWriter } from '../store/result-writer.ts'
import type { AnyWorkload } from '../workload.ts'
import { LeasedCapsule } from './leased-capsule.ts'

const BORROW_PATIENCE_SECONDS = 30
const BORROW_POLL = 200
const BORROWING = {
  purpose: 'robots-redirect',
  capsules: 1,
  perDomain: 1,
  ledDomains: [],
  crowdedDomains: [],
  crowdedNetworks: [],
}

/** The capsules that this process holds. */
export class LeaseManager {
  readonly #db: Queryable
  readonly #settings: Settings
  readonly #recorder: ResultWriter
  readonly #owner: number
  /** `loans` is null once the line is being released. */
  readonly #held = new Map<LeasedCapsule, { loans: Set<Promise<unknown>> | null }>()
  #claims: Promise<unknown> = Promise.resolve()
  #mayHaveStrays = false

  constructor(db: Queryable, settings: Settings, recorder: ResultWriter, owner: number) {
    this.#db = db
    this.#settings = settings
    this.#recorder = recorder
    this.#owner = owner
  }

  /** Claims run one at a time, so that freeing strays cannot take a lease that is just arriving. */
  claim(demand: CandidateQuery, claim: Omit<Claim, 'owner'>): Promise<LeasedCapsule[]> {
    const claimed = this.#claims.then(() => this.#lease(demand, claim))
    this.#claims = claimed.catch(() => {
      this.#mayHaveStrays = true
    })
    return claimed
  }

  async #lease(demand: CandidateQuery, claim: Omit<Claim, 'owner'>): Promise<LeasedCapsule[]> {
    if (this.#mayHaveStrays) {
      this.#mayHaveStrays = false
      await releaseStrays(
        this.#db,
        this.#owner,
        Array.from(this.#held.keys(), ({ lease }) => lease.id),
      )
    }
    const leases = await leaseCapsules(this.#db, demand, { ...claim, owner: this.#owner })
    const lines = leases.map((lease) => new LeasedCapsule(lease, configuredDelay(this.#settings, lease)))
    for (const line of lines) this.#held.set(line, { loans: new Set() })
    return lines
  }

  /** Ends when the line's results are stored and its lease is free. */
  async release(workload: AnyWorkload | null, line: LeasedCapsule): Promise<void> {
    const { loans } = this.#held.get(line) ?? {}
    this.#held.set(line, { loans: null })
    try {
      await Promise.allSettled(loans ?? [])
      await this.#recorder.release(workload, line)
    } catch (error) {
      this.#mayHaveStrays = true
      throw error
    } finally {
      this.#held.delete(line)
    }
  }

  /** Does `work` on the line to another capsule, sharing it if it is held here. Null if it cannot be had in time. */
  async borrow<Result>(
    errand: RunContext,
    url: GeminiUrl,
    work: (line: LeasedCapsule) => Promise<Result>,
  ): Promise<Result | null> {
    const id = (await meetCapsules(this.#db, [url])).get(url.capsule)
    if (id === undefined) return null
    const demand = givenCapsules([id])
    const deadline = systemClock.now() + BORROW_PATIENCE_SECONDS * 1000
    while (!errand.signal.aborted && systemClock.now() < deadline) {
      for (const [line, { loans }] of this.#held) {
        if (line.lease.id !== id || !loans || line.isPaused) continue
        const loan = work(line)
        loans.add(loan)
        return loan
      }
      const [line] = await this.claim(demand, BORROWING)
      if (line) return this.#useOnce(line, work)
      if (!(await hasWorkWithin(this.#db, demand, BORROW_PATIENCE_SECONDS))) break
      await askForTurns(this.#db, demand, BORROWING.purpose)
      await sleep(BORROW_POLL)
    }
    return null
  }

  async #useOnce<Result>(line: LeasedCapsule, work: (line: LeasedCapsule) => Promise<Result>): Promise<Result> {
    try {
      return await work(line)
    } finally {
      await this.release(null, line)
    }
  }
}
