import {
  findVisitedCapsules,
  removeOldEvents,
  saveBrokenLinkEvents,
  saveLinksComparedAt,
} from '../db/listing/events.ts'
import type { Database } from '../db/queryable.ts'

/** On the embedded database everyone waits for a transaction. */
const CAPSULES_PER_TRANSACTION = 100

/** Tells each capsule's feed of the links that have broken. What a stopped round leaves, the next one tells. */
export async function updateFeeds(db: Database, roundStartedAt: string, signal: AbortSignal): Promise<void> {
  const { ids, now } = await findVisitedCapsules(db, roundStartedAt)
  while (ids.length > 0) {
    if (signal.aborted) return
    const some = ids.splice(0, CAPSULES_PER_TRANSACTION)
    await db.transaction((tx) => saveBrokenLinkEvents(tx, some))
  }
  await saveLinksComparedAt(db, now)
  await removeOldEvents(db)
}
