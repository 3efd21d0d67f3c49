import type { Settings } from '../config/settings.ts'
import * as stored from '../db/census/housekeeping.ts'
import { lockCapsules, noteChange, refreshDueTimes } from '../db/crawl/capsules.ts'
import type { Database, Queryable } from '../db/queryable.ts'
import { DEAD_DAYS, MAX_CERTIFICATES_PER_CAPSULE } from '../limits.ts'
import { DAY_SECONDS } from '../time.ts'
import { rejudge } from './rejudge.ts'

/** Changes one capsule in a transaction of its own, so that nobody waits for a long sweep. */
export function changeCapsule<Result>(
  db: Database,
  id: number,
  change: (tx: Queryable) => Promise<Result>,
): Promise<Result> {
  return db.transaction(async (tx) => {
    await lockCapsules(tx, [id])
    const result = await change(tx)
    await noteChange(tx)
    return result
  })
}

/** Returns how many URLs were removed. */
export async function removeLongDeadUrls(db: Database, signal: AbortSignal): Promise<number> {
  let removed = 0
  for (const id of await stored.findCapsulesWithDead(db, DEAD_DAYS)) {
    if (signal.aborted) return removed
    removed += await changeCapsule(db, id, (tx) => stored.removeDeadUrls(tx, id, DEAD_DAYS))
  }
  await stored.removeStaleRecords(db, DEAD_DAYS)
  await stored.removeSurplusCertificates(db, MAX_CERTIFICATES_PER_CAPSULE)
  return removed
}

/**
 * Where robots.txt bars everything, no page falls due that would have the file read again, and a crawler without the
 * service has no scheduled refresh. So a barred URL falls due, and is judged on new rules when its turn comes.
 */
export async function revisitBans(db: Database, { crawl, robots }: Settings, signal: AbortSignal): Promise<void> {
  for (const url of await stored.findLongBarredUrls(db, Math.max(crawl.old * DAY_SECONDS, robots.maxAge))) {
    if (signal.aborted) return
    await changeCapsule(db, url.capsuleId, async (tx) => {
      await stored.retryBarredUrl(tx, url)
      await refreshDueTimes(tx, [url.capsuleId])
    })
  }
}

/** Lets a change of `follow-queries` or `allow-private` take effect on known URLs. */
export async function followSkipSettings(db: Database, settings: Settings, signal: AbortSignal): Promise<void> {
  const { followQueries, allowPrivate } = settings.crawl
  const inForce = JSON.stringify({ followQueries, allowPrivate })
  if ((await stored.findSkipSettings(db)) === inForce) return
  for (const capsule of await stored.findCapsulesUnderSkipSettings(db)) {
    if (signal.aborted) return
    await changeCapsule(db, capsule.id, async (tx) => {
      await stored.retryPrivateUrls(tx, capsule.id)
      await rejudge(tx, settings, [{ ...capsule, prefix: '/' }])
      await refreshDueTimes(tx, [capsule.id])
    })
  }
  await stored.saveSkipSettings(db, inForce)
}
