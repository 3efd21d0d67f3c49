import type { Clock } from '../clock.ts'

/** An attempt that brought no sign of life, which a dead capsule and a dead network would both explain. */
export interface Doubt {
  readonly startedAt: number
  /** The domain of a capsule that worked before; null for one whose silence proves nothing. */
  readonly witness: string | null
  /** The error points at Lupa's own machine, so that it needs no witnesses. */
  readonly local: boolean
}

export type Blame = 'capsule' | 'nobody'

const WITNESSES_NEEDED = 2
/** Long enough for further attempts to begin under the default delay. */
const GRACE = 3000
const REVIEW_EVERY = 250

/** Tells a capsule's failure from an outage of Lupa's own network or resolver, by what other attempts meet. */
export class OutageWatch {
  readonly #clock: Clock
  readonly #attempts = new Set<{ startedAt: number }>()
  readonly #witnesses = new Set<string>()
  #aliveAt = Number.NEGATIVE_INFINITY
  #suspected = false

  constructor(clock: Clock) {
    this.#clock = clock
  }

  get isDown(): boolean {
    return this.#suspected || this.#witnesses.size >= WITNESSES_NEEDED
  }

  async during<Result>(attempt: () => Promise<Result>): Promise<Result> {
    const entry = { startedAt: this.#clock.now() }
    this.#attempts.add(entry)
    try {
      return await attempt()
    } finally {
      this.#attempts.delete(entry)
    }
  }

  /** Something out there replied, if only with a refusal. */
  noteLife(): void {
    this.#aliveAt = this.#clock.now()
    this.#witnesses.clear()
    this.#suspected = false
  }

  async judge({ startedAt, witness, local }: Doubt, signal: AbortSignal): Promise<Blame> {
    const failedAt = this.#clock.now()
    const unrefuted = () => this.#aliveAt < startedAt
    if (witness !== null && unrefuted()) this.#witnesses.add(witness)
    const isOpen = () =>
      this.#clock.now() < failedAt + GRACE || [...this.#attempts].some((other) => other.startedAt < failedAt + GRACE)
    while (this.#aliveAt < failedAt && isOpen() && !signal.aborted) {
      await new Promise<void>((resume) => this.#clock.after(REVIEW_EVERY, resume))
    }
    if (this.#aliveAt >= failedAt) return 'capsule'
    if (local && unrefuted()) this.#suspected = true
    return this.isDown || signal.aborted ? 'nobody' : 'capsule'
  }
}
