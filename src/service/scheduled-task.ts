import { schedule } from 'node-cron'
import { DatabaseLost } from '../errors.ts'
import type { Log } from '../log.ts'

const RETRY_AFTER_LOSS = 5000
/** node-cron skips a run that is over a second late, as it would be after any long pause of the event loop. */
const LATENESS_TOLERATED = 60_000

/** Work that runs on a schedule or when asked, and never overlaps itself. */
export class ScheduledTask {
  readonly #work: () => Promise<void>
  readonly #log: Log
  readonly #task: ReturnType<typeof schedule>
  #running: Promise<void> | null = null
  #again = false
  #retry: NodeJS.Timeout | undefined
  #stopped = false

  constructor(name: string, cron: string, log: Log, work: () => Promise<void>) {
    this.#work = work
    this.#log = log.child({ chore: name })
    const note = (message: unknown) => this.#log.debug(String(message))
    this.#task = schedule(cron, () => this.#start(), {
      name,
      timezone: 'UTC',
      noOverlap: true,
      missedExecutionTolerance: LATENESS_TOLERATED,
      logger: { info: note, warn: note, error: note, debug: note },
    })
  }

  /** Runs it now, or once more after the current run, which may be too far along to see the reason. */
  runSoon(): void {
    this.#again = true
    void this.#start()
  }

  /** The work itself is ended by its signal. */
  async stop(): Promise<void> {
    this.#stopped = true
    clearTimeout(this.#retry)
    await this.#task.destroy()
    await this.#running
  }

  async #start(): Promise<void> {
    if (this.#stopped) return
    this.#running ??= this.#repeat().finally(() => {
      this.#running = null
    })
    await this.#running
  }

  async #repeat(): Promise<void> {
    do {
      this.#again = false
      clearTimeout(this.#retry)
      try {
        await this.#work()
      } catch (error) {
        // The crawler's heartbeat reports a lost database, once.
        if (!(error instanceof DatabaseLost)) this.#log.error({ err: error }, 'scheduled work failed')
        else if (!this.#stopped) this.#retry = setTimeout(() => this.runSoon(), RETRY_AFTER_LOSS)
      }
    } while (this.#again && !this.#stopped)
  }
}
