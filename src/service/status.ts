import { nextRun } from '../config/schedule.ts'
import type { Settings } from '../config/settings.ts'
import { countDueUrls } from '../db/census/frontier.ts'
import { FORMAT } from '../db/migrations.ts'
import type { Database } from '../db/queryable.ts'
import { findLastRound, listProcesses, listRunningRounds, readPauses, readTotals } from '../db/status.ts'
import { DAY_SECONDS } from '../time.ts'

/** Longer than any pause. */
const FOREVER_SECONDS = 36_500 * DAY_SECONDS

/** What `lupa status --json` prints, so keys may be added but never changed. */
export type Status = Awaited<ReturnType<typeof readStatus>>

export async function readStatus(db: Database, settings: Settings, maxPaused: number) {
  const { now, knownUrls, bytes } = await readTotals(db)
  const processes = await listProcesses(db)
  const serving = processes.some(({ command }) => command === 'serve')
  const cutoff = { startedAt: now.toISOString(), oldSeconds: settings.crawl.old * DAY_SECONDS }
  return {
    generatedAt: now,
    serving,
    processes,
    rate: processes.reduce((rate, process) => rate + process.rate, 0),
    rounds: await listRunningRounds(db),
    lastRound: await findLastRound(db),
    backlog: { due: await countDueUrls(db, cutoff, FOREVER_SECONDS), known: knownUrls },
    paused: await readPauses(db, maxPaused),
    nextRuns: {
      crawl: serving ? await nextRun(settings.crawl.schedule) : null,
      robots: serving ? await nextRun(settings.robots.schedule) : null,
    },
    database: { kind: db.kind, format: FORMAT, bytes },
  }
}
