import { findStalled } from '../../db/jobs/queues.ts'
import { lockOpenRuns } from '../../db/jobs/runs.ts'
import { closePending } from '../../db/jobs/urls.ts'
import type { Database } from '../../db/queryable.ts'
import { MAX_REFUSALS, MAX_WAIT_SECONDS } from '../limits.ts'
import { RunCounters } from './counters.ts'
import { statusBehind } from './visit.ts'

/** Gives up the URLs of capsules that are unreachable or paused for long, whether a job or the census found that out. */
export async function giveUpStalled(db: Database, runIds: readonly number[]): Promise<void> {
  const stalled = await findStalled(db, runIds, { seconds: MAX_WAIT_SECONDS, refusals: MAX_REFUSALS })
  if (stalled.length === 0) return
  await db.transaction(async (tx) => {
    for (const run of await lockOpenRuns(tx, [...new Set(stalled.map(({ runId }) => runId))])) {
      const ledger = new RunCounters(run)
      for (const { capsuleId, pauseReason } of stalled.filter(({ runId }) => runId === run.id)) {
        const status = statusBehind(pauseReason)
        ledger.closed(capsuleId, status, 'not-processed', await closePending(tx, run.id, capsuleId, status))
      }
      await ledger.save(tx)
    }
  })
}
