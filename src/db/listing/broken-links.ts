// Links from working pages to dead URLs, on the same capsule or on another.

import { underPrefix } from '../census/urls.ts'
import { type Queryable, queryOne, type Slice } from '../queryable.ts'
import { withRows } from '../with-rows.ts'
import type { UrlState } from './capsule.ts'
import { linkEnd, type Part, sliceValues } from './urls.ts'

export const MAX_PAGES_PER_BROKEN_URL = 20

/**
 * `targets` are the failing paths that a page links to on its own capsule. Either end may have lost its row to a cap
 * meanwhile.
 */
export const saveOwnLinks = withRows(
  { capsuleId: 'int', path: 'text', targets: 'text[]' },
  `WITH mended AS (
     DELETE FROM own_links USING given g
     WHERE capsule_id = g."capsuleId" AND from_path = g.path AND to_path <> ALL (g.targets)
   )
   INSERT INTO own_links
   SELECT g."capsuleId", g.path, target FROM given g, unnest(g.targets) target
   WHERE (SELECT true FROM urls WHERE capsule_id = g."capsuleId" AND path = target)
     AND (SELECT true FROM urls WHERE capsule_id = g."capsuleId" AND path = g.path)
   ON CONFLICT DO NOTHING`,
)

/** The link by which a URL was found needs no row: it stands until that page is fetched again. */
const FIRST_LINKS = `
  SELECT capsule_id, referrer_path, capsule_id, path FROM urls u
  WHERE (outcome = 'failed' OR status BETWEEN 50 AND 59) AND referrer_capsule_id = capsule_id
    AND first_seen_at = (SELECT answered_at FROM urls WHERE capsule_id = u.capsule_id AND path = u.referrer_path)`

/**
 * Those whose target may be shown. A link from a hidden page counts only within its capsule, and has no `from_url`.
 * A capsule that is unreachable has broken none of its own links by that.
 */
export const BROKEN_LINKS = `(
  SELECT l.*, is_own, target.url AS to_url, target.outcome, target.reason, target.status,
    CASE WHEN NOT page.hidden THEN page.url END AS from_url
  FROM (
    SELECT from_capsule_id, from_path, to_capsule_id, to_path FROM links
    UNION ALL SELECT capsule_id, from_path, capsule_id, to_path FROM own_links
    UNION ALL ${FIRST_LINKS}
  ) l,
    LATERAL (SELECT from_capsule_id = to_capsule_id AS is_own) ends,
    ${linkEnd('to', 'dead AND nameable AND NOT hidden AND (NOT is_own OR unreachable_since IS NULL OR status / 10 = 5)')} target,
    ${linkEnd('from', 'target.dead AND working AND (is_own OR NOT hidden)')} page
) broken`

const OF_PART = `${BROKEN_LINKS} WHERE from_capsule_id = $1 AND ${underPrefix('from_path', '$2')}`

interface BrokenUrl extends UrlState {
  readonly url: string
  readonly path: string
  readonly isOwn: boolean
  /** Pages that link to it and may be shown, and how many more there are. */
  readonly referrers: string[]
  readonly moreReferrers: number
}

/** The capsule's own come first. */
export function listBrokenUrls(db: Queryable, part: Part, slice: Slice): Promise<BrokenUrl[]> {
  return db.query(
    `SELECT to_url AS url, to_path AS path, is_own AS "isOwn", outcome, reason, status,
       (array_remove(array_agg(DISTINCT from_url), NULL))[:${MAX_PAGES_PER_BROKEN_URL}] AS referrers,
       greatest(count(DISTINCT from_url) - ${MAX_PAGES_PER_BROKEN_URL}, 0) AS "moreReferrers"
     FROM ${OF_PART} GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY is_own DESC, to_url LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}

export async function countBrokenUrls(db: Queryable, { capsuleId, prefix }: Part): Promise<number> {
  const sql = `SELECT count(DISTINCT to_url) FROM ${OF_PART}`
  return (await queryOne<{ count: number }>(db, sql, [capsuleId, prefix])).count
}

/** Those to other capsules, page by page, each with the state of its target. */
export function listDeadLinks(db: Queryable, part: Part, slice: Slice) {
  return db.query<UrlState & { from: string; to: string }>(
    `SELECT from_url AS "from", to_url AS "to", outcome, reason, status
     FROM ${OF_PART} AND NOT is_own ORDER BY from_path, to_url LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}
