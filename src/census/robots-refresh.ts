import { systemClock } from '../clock.ts'
import type { Crawler } from '../crawl/crawler.ts'
import { ensureCapsules } from '../crawl/scope/capsules.ts'
import { CAPSULE_SCOPE } from '../crawl/scope/verdict.ts'
import type { Batch, Outcome, RunEnding, Task, TurnQuota, Workload } from '../crawl/workload.ts'
import { saveUnreachable } from '../db/census/results.ts'
import { liftBackOff, lockCapsules } from '../db/crawl/capsules.ts'
import type { CandidateQuery } from '../db/crawl/leases.ts'
import {
  callOffReading,
  findOutdatedScopes,
  findRulesStates,
  outdateRules,
  refreshCandidates,
} from '../db/crawl/robots.ts'
import type { Queryable } from '../db/queryable.ts'
import { NO_ROBOTS } from '../gemini/robots/parse.ts'
import { type GeminiUrl, urlAt } from '../gemini/url.ts'
import { MAX_ROUND_WAIT_SECONDS, ROBOTS_REFRESH_SECONDS } from '../limits.ts'
import { wordRules } from './explanations.ts'

interface RulesTask extends Task {
  readonly capsuleId: number
}

/** Reads robots.txt files and no page. Its results are the lodgers whose file may no longer be asked for. */
class Refresh implements Workload<RulesTask, RulesTask | null> {
  readonly purpose = 'robots'
  readonly recordsContact = true
  readonly #capsuleIds: readonly number[] | null
  readonly #unreadToo: boolean
  readonly #excluded: number[] = []

  constructor(capsuleIds: readonly number[] | null, unreadToo: boolean) {
    this.#capsuleIds = capsuleIds
    this.#unreadToo = unreadToo
  }

  candidates(): CandidateQuery {
    return refreshCandidates(this.#capsuleIds, this.#unreadToo, this.#excluded)
  }

  async load(db: Queryable, quotas: readonly TurnQuota[]): Promise<Map<number, RulesTask[]>> {
    const outdated = await findOutdatedScopes(
      db,
      quotas.map(({ capsuleId }) => capsuleId),
    )
    const tasksOf = ({ capsuleId, capsule }: TurnQuota): RulesTask[] => {
      const scopes = outdated.filter((row) => row.capsuleId === capsuleId).map(({ scope }) => scope)
      return [...new Set([CAPSULE_SCOPE, ...scopes])].map((scope) => ({
        capsuleId,
        url: urlAt(capsule, scope),
        agents: [],
        followQueries: false,
        hops: 0,
        robotsOnly: true,
      }))
    }
    return new Map(quotas.map((quota) => [quota.capsuleId, tasksOf(quota)]))
  }

  keepsBody(): boolean {
    return false
  }

  toResult(task: RulesTask, outcome: Outcome): RulesTask | null {
    if (outcome.kind !== 'skipped') return null
    if (outcome.reason === 'excluded' && task.url.path === CAPSULE_SCOPE) this.#excluded.push(task.capsuleId)
    return task.url.path === CAPSULE_SCOPE ? null : task
  }

  async store(tx: Queryable, { results, unreachable }: Batch<RulesTask | null>): Promise<void> {
    for (const task of results) if (task) await callOffReading(tx, task.capsuleId, task.url.path)
    await saveUnreachable(tx, unreachable)
  }
}

/** The scheduled refresh: rules of working capsules that are over a day old. */
export async function refreshOldRules(crawler: Crawler, signal: AbortSignal): Promise<RunEnding> {
  await outdateRules(crawler.db, { capsuleIds: null, olderThanSeconds: ROBOTS_REFRESH_SECONDS, noRules: NO_ROBOTS })
  return crawler.run(new Refresh(null, false), { signal, maxWaitSeconds: MAX_ROUND_WAIT_SECONDS })
}

/** Reads the rules of the given capsules now, or with null those of all that work or have not been read yet. */
export async function refreshRules(crawler: Crawler, urls: readonly GeminiUrl[] | null, signal: AbortSignal) {
  const { db } = crawler
  const startedAt = systemClock.now()
  const capsuleIds = urls && [...(await ensureCapsules(db, urls)).values()]
  if (capsuleIds) {
    await db.transaction(async (tx) => {
      await lockCapsules(tx, capsuleIds)
      await liftBackOff(tx, capsuleIds)
    })
  }
  await outdateRules(db, { capsuleIds, olderThanSeconds: 0, noRules: NO_ROBOTS })
  const ending = await crawler.run(new Refresh(capsuleIds, true), { signal, maxWaitSeconds: MAX_ROUND_WAIT_SECONDS })
  const states = await findRulesStates(db, capsuleIds, systemClock.now() - startedAt)
  return {
    ending,
    reports: states.map((state) => ({ name: state.name, wasRead: state.wasRead, summary: wordRules(state) })),
  }
}
