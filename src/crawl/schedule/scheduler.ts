import { Sleeper, systemClock } from '../../clock.ts'
import { askForTurns, type CandidateQuery, hasWorkWithin } from '../../db/crawl/leases.ts'
import { DatabaseLost } from '../../errors.ts'
import { onAbort } from '../../wait.ts'
import type { RunContext } from '../fetch/fetcher.ts'
import { Turn, tasksPerTurn } from '../loop.ts'
import type { Pipeline } from '../pipeline.ts'
import { ADDRESS_KEY, DOMAIN_KEY } from '../policy.ts'
import type { Task, Workload } from '../workload.ts'
import type { LeasedCapsule } from './leased-capsule.ts'

export type RunEnding = 'done' | 'stopped' | 'offline'

export interface RunOptions {
  readonly signal: AbortSignal
  /** Seconds of pause, or of Lupa's own outage, that are worth waiting for. */
  readonly patience: number
}

const POLL_EVERY = 500
/** A few more turns than connections, so that a connection never waits for a lease. */
const TURNS_PER_CONNECTION = 1.25
const HELD_PER_CONNECTION = 20
/** Under a budget, a turn takes about this part of what is left, so that all capsules get some. */
const SHARE_OF_BUDGET = 0.01

const namesIn = (keys: readonly string[], kind: string) =>
  keys.filter((key) => key.startsWith(kind)).map((key) => key.slice(kind.length))

/** Keeps the pipeline supplied with one workload's turns, until it has no more. */
export class Run<T extends Task, Result> {
  readonly bell = new Sleeper()
  readonly #pipeline: Pipeline
  readonly #workload: Workload<T, Result>
  readonly #options: RunOptions
  readonly #stopper = new AbortController()
  readonly #errand: RunContext
  /** Turns up to the moment at which they are stored. `#working` counts those that have not ended yet. */
  readonly #turns = new Set<Promise<void>>()
  #working = 0
  #failure: { error: unknown } | null = null
  #askedAt = Number.NEGATIVE_INFINITY
  #onlineAt = systemClock.now()

  constructor(pipeline: Pipeline, workload: Workload<T, Result>, options: RunOptions) {
    this.#pipeline = pipeline
    this.#workload = workload
    this.#options = options
    this.#errand = { signal: this.#stopper.signal, observes: workload.observes, startedAt: systemClock.now() }
  }

  readonly stop = (): void => {
    this.#stopper.abort()
    this.#pipeline.gate.withdraw(this.#errand)
    this.bell.wake()
  }

  async complete(): Promise<RunEnding> {
    if (this.#options.signal.aborted) return 'stopped'
    const ignoreAbort = onAbort(this.#options.signal, this.stop)
    let ending: RunEnding | null = null
    while (ending === null && !this.#errand.signal.aborted) {
      ending = await this.#step().catch((error) => this.#meet(error))
      if (ending === null) await this.bell.sleep(POLL_EVERY)
    }
    ignoreAbort()
    this.stop()
    const relax = this.#pipeline.recorder.hurry(this.#workload)
    await Promise.all(this.#turns)
    relax()
    if (this.#failure) throw this.#failure.error
    return ending ?? 'stopped'
  }

  /** A lost database is waited for. Any other error is a bug, and ends the run. */
  #meet(error: unknown): null {
    if (error instanceof DatabaseLost) this.#pipeline.presence.noteLoss(error)
    else {
      this.#failure ??= { error }
      this.stop()
    }
    return null
  }

  async #step(): Promise<RunEnding | null> {
    const { db, presence, lookout } = this.#pipeline
    if (!lookout.isOffline) this.#onlineAt = systemClock.now()
    else if (systemClock.now() - this.#onlineAt > Math.max(this.#options.patience, 1) * 1000) return 'offline'
    const wasIdle = this.#turns.size === 0
    const demand = this.#workload.demand()
    if (demand === null) return wasIdle ? 'done' : null
    if (wasIdle && !(await hasWorkWithin(db, demand, this.#options.patience))) return 'done'
    if (presence.isTrusted && !lookout.holdsCrawl) await this.#claim(demand)
    if (systemClock.now() - this.#askedAt >= POLL_EVERY) {
      this.#askedAt = systemClock.now()
      await askForTurns(db, demand, this.#workload.purpose)
    }
    return null
  }

  async #claim(demand: CandidateQuery): Promise<void> {
    const { gate, lines, settings } = this.#pipeline
    const { heldUp, busyKeys, crowdedKeys } = gate.survey(this.#errand)
    const budget = demand.most ?? Number.POSITIVE_INFINITY
    const capsules = Math.min(
      Math.ceil(gate.connections * TURNS_PER_CONNECTION) - (this.#working - heldUp),
      gate.connections * HELD_PER_CONNECTION - this.#turns.size,
      budget,
    )
    if (capsules <= 0) return
    const claimed = await lines.claim(demand, {
      purpose: this.#workload.purpose,
      capsules,
      perDomain: Math.min(capsules, Math.ceil(settings.politeness.domainRate) + 1),
      // Under a budget the round is not meant to finish, so all capsules are treated alike.
      ledDomains: Number.isFinite(budget) ? [] : namesIn(busyKeys, DOMAIN_KEY),
      crowdedDomains: namesIn(crowdedKeys, DOMAIN_KEY),
      crowdedNetworks: namesIn(crowdedKeys, ADDRESS_KEY),
    })
    if (claimed.length > 0) await this.#begin(claimed, budget)
  }

  async #begin(claimed: readonly LeasedCapsule[], budget: number): Promise<void> {
    const fairShare = Math.max(1, Math.floor(budget * Math.min(SHARE_OF_BUDGET, 1 / claimed.length)))
    const shares = claimed.map((line) => ({
      capsuleId: line.lease.id,
      capsule: line.lease.name,
      most: Math.min(tasksPerTurn(line), fairShare),
    }))
    let tasks = new Map<number, T[]>()
    try {
      tasks = await this.#workload.load(this.#pipeline.db, shares)
    } finally {
      // Even with no tasks, since a turn's end is what frees the lease.
      for (const line of claimed) {
        const turn = this.#take(line, tasks.get(line.lease.id) ?? []).finally(() => {
          this.#turns.delete(turn)
          this.bell.wake()
        })
        this.#turns.add(turn)
      }
    }
  }

  async #take(line: LeasedCapsule, tasks: readonly T[]): Promise<void> {
    this.#working += 1
    await new Turn(this.#pipeline, this.#workload, this.#errand, line).take(tasks).catch((error) => this.#meet(error))
    this.#working -= 1
    await this.#pipeline.lines.release(this.#workload, line).catch((error) => this.#meet(error))
  }
}
