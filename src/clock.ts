export interface Clock {
  /** Milliseconds, never set back. */
  now(): number
  /** Returns a way to cancel. */
  after(milliseconds: number, action: () => void): () => void
}

/** Monotonic, so that a jump of the wall clock changes no delay. */
export const systemClock: Clock = {
  now: () => performance.now(),
  after(milliseconds, action) {
    const timer = setTimeout(action, milliseconds)
    return () => clearTimeout(timer)
  },
}

/** A sleep that can be cut short. A wake that comes early cuts the next sleep short, so none is lost. */
export class Sleeper {
  readonly #clock: Clock
  #isWoken = false
  #resume: (() => void) | null = null

  constructor(clock = systemClock) {
    this.#clock = clock
  }

  readonly wake = (): void => {
    this.#isWoken = true
    this.#resume?.()
  }

  async sleep(milliseconds: number): Promise<void> {
    if (!this.#isWoken) {
      const woken = new Promise<void>((resume) => {
        this.#resume = resume
      })
      const cancel = Number.isFinite(milliseconds) ? this.#clock.after(milliseconds, this.wake) : null
      await woken
      cancel?.()
    }
    this.#resume = null
    this.#isWoken = false
  }
}
