import { startCrawler } from '../census/rejudge.ts'
import { ensureCapsules } from '../crawl/scope/capsules.ts'
import type { Task, Workload } from '../crawl/workload.ts'
import { givenCapsules } from '../db/crawl/leases.ts'
import { pauseOf } from '../db/jobs/queues.ts'
import type { AnalysisStatus } from '../db/jobs/urls.ts'
import { OperatorError } from '../errors.ts'
import type { GeminiUrl } from '../gemini/url.ts'
import { MAX_ROUND_WAIT_SECONDS } from '../limits.ts'
import { EMPTY_REPORT, type Program } from './analysis/protocol.ts'
import { AnalysisThread, checkApp } from './analysis/thread.ts'
import type { JsonValue } from './app-types.ts'
import type { JobDefinition } from './definition.ts'
import { programOf } from './drafts.ts'
import { type FinalOutcome, needsBody, pageOf, statusBehind, taskFor, visitOf } from './runs/visit.ts'
import type { JobContext } from './service.ts'

export interface Trial {
  readonly url: string
  readonly crawlStatus: string
  readonly analysisStatus: AnalysisStatus
  readonly redirectTo: string | null
  readonly error: string | null
  /** Those that the job would follow. */
  readonly links: readonly string[]
  /** The page's line of results.jsonl. */
  readonly output: JsonValue
  readonly console: string
}

/** Shows what a job would make of one page, and keeps nothing of it. */
export async function tryPage(definition: JobDefinition, url: GeminiUrl, context: JobContext): Promise<Trial> {
  const program = await programOf(context.db, null, definition)
  await checkApp({ ...program, compileOnly: true })
  const outcome = await fetchPolitely(program, url, context)
  const page = typeof outcome === 'string' ? null : pageOf(url, outcome)

  const thread = new AnalysisThread()
  const report = page ? await thread.analyse(program, page) : EMPTY_REPORT
  thread.stop()
  const { crawlStatus, redirectTo } =
    typeof outcome === 'string' ? { crawlStatus: outcome, redirectTo: null } : visitOf(url, outcome, report)
  return {
    url: url.href,
    crawlStatus,
    analysisStatus: report.status,
    redirectTo,
    error: report.error,
    links: report.links.map(({ href }) => href),
    output: JSON.parse(report.line ?? 'null'),
    console: report.console,
  }
}

/** Gives a crawl status in place of an outcome if the capsule is paused or unreachable. */
async function fetchPolitely(
  program: Program,
  url: GeminiUrl,
  { db, settings, log, signal }: JobContext,
): Promise<FinalOutcome | string> {
  const capsuleId = (await ensureCapsules(db, [url])).get(url.capsule)
  if (capsuleId === undefined) throw new OperatorError(`${url.capsule}: its domain has reached the cap on capsules`)

  const outcomes: (FinalOutcome | 'postponed')[] = []
  const workload: Workload<Task, null> = {
    purpose: 'job try',
    recordsContact: false,
    candidates: () => (outcomes.length === 0 ? givenCapsules([capsuleId]) : null),
    load: async () => new Map([[capsuleId, outcomes.length === 0 ? [taskFor(program.spec, url, 0)] : []]]),
    keepsBody: (_task, header) => needsBody(program, header),
    toResult(_task, outcome) {
      outcomes.push(outcome.kind === 'slowed' ? 'postponed' : outcome)
      return null
    },
    store: async () => {},
  }

  const crawler = await startCrawler({ db, settings, log, command: 'job try' })
  const end = await crawler
    .run(workload, { signal, maxWaitSeconds: MAX_ROUND_WAIT_SECONDS })
    .finally(() => crawler.stop())
  if (outcomes[0]) return outcomes[0]
  if (end === 'done') return statusBehind(await pauseOf(db, capsuleId))
  throw new OperatorError(end === 'offline' ? "this machine's network or resolver is down" : 'interrupted')
}
