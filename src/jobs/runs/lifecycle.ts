import { nextRun } from '../../config/schedule.ts'
import { type JobRow, lockJob, scheduleJob } from '../../db/jobs/jobs.ts'
import { insertRun, lockOpenRunOf, type RunRow } from '../../db/jobs/runs.ts'
import { plantSeeds } from '../../db/jobs/seeds.ts'
import type { Database, Queryable } from '../../db/queryable.ts'
import { objectionTo } from '../quotas.ts'
import { ROW_BYTES, RunCounters } from './counters.ts'

/** Starts a run of a locked job, unless one is still open, and sets the time of the next. */
export async function startRun(tx: Queryable, job: JobRow): Promise<void> {
  const { schedule, maxPages, allCapsules } = job.spec
  // The time is kept in the database, not in a timer, so that processes share it and a restart misses no run.
  if (schedule !== null) await scheduleJob(tx, job.id, await nextRun(schedule))
  if (await lockOpenRunOf(tx, job.id)) return

  const started = await insertRun(tx, job.id, maxPages)
  const objection = await objectionTo(tx, job)
  // An empty run tells the user why there are no results this time.
  if (objection) return cancelRun(tx, started, objection)

  await plantSeeds(tx, started, allCapsules, ROW_BYTES)
  // A run that has no URL ends here.
  const run = await lockOpenRunOf(tx, job.id)
  if (run) await new RunCounters(run).save(tx)
}

/** Starts a run if it is still due once the job is locked: another process may have been quicker. */
export function startScheduledRun(db: Database, jobId: string): Promise<void> {
  return db.transaction(async (tx) => {
    const job = await lockJob(tx, jobId)
    if (job?.due) await startRun(tx, job)
  })
}

/** Ends a job's open run and its schedule. */
export function cancelJob(db: Database, jobId: string): Promise<void> {
  return db.transaction(async (tx) => {
    await scheduleJob(tx, jobId, null)
    const run = await lockOpenRunOf(tx, jobId)
    if (run) await cancelRun(tx, run, null)
  })
}

function cancelRun(tx: Queryable, run: RunRow, note: string | null): Promise<void> {
  const ledger = new RunCounters(run)
  ledger.cancel(note)
  return ledger.save(tx)
}
