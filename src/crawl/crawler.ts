import { systemClock } from '../clock.ts'
import type { Settings } from '../config/settings.ts'
import { noteDistress } from '../db/crawl/rate-slots.ts'
import type { Database } from '../db/queryable.ts'
import { DatabaseLost } from '../errors.ts'
import type { Log } from '../log.ts'
import { RateLimiter } from '../politeness/rate-limiter.ts'
import { CALM_AFTER_DISTRESS } from '../politeness/slots.ts'
import { Fetcher } from './fetch/fetcher.ts'
import { NameResolver } from './fetch/resolver.ts'
import { slotBooker } from './fetch/slot-booking.ts'
import type { Pipeline } from './pipeline.ts'
import { Heartbeat } from './schedule/heartbeat.ts'
import { LeaseManager } from './schedule/lease-manager.ts'
import { OutageDetector } from './schedule/outage-detector.ts'
import { Run, type RunEnding, type RunOptions } from './schedule/scheduler.ts'
import { ResultWriter } from './store/result-writer.ts'
import type { OnNewRules, Task, Workload } from './workload.ts'

export interface CrawlerOptions {
  readonly db: Database
  readonly settings: Settings
  readonly log: Log
  /** What `lupa status` calls this process. */
  readonly command: string
  readonly onNewRules: OnNewRules
}

/** One process's crawler. Any number of workloads run through it at once, under one set of limits. */
export class Crawler {
  readonly db: Database
  readonly settings: Settings
  readonly log: Log
  readonly #pipeline: Pipeline
  readonly #resolver: NameResolver
  readonly #runs = new Map<Pick<Run<Task, unknown>, 'bell' | 'stop'>, Promise<RunEnding>>()

  static async start(options: CrawlerOptions): Promise<Crawler> {
    const { db, settings, log, command } = options
    const resolver = await NameResolver.create(settings.crawl.resolver, settings.crawl.timeout)
    return new Crawler(options, resolver, await Heartbeat.register(db, log, command))
  }

  private constructor({ db, settings, log, onNewRules }: CrawlerOptions, resolver: NameResolver, presence: Heartbeat) {
    this.db = db
    this.settings = settings
    this.log = log
    this.#resolver = resolver
    const report = (error: unknown) => {
      if (error instanceof DatabaseLost) presence.noteLoss(error)
      else log.error({ err: error }, 'the shared rate limits could not be updated')
      return null
    }
    const { concurrency, sleep } = settings.crawl
    const book = slotBooker(db)
    const recorder = new ResultWriter(db, onNewRules, presence, () => gate.review())
    const gate: RateLimiter = new RateLimiter({
      clock: systemClock,
      connections: sleep === null ? concurrency : 1,
      rest: () => (sleep === null ? 0 : Math.random() * sleep * 1000),
      isOpen: () => presence.isTrusted && !recorder.isCongested,
      book: (wishes) => book(wishes).catch(report),
    })
    const lookout = new OutageDetector(db, log)
    const requester = new Fetcher({
      settings,
      log,
      gate,
      resolver,
      lookout,
      onDistress({ key, rate, ceiling }) {
        if (ceiling > rate) noteDistress(db, key, CALM_AFTER_DISTRESS).catch(report)
      },
    })
    const lines = new LeaseManager(db, settings, recorder, presence.id)
    this.#pipeline = { db, settings, log, presence, lines, gate, lookout, requester, recorder }
    presence.startBeating({
      activity: () => ({ requests: requester.requests, offline: lookout.isOffline }),
      onBeat: () => gate.review(),
    })
  }

  get processId(): number {
    return this.#pipeline.presence.id
  }

  /** `done` means that no turn is running, all is stored, and nothing falls due within `patience`. */
  async run<T extends Task, Result>(workload: Workload<T, Result>, options: RunOptions): Promise<RunEnding> {
    const run = new Run(this.#pipeline, workload, options)
    const completion = run.complete()
    this.#runs.set(run, completion)
    return completion.finally(() => this.#runs.delete(run))
  }

  /** Has every running workload look for work now. */
  wake(): void {
    for (const { bell } of this.#runs.keys()) bell.wake()
  }

  /** Logs a lost database once for the whole process, and throws any other error on. */
  noteLoss(error: unknown): void {
    this.#pipeline.presence.noteLoss(error)
  }

  /** Cuts running fetches short and stores the finished ones. */
  async stop(): Promise<void> {
    for (const run of this.#runs.keys()) run.stop()
    await Promise.allSettled(this.#runs.values())
    this.#resolver.cancel()
    await this.#pipeline.presence.stop()
  }
}
