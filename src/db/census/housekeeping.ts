// Removes what has been dead for long. Only a recent try proves death: time alone, or a clock that jumped, does not.

import { SET_DUE_TIMES } from '../crawl/capsules.ts'
import { type Queryable, queryOne } from '../queryable.ts'
import type { UrlKey } from './results.ts'
import { underPrefix } from './urls.ts'

const LONG_AGO = 'now() - make_interval(days => $1)'
const RECENTLY = "now() - interval '31 days'"
const DEAD_URL = `dead_since < ${LONG_AGO} AND fetched_at > ${RECENTLY}`
// A failed try leaves the capsule in back-off, which puts ready_at after that try.
const DEAD_CAPSULE = `url_count > 0 AND unreachable_since < ${LONG_AGO} AND ready_at > now()`

export async function findCapsulesWithDead(db: Queryable, deadDays: number): Promise<number[]> {
  const rows = await db.query<{ id: number }>(
    `SELECT capsule_id AS id FROM urls WHERE ${DEAD_URL} UNION SELECT id FROM capsules WHERE ${DEAD_CAPSULE}`,
    [deadDays],
  )
  return rows.map(({ id }) => id)
}

/** The caller has locked the capsule. */
export async function removeDeadUrls(tx: Queryable, capsuleId: number, deadDays: number): Promise<number> {
  const { count } = await queryOne<{ count: number }>(
    tx,
    `WITH removed AS (
       DELETE FROM urls WHERE capsule_id = $2
         AND (${DEAD_URL} OR EXISTS (SELECT FROM capsules WHERE id = $2 AND ${DEAD_CAPSULE}))
       RETURNING path
     ), unlinked AS (
       DELETE FROM links USING removed WHERE from_capsule_id = $2 AND from_path = path
     )
     SELECT count(*) FROM removed`,
    [deadDays, capsuleId],
  )
  await tx.query(
    `UPDATE capsules c SET url_count = url_count - $2, ${SET_DUE_TIMES},
       unreachable_since = CASE WHEN url_count > $2 THEN unreachable_since END
     WHERE id = $1`,
    [capsuleId, count],
  )
  return count
}

export async function removeStaleRecords(db: Queryable, deadDays: number): Promise<void> {
  await db.query(
    `WITH rounds_gone AS (DELETE FROM rounds WHERE started_at < ${LONG_AGO}),
       processes_gone AS (DELETE FROM processes WHERE beat_at < now() - interval '1 day'),
       slots_gone AS (DELETE FROM rate_slots WHERE key IN (
         SELECT key FROM rate_slots WHERE free_at < extract(epoch FROM now() - interval '1 day') * 1000 FOR UPDATE SKIP LOCKED))
     DELETE FROM robots r WHERE scope <> '/' AND read_at < ${LONG_AGO}
       AND NOT EXISTS (SELECT FROM urls WHERE capsule_id = r.capsule_id AND ${underPrefix('path', 'scope')})`,
    [deadDays],
  )
}

/** Some servers make a new certificate for every connection. */
export async function removeSurplusCertificates(db: Queryable, keptPerCapsule: number): Promise<void> {
  await db.query(
    `DELETE FROM certificates WHERE (capsule_id, fingerprint) IN (
       SELECT capsule_id, fingerprint
       FROM (SELECT capsule_id AS id FROM certificates GROUP BY 1 HAVING count(*) > $1) crowded, LATERAL (
         SELECT capsule_id, fingerprint FROM certificates WHERE capsule_id = crowded.id
         ORDER BY last_seen_at DESC OFFSET $1) surplus)`,
    [keptPerCapsule],
  )
}

/** One barred URL under each robots.txt that is older than so many seconds, unless that URL is due already. */
export function findLongBarredUrls(db: Queryable, seconds: number) {
  return db.query<UrlKey>(
    `SELECT DISTINCT capsule_id AS "capsuleId", path FROM robots r, LATERAL (
       SELECT path, due_at FROM urls
       WHERE capsule_id = r.capsule_id AND ${underPrefix('path', 'scope')}
         AND reason = 'robots' AND strpos(path, '?') = 0
       ORDER BY path LIMIT 1) barred
     WHERE read_at < now() - make_interval(secs => $1) AND rules -> 'groups' <> '[]' AND due_at IS NULL`,
    [seconds],
  )
}

/** The caller has locked the capsule. */
export async function retryBarredUrl(tx: Queryable, { capsuleId, path }: UrlKey): Promise<void> {
  await tx.query(`UPDATE urls SET due_at = now() WHERE capsule_id = $1 AND path = $2 AND reason = 'robots'`, [
    capsuleId,
    path,
  ])
}

export async function findSkipSettings(db: Queryable): Promise<string | null> {
  return (await queryOne<{ value: string | null }>(db, 'SELECT skip_settings AS value FROM census')).value
}

export async function saveSkipSettings(db: Queryable, value: string): Promise<void> {
  await db.query('UPDATE census SET skip_settings = $1', [value])
}

/** Capsules with a URL whose fate `follow-queries` or `allow-private` decides. */
export function findCapsulesUnderSkipSettings(db: Queryable) {
  return db.query<{ id: number; name: string }>(
    `SELECT id, name FROM capsules
     WHERE id IN (SELECT capsule_id FROM urls WHERE reason = 'private-address' OR strpos(path, '?') > 0)`,
  )
}

export async function retryPrivateUrls(tx: Queryable, capsuleId: number): Promise<void> {
  await tx.query(`UPDATE urls SET due_at = 'epoch' WHERE capsule_id = $1 AND reason = 'private-address'`, [capsuleId])
}
