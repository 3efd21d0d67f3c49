import { survive } from '../../background.ts'
import { type Clock, Sleeper } from '../../clock.ts'
import type { Log } from '../../log.ts'
import type { LeasedCapsule } from '../schedule/leased-capsule.ts'
import type { AnyWorkload } from '../workload.ts'
import type { NumberedBatch } from './batch.ts'

/** With the fetches in flight at the default concurrency, this keeps what a crash repeats within 500. */
const MAX_UNSTORED_RESULTS = 400
const FULL_BATCH_RESULTS = MAX_UNSTORED_RESULTS / 2
const MIN_REST_MS = 20
const MAX_REST_MS = 500
const RETRY_MS = 500
/** How long a stopping process still waits for a lost database. */
const LAST_CHANCE_MS = 4000

interface ResultWriterOptions {
  readonly clock: Clock
  readonly log: Log
  /** Gives the capsules whose leases turned out to be gone. It may be called again with the same batch. */
  store(batch: NumberedBatch): Promise<readonly LeasedCapsule[]>
  onStored(): void
}

interface Pending {
  readonly results: unknown[]
  release?: { resolve(): void; reject(error: unknown): void }
}

/** Gathers results and writes them in batches, one at a time. A lost database makes it wait, never drop them. */
export class ResultWriter {
  readonly #options: ResultWriterOptions
  readonly #sleeper: Sleeper
  readonly #failures = new WeakMap<LeasedCapsule, unknown>()
  readonly #deadlines = new Map<AnyWorkload, number>()
  #pending = new Map<AnyWorkload | null, Map<LeasedCapsule, Pending>>()
  #waiting = 0
  #writing = 0
  #serial = 0
  #isWriting = false

  constructor(options: ResultWriterOptions) {
    this.#options = options
    this.#sleeper = new Sleeper(options.clock)
  }

  /** While this holds, no fetch may start. */
  get isFull(): boolean {
    return this.#waiting + this.#writing >= MAX_UNSTORED_RESULTS
  }

  add(workload: AnyWorkload, capsule: LeasedCapsule, result: unknown): void {
    this.#pendingFor(workload, capsule).results.push(result)
    const wasFull = this.#waiting >= FULL_BATCH_RESULTS
    this.#waiting += workload.weigh?.(result) ?? 1
    if (!wasFull && this.#waiting >= FULL_BATCH_RESULTS) this.#sleeper.wake()
  }

  /** Ends when all of the capsule's results are stored, and rejects if any could not be. */
  release(workload: AnyWorkload | null, capsule: LeasedCapsule): Promise<void> {
    return new Promise((resolve, reject) => {
      this.#pendingFor(workload, capsule).release = { resolve, reject }
    })
  }

  /** The workload is stopping, so a lost database is no longer waited for. Returns the way to undo that. */
  hurry(workload: AnyWorkload): () => void {
    this.#deadlines.set(workload, this.#options.clock.now() + LAST_CHANCE_MS)
    this.#sleeper.wake()
    return () => this.#deadlines.delete(workload)
  }

  #pendingFor(workload: AnyWorkload | null, capsule: LeasedCapsule): Pending {
    const byCapsule = this.#pending.get(workload) ?? new Map<LeasedCapsule, Pending>()
    const pending = byCapsule.get(capsule) ?? { results: [] }
    this.#pending.set(workload, byCapsule.set(capsule, pending))
    if (!this.#isWriting) void this.#drain()
    return pending
  }

  async #drain(): Promise<void> {
    const { clock, onStored } = this.#options
    this.#isWriting = true
    await this.#sleeper.sleep(MIN_REST_MS)
    while (this.#pending.size > 0) {
      const startedAt = clock.now()
      const pending = this.#pending
      this.#pending = new Map()
      this.#writing = this.#waiting
      this.#waiting = 0
      for (const [workload, byCapsule] of pending) await this.#write(workload, byCapsule)
      this.#writing = 0
      onStored()
      // Resting in proportion lets batches grow when writing is dear, and keeps them prompt when it is cheap.
      await this.#sleeper.sleep(Math.min(Math.max(clock.now() - startedAt, MIN_REST_MS), MAX_REST_MS))
    }
    this.#isWriting = false
  }

  async #write(workload: AnyWorkload | null, byCapsule: ReadonlyMap<LeasedCapsule, Pending>): Promise<void> {
    const entries = Array.from(byCapsule, ([capsule, { results, release }]) => {
      const isReleasing = release !== undefined
      return { capsule, results, isReleasing, ...capsule.takeChanges(isReleasing) }
    })
    const lost = await this.#store({ serial: ++this.#serial, workload, entries }).catch((error) => {
      for (const capsule of byCapsule.keys()) this.#failures.set(capsule, error)
      return byCapsule.keys()
    })
    for (const capsule of lost) capsule.markLost()
    for (const [capsule, { release }] of byCapsule) {
      if (this.#failures.has(capsule)) release?.reject(this.#failures.get(capsule))
      else release?.resolve()
    }
  }

  async #store(batch: NumberedBatch): Promise<readonly LeasedCapsule[]> {
    const { store, clock, log } = this.#options
    for (;;) {
      try {
        return await store(batch)
      } catch (error) {
        survive(log, error)
        // A stopping workload's results queue behind these, so its deadline holds here too.
        if ([...this.#deadlines.values()].some((deadline) => clock.now() > deadline)) throw error
        await this.#sleeper.sleep(RETRY_MS)
      }
    }
  }
}
