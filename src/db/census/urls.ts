// Makes URLs known, and changes what is to be done with them. The caller has locked their capsules.

import type { Robots } from '../../gemini/robots/parse.ts'
import type { SkipReason } from '../../reasons.ts'
import { type Queryable, queryOne } from '../queryable.ts'
import { withRows } from '../with-rows.ts'
import { URL_KEY, type UrlKey } from './results.ts'

/** A range of the primary key. Canonical paths are ASCII below DEL. */
export const underPrefix = (path: string, prefix: string) => `${path} >= ${prefix} AND ${path} < ${prefix} || chr(127)`

interface FoundUrl extends UrlKey {
  readonly hops: number
}

/** By their place in `found`: those with no row, and those now reached by fewer redirects than `knownHops`. */
export function findNewOrNearer(tx: Queryable, found: readonly FoundUrl[]) {
  return tx.query<{ index: number; knownHops: number | null }>(
    `SELECT (place - 1)::int AS index, known.hops AS "knownHops"
     FROM unnest($1::int[], $2::text[], $3::int[]) WITH ORDINALITY f (id, path, hops, place)
     LEFT JOIN urls known ON known.capsule_id = f.id AND known.path = f.path
     WHERE known.hops IS NULL OR known.hops > f.hops
     ORDER BY place`,
    [found.map(({ capsuleId }) => capsuleId), found.map(({ path }) => path), found.map(({ hops }) => hops)],
  )
}

export interface CapsuleRoom {
  readonly id: number
  readonly urlCount: number
  /** Its robots.txt files among the scopes asked for. */
  readonly rules: Record<string, Robots> | null
}

export function findCapsuleRooms(tx: Queryable, ids: readonly number[], scopes: readonly string[]) {
  return tx.query<CapsuleRoom>(
    `SELECT id, url_count AS "urlCount",
       (SELECT json_object_agg(scope, rules) FROM robots WHERE capsule_id = c.id AND scope = ANY($2)) AS rules
     FROM capsules c WHERE id = ANY($1)`,
    [ids, scopes],
  )
}

export async function countUrlsBelow(db: Queryable, capsuleId: number, prefix: string): Promise<number> {
  const row = await queryOne<{ count: number }>(
    db,
    `SELECT count(*) FROM urls WHERE capsule_id = $1 AND ${underPrefix('path', '$2')}`,
    [capsuleId, prefix],
  )
  return row.count
}

export const insertUrls = withRows(
  { ...URL_KEY, hops: 'int', referrerCapsuleId: 'int?', referrerPath: 'text?', hidden: 'boolean', skip: 'text?' },
  `WITH added AS (
     INSERT INTO urls (capsule_id, path, hops, referrer_capsule_id, referrer_path, hidden, reason, outcome, due_at)
     SELECT *, CASE WHEN skip IS NULL THEN 'pending' ELSE 'skipped' END, CASE WHEN skip IS NULL THEN timestamptz 'epoch' END
     FROM given
     RETURNING capsule_id, due_at, path = '/' AND reason = 'excluded' AS excluded
   )
   UPDATE capsules c SET url_count = url_count + a.count, due_at = least(c.due_at, a.due_at),
     first_seen_at = coalesce(first_seen_at, now()), excluded = c.excluded OR coalesce(a.excluded, false)
   FROM (SELECT capsule_id, count(*), min(due_at) AS due_at, bool_or(excluded) AS excluded FROM added GROUP BY 1) a
   WHERE c.id = a.capsule_id`,
)

export const lowerHops = withRows(
  { ...URL_KEY, hops: 'int' },
  'UPDATE urls u SET hops = g.hops FROM given g WHERE u.capsule_id = g."capsuleId" AND u.path = g.path',
)

interface JudgedUrl {
  readonly path: string
  readonly hops: number
  readonly skip: SkipReason | null
  readonly hidden: boolean
}

export function listJudgedUrls(tx: Queryable, capsuleId: number, prefix: string) {
  return tx.query<JudgedUrl>(
    `SELECT path, hops, hidden, CASE WHEN outcome = 'skipped' THEN reason END AS skip
     FROM urls WHERE capsule_id = $1 AND ${underPrefix('path', '$2')}`,
    [capsuleId, prefix],
  )
}

export async function unskipUrls(tx: Queryable, capsuleId: number, paths: readonly string[]): Promise<void> {
  if (paths.length === 0) return
  await tx.query(
    `UPDATE urls SET outcome = 'pending', reason = NULL, due_at = 'epoch' WHERE capsule_id = $1 AND path = ANY($2)`,
    [capsuleId, paths],
  )
}

export async function toggleHidden(tx: Queryable, capsuleId: number, paths: readonly string[]): Promise<void> {
  if (paths.length === 0) return
  await tx.query('UPDATE urls SET hidden = NOT hidden WHERE capsule_id = $1 AND path = ANY($2)', [capsuleId, paths])
}

export async function makeUrgent(tx: Queryable, { capsuleId, path }: UrlKey): Promise<void> {
  await tx.query(`UPDATE urls SET due_at = '-infinity' WHERE capsule_id = $1 AND path = $2`, [capsuleId, path])
}

/** The first path below a prefix whose turn would have robots.txt read. */
export async function findSubstitute(db: Queryable, capsuleId: number, prefix: string): Promise<string | null> {
  const [row] = await db.query<{ path: string }>(
    `SELECT path FROM urls WHERE capsule_id = $1 AND ${underPrefix('path', '$2')} AND (outcome <> 'skipped' OR reason = 'robots')
     ORDER BY path LIMIT 1`,
    [capsuleId, prefix],
  )
  return row?.path ?? null
}
