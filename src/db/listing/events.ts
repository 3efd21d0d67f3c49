// What happened to a capsule, for its owner's feed.

import type { PauseReason } from '../../reasons.ts'
import { type Queryable, queryOne } from '../queryable.ts'
import type { CapsuleSize } from '../statistics/steps.ts'
import { withRows } from '../with-rows.ts'
import { BROKEN_LINKS } from './broken-links.ts'
import { EXPIRY_NEARS_AT } from './capsule.ts'

/** Some servers make a new certificate for every connection, or take turns between two. */
const MAX_CERTIFICATE_EVENTS_PER_DAY = 2
const MAX_FEED_ENTRIES = 100

/** Compares what a turn has learnt with what is on record, so call it before that is updated. */
export const saveContactEvents = withRows(
  { id: 'int', reachable: 'boolean?', pauseReason: 'text?', address: 'text?', fingerprint: 'text?' },
  `WITH contact AS (
     SELECT *, coalesce((
       SELECT kind = 'unreachable' FROM capsule_events WHERE capsule_id = g.id AND kind IN ('unreachable', 'back')
       ORDER BY happened_at DESC LIMIT 1), false) AS was_unreachable
     FROM given g
   )
   INSERT INTO capsule_events (capsule_id, kind, reason, key_changed)
   SELECT id, 'unreachable', "pauseReason", NULL::boolean FROM contact WHERE NOT reachable AND NOT was_unreachable
   UNION ALL
   SELECT id, 'back', NULL, NULL FROM contact WHERE was_unreachable AND address IS NOT NULL AND reachable IS NOT false
   UNION ALL
   SELECT id, 'certificate', NULL,
     (SELECT key_fingerprint FROM certificates WHERE capsule_id = c.id AND fingerprint = c.fingerprint) <>
     (SELECT key_fingerprint FROM certificates WHERE capsule_id = c.id AND fingerprint = g.fingerprint)
   FROM given g JOIN capsules c USING (id)
   WHERE g.fingerprint <> c.fingerprint AND ${MAX_CERTIFICATE_EVENTS_PER_DAY} > (
     SELECT count(*) FROM capsule_events
     WHERE capsule_id = c.id AND kind = 'certificate' AND happened_at >= date_trunc('day', now(), 'UTC'))
   ON CONFLICT DO NOTHING`,
)

/** Those that have answered or become unreachable since their links were last compared, or since `roundStartedAt`. */
export function findVisitedCapsules(db: Queryable, roundStartedAt: string) {
  return queryOne<{ capsules: CapsuleSize[]; now: Date }>(
    db,
    `SELECT now(), ARRAY(
       SELECT json_build_object('id', id, 'urls', url_count) FROM capsules, census
       WHERE greatest(last_answer_at, unreachable_since) >= least(coalesce(links_compared_at, '-infinity'), $1)) AS capsules`,
    [roundStartedAt],
  )
}

/** A link breaks by a change at either end, so this compares those from and to the capsules with what was reported. */
export async function saveBrokenLinkEvents(tx: Queryable, capsuleIds: readonly number[]): Promise<void> {
  await tx.query(
    `WITH dead AS (
       SELECT from_capsule_id, to_capsule_id, to_path FROM ${BROKEN_LINKS}
       WHERE from_capsule_id = ANY($1) OR to_capsule_id = ANY($1)
     ), reported AS (
       SELECT * FROM reported_urls WHERE capsule_id = ANY($1) OR to_capsule_id = ANY($1)
     ), mended AS (
       DELETE FROM reported_urls WHERE (capsule_id, to_capsule_id, to_path) IN (TABLE reported EXCEPT TABLE dead)
     ), added AS (
       INSERT INTO reported_urls TABLE dead EXCEPT TABLE reported ON CONFLICT DO NOTHING RETURNING capsule_id
     )
     INSERT INTO capsule_events (capsule_id, kind, urls)
     SELECT capsule_id, 'broken', count(*) FROM added GROUP BY 1
     ON CONFLICT (capsule_id, happened_at, kind) DO UPDATE SET urls = capsule_events.urls + excluded.urls`,
    [capsuleIds],
  )
}

export async function saveLinksComparedAt(db: Queryable, time: Date): Promise<void> {
  await db.query('UPDATE census SET links_compared_at = $1', [time])
}

/** That a capsule became unreachable is kept for as long as it is true. */
export async function removeOldEvents(db: Queryable): Promise<void> {
  await db.query(
    `DELETE FROM capsule_events e WHERE happened_at < now() - interval '1 year' AND (kind <> 'unreachable' OR EXISTS (
       SELECT FROM capsule_events WHERE capsule_id = e.capsule_id AND kind = 'back' AND happened_at > e.happened_at))`,
  )
}

export interface CapsuleEvent {
  readonly at: Date
  readonly kind: 'unreachable' | 'back' | 'certificate' | 'expiry' | 'broken'
  readonly reason: PauseReason | null
  readonly keyChanged: boolean | null
  readonly urls: number | null
  readonly expiresAt: Date | null
}

/** Newest first. A day's broken links are one entry. A certificate that was replaced in good time has none. */
export function listEvents(db: Queryable, capsuleId: number): Promise<CapsuleEvent[]> {
  return db.query(
    `SELECT min(happened_at) AS at, kind, reason, key_changed AS "keyChanged", sum(urls) AS urls,
       NULL::timestamptz AS "expiresAt"
     FROM capsule_events WHERE capsule_id = $1
     GROUP BY kind, reason, key_changed,
       CASE kind WHEN 'broken' THEN date_trunc('day', happened_at, 'UTC') ELSE happened_at END
     UNION ALL
     SELECT min(greatest(${EXPIRY_NEARS_AT}, t.first_seen_at)), 'expiry', NULL, NULL, NULL, min(not_after)
     FROM certificates t JOIN capsules c ON c.id = t.capsule_id
     WHERE c.id = $1 AND ${EXPIRY_NEARS_AT} <=
       CASE WHEN t.fingerprint = c.fingerprint AND unreachable_since IS NULL THEN now() ELSE last_seen_at END
     GROUP BY date_trunc('day', not_after, 'UTC')
     ORDER BY at DESC, kind DESC LIMIT ${MAX_FEED_ENTRIES}`,
    [capsuleId],
  )
}
