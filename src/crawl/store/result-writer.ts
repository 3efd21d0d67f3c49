import { Sleeper, systemClock } from '../../clock.ts'
import type { Database } from '../../db/queryable.ts'
import type { Heartbeat } from '../schedule/heartbeat.ts'
import type { LeasedCapsule } from '../schedule/leased-capsule.ts'
import type { AnyWorkload, OnNewRules } from '../workload.ts'
import { type Shipment, storeBatch } from './batch.ts'

/** With the fetches in flight at the default concurrency, this keeps what a crash repeats within 500. */
const MAX_UNSTORED_RESULTS = 400
const FULL_BATCH = MAX_UNSTORED_RESULTS / 2
const MIN_REST_MS = 20
const MAX_REST_MS = 500
const RETRY_EVERY = 500
/** How long a stopping process still waits for a lost database. */
const LAST_CHANCE = 4000

interface Pending {
  readonly results: unknown[]
  release?: { resolve(): void; reject(error: unknown): void }
}

/** Gathers results and writes them in batches, one at a time. A lost database makes it wait, never drop them. */
export class ResultWriter {
  readonly #db: Database
  readonly #onNewRules: OnNewRules
  readonly #presence: Heartbeat
  readonly #onStored: () => void
  readonly #bell = new Sleeper()
  readonly #failures = new WeakMap<LeasedCapsule, unknown>()
  readonly #deadlines = new Map<AnyWorkload, number>()
  #pending = new Map<AnyWorkload | null, Map<LeasedCapsule, Pending>>()
  #waiting = 0
  #writing = 0
  #serial = 0
  #isWriting = false

  constructor(db: Database, onNewRules: OnNewRules, presence: Heartbeat, onStored: () => void) {
    this.#db = db
    this.#onNewRules = onNewRules
    this.#presence = presence
    this.#onStored = onStored
  }

  /** While this holds, no fetch may start. */
  get isCongested(): boolean {
    return this.#waiting + this.#writing >= MAX_UNSTORED_RESULTS
  }

  add(workload: AnyWorkload, line: LeasedCapsule, result: unknown): void {
    this.#pendingFor(workload, line).results.push(result)
    const wasFull = this.#waiting >= FULL_BATCH
    this.#waiting += workload.weigh?.(result) ?? 1
    if (!wasFull && this.#waiting >= FULL_BATCH) this.#bell.wake()
  }

  /** Ends when all of the line's results are stored, and rejects if any could not be. */
  release(workload: AnyWorkload | null, line: LeasedCapsule): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#pendingFor(workload, line).release = { resolve, reject }
    })
  }

  /** The workload is stopping, so a lost database is no longer waited for. Returns the way to undo that. */
  hurry(workload: AnyWorkload): () => void {
    this.#deadlines.set(workload, systemClock.now() + LAST_CHANCE)
    this.#bell.wake()
    return () => this.#deadlines.delete(workload)
  }

  #pendingFor(workload: AnyWorkload | null, line: LeasedCapsule): Pending {
    const byLine = this.#pending.get(workload) ?? new Map<LeasedCapsule, Pending>()
    const pending = byLine.get(line) ?? { results: [] }
    this.#pending.set(workload, byLine.set(line, pending))
    if (!this.#isWriting) void this.#writeAll()
    return pending
  }

  async #writeAll(): Promise<void> {
    this.#isWriting = true
    await this.#bell.sleep(MIN_REST_MS)
    while (this.#pending.size > 0) {
      const startedAt = systemClock.now()
      const pending = this.#pending
      this.#pending = new Map()
      this.#writing = this.#waiting
      this.#waiting = 0
      for (const [workload, byLine] of pending) await this.#write(workload, byLine)
      this.#writing = 0
      this.#onStored()
      // Resting in proportion lets batches grow when writing is dear, and keeps them prompt when it is cheap.
      await this.#bell.sleep(Math.min(Math.max(systemClock.now() - startedAt, MIN_REST_MS), MAX_REST_MS))
    }
    this.#isWriting = false
  }

  async #write(workload: AnyWorkload | null, byLine: ReadonlyMap<LeasedCapsule, Pending>): Promise<void> {
    const parcels = Array.from(byLine, ([line, { results, release }]) => {
      const releasing = release !== undefined
      return { line, results, releasing, ...line.takeChanges(releasing) }
    })
    try {
      await this.#persist({ owner: this.#presence.id, serial: ++this.#serial, workload, parcels })
    } catch (error) {
      for (const line of byLine.keys()) {
        line.lost = true
        this.#failures.set(line, error)
      }
    }
    for (const [line, { release }] of byLine) {
      if (this.#failures.has(line)) release?.reject(this.#failures.get(line))
      else release?.resolve()
    }
  }

  async #persist(shipment: Shipment): Promise<void> {
    for (;;) {
      try {
        return await storeBatch(this.#db, this.#onNewRules, shipment)
      } catch (error) {
        this.#presence.noteLoss(error)
        // A stopping workload's results queue behind these, so its deadline holds here too.
        if ([...this.#deadlines.values()].some((deadline) => systemClock.now() > deadline)) throw error
        await this.#bell.sleep(RETRY_EVERY)
      }
    }
  }
}
