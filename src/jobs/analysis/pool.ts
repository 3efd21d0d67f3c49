import { MAX_THREADS } from '../limits.ts'
import type { Page, Program, Report } from './protocol.ts'
import { AnalysisThread } from './thread.ts'

interface Seat {
  readonly thread: AnalysisThread
  program: Program
  busy: boolean
}

interface TimedReport extends Report {
  /** How long the page held its thread. */
  readonly ms: number
}

/**
 * Shares a few threads among any number of programs. A program has at most one, and keeps it until another needs it.
 * Programs take turns page by page, so a slow one delays nobody else for long.
 */
export class AnalysisPool {
  /** The least recently used first. */
  readonly #seats = new Set<Seat>()
  /** The program whose turn is next comes first. */
  readonly #queues = new Map<Program, { page: Page; resolve(report: TimedReport | null): void }[]>()

  /** Gives null if the program is dropped first. */
  analyse(program: Program, page: Page): Promise<TimedReport | null> {
    return new Promise((resolve) => {
      const queue = this.#queues.get(program) ?? []
      queue.push({ page, resolve })
      this.#queues.set(program, queue)
      this.#dispatch()
    })
  }

  drop(program: Program): void {
    for (const { resolve } of this.#queues.get(program) ?? []) resolve(null)
    this.#queues.delete(program)
    for (const seat of this.#seats) {
      if (seat.program !== program) continue
      seat.thread.stop()
      this.#seats.delete(seat)
    }
    this.#dispatch()
  }

  #dispatch(): void {
    for (const [program, queue] of [...this.#queues]) {
      const seat = this.#seatFor(program)
      const next = seat && queue.shift()
      if (!next) continue
      this.#queues.delete(program)
      if (queue.length > 0) this.#queues.set(program, queue)
      this.#seats.delete(seat)
      this.#seats.add(Object.assign(seat, { program, busy: true }))

      const start = performance.now()
      void seat.thread.analyse(program, next.page).then((report) => {
        seat.busy = false
        if (this.#seats.has(seat)) next.resolve({ ...report, ms: performance.now() - start })
        else {
          seat.thread.stop()
          next.resolve(null)
        }
        this.#dispatch()
      })
    }
  }

  #seatFor(program: Program): Seat | undefined {
    const seats = [...this.#seats]
    const own = seats.find((seat) => seat.program === program)
    if (own) return own.busy ? undefined : own
    if (seats.length < MAX_THREADS) return { thread: new AnalysisThread(), program, busy: false }
    const idle = seats.filter(({ busy }) => !busy)
    // Taking the thread of an app costs two starts.
    return idle.find((seat) => seat.program.app === null) ?? idle[0]
  }
}
