import type { Crawler } from '../../crawl/crawler.ts'
import type { Agenda } from '../../db/jobs/jobs.ts'
import type { Database } from '../../db/queryable.ts'
import { DatabaseLost } from '../../errors.ts'
import { pause } from '../../wait.ts'
import { MAX_WAIT_SECONDS } from '../limits.ts'
import { giveUpStalled } from './stalled.ts'
import { JobWorkload } from './workload.ts'

interface Shift {
  readonly crawler: Crawler
  readonly db: Database
  readonly signal: AbortSignal
  /** Different purposes take turns on a capsule. */
  readonly purpose: string
  readonly pollMs: number
  /** The runs to work on now, or null to stop. Asked again and again, since other processes start and end runs. */
  poll(): Promise<Agenda['open'] | null>
}

/** Crawls for open runs until the signal aborts or `poll` says so. It outlasts a lost database. */
export async function workOnRuns({ crawler, db, signal, purpose, pollMs, poll }: Shift): Promise<void> {
  const workload = new JobWorkload(db, purpose)
  const end = new AbortController()
  const stopping = AbortSignal.any([signal, end.signal])
  let crawling: Promise<void> | null = null
  const faults: unknown[] = []

  function fail(error: unknown): void {
    if (error instanceof DatabaseLost) return
    faults.push(error)
    end.abort()
  }

  async function step(): Promise<void> {
    const open = await poll()
    if (open === null) return end.abort()
    await workload.follow(open)
    if (open.length === 0) return
    await giveUpStalled(
      db,
      open.map(({ id }) => id),
    )
    if (crawling !== null) return crawler.wake()
    crawling = crawler
      .run(workload, { signal: stopping, patience: MAX_WAIT_SECONDS })
      .then(() => {}, fail)
      .finally(() => {
        crawling = null
      })
  }

  while (!stopping.aborted) {
    await step().catch(fail)
    await pause(pollMs, stopping)
  }
  // Ends the analysis first, since a turn would wait for an app that loops.
  await workload.follow([])
  await crawling
  if (faults.length > 0) throw faults[0]
}
