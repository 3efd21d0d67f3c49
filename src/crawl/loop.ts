import { systemClock } from '../clock.ts'
import { CENSUS_AGENTS } from '../gemini/robots/match.ts'
import type { SkipReason } from '../reasons.ts'
import type { RunContext } from './fetch/fetcher.ts'
import type { Pipeline } from './pipeline.ts'
import { RobotsLoader } from './robots/loader.ts'
import type { LeasedCapsule } from './schedule/leased-capsule.ts'
import { findAnyBan, inherentSkip, scopesOf } from './scope/verdict.ts'
import type { Outcome, Task, Workload } from './workload.ts'

/** No request is begun later than this into a turn, so that nobody waits long for a capsule. */
const TURN_SPAN = 5000
/** A longer delay is sat out in the database, not in memory. */
const MAX_WAIT_MS = 3000
const MAX_TASKS_PER_TURN = 100

export const tasksPerTurn = (line: LeasedCapsule): number =>
  Math.min(MAX_TASKS_PER_TURN, Math.floor(TURN_SPAN / line.delay) + 1)

const skipped = (reason: SkipReason): Outcome => ({ kind: 'skipped', reason })

/** One workload's go at one leased capsule: each task passes exclusions, robots.txt and the requester in order. */
export class Turn<T extends Task, Result> {
  readonly #pipeline: Pipeline
  readonly #workload: Workload<T, Result>
  readonly #errand: RunContext
  readonly #line: LeasedCapsule
  readonly #rules: RobotsLoader
  #hasRequested = false

  constructor(pipeline: Pipeline, workload: Workload<T, Result>, errand: RunContext, line: LeasedCapsule) {
    this.#pipeline = pipeline
    this.#workload = workload
    this.#errand = errand
    this.#line = line
    this.#rules = new RobotsLoader(pipeline, errand, line)
  }

  async take(tasks: readonly T[]): Promise<void> {
    let done = 0
    try {
      for (const task of tasks) {
        const outcome = await this.#attempt(task)
        if (outcome === 'interrupted') return
        done += 1
        if (outcome === 'rules-read') continue
        this.#pipeline.recorder.add(this.#workload, this.#line, await this.#workload.toResult(task, outcome))
      }
      // No page is waiting for them any more.
      if (done > 0) this.#line.rules.markUsed()
    } finally {
      for (const task of tasks.slice(done)) this.#workload.abandon?.(task)
    }
  }

  readonly #mayRequest = (): boolean => {
    const [line, now] = [this.#line, systemClock.now()]
    if (line.isPaused || line.readyAt - now > MAX_WAIT_MS || this.#pipeline.lookout.holdsCrawl) return false
    if (this.#hasRequested && now - line.leasedAt > TURN_SPAN) return false
    this.#hasRequested = true
    return true
  }

  async #attempt(task: T): Promise<Outcome | 'interrupted' | 'rules-read'> {
    const { url } = task
    if (this.#errand.signal.aborted || this.#line.lost) return 'interrupted'
    if (this.#pipeline.presence.exclusions.covering(url)) return skipped('excluded')
    const inherent = inherentSkip(task)
    if (inherent) return skipped(inherent)

    const agents = task.agents.length === 0 ? CENSUS_AGENTS : [...CENSUS_AGENTS, ...task.agents]
    this.#line.obey(agents)
    const scopes = scopesOf(url.path)
    for (const scope of scopes) {
      const state = await this.#rules.ensure(scope, this.#mayRequest)
      if (state === 'interrupted') return state
      if (state === 'private-address') return skipped(state)
      if (state === 'lodger-unavailable') return { kind: 'postponed' }
      if (task.rulesOnly && scope === scopes.at(-1)) return 'rules-read'
      // A lodger's file that has not been checked for age yet must not decide.
      const book = (wanted: string) => (wanted.length <= scope.length ? this.#line.rules.book(wanted) : undefined)
      if (findAnyBan(book, agents, url.path)) return skipped('robots')
    }
    return this.#mayRequest() ? this.#fetch(task, scopes) : 'interrupted'
  }

  async #fetch(task: T, scopes: readonly string[]): Promise<Outcome | 'interrupted'> {
    const { requester, settings, presence } = this.#pipeline
    const line = this.#line
    const exchange = await requester.request(this.#errand, line, {
      url: task.url,
      maxSize: settings.crawl.maxSize,
      keepsBody: (header) => this.#workload.keepsBody(task, header),
      isStillWanted: () =>
        presence.vouchesFor(line) &&
        !this.#workload.isWithdrawn?.(task) &&
        !presence.exclusions.covering(task.url) &&
        scopes.every((scope) => this.#rules.covers(scope)),
    })
    if (exchange.kind === 'interrupted') return 'interrupted'
    line.rules.markUsed(scopes)
    switch (exchange.kind) {
      case 'answer':
        line.noteInOrder()
        return { kind: 'answered', answer: exchange }
      case 'failed':
        if (!exchange.reached) line.noteUnreachable(exchange.reason, this.#errand.observes)
        else if (exchange.reason === 'timeout') line.noteTimeout()
        return { kind: 'failed', reason: exchange.reason }
      case 'private-address':
        return skipped(exchange.kind)
      case 'slowed':
        return exchange
    }
  }
}
