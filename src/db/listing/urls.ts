import { REPEATED_PATH } from '../census/lookup.ts'
import { underPrefix } from '../census/urls.ts'
import type { Queryable, Slice } from '../queryable.ts'
import type { UrlState } from './capsule.ts'

/** A whole capsule, if the prefix is `/`, or one lodger's part of it. */
export interface Part {
  readonly capsuleId: number
  readonly prefix: string
}

/** URLs that are alike in all these respects. Hidden ones are counted, as everywhere. */
export interface UrlGroup extends UrlState {
  readonly working: boolean
  readonly hidden: boolean
  readonly mediaType: string | null
  readonly languages: string | null
  readonly count: number
  readonly bytes: number
  readonly largest: number
  readonly broken: number
  readonly misencoded: number
  readonly unclosed: number
  readonly lodged: number
}

interface ListedUrl extends UrlState {
  readonly path: string
  readonly mediaType: string | null
  readonly charset: string | null
  readonly size: number | null
}

interface BrokenUrl extends ListedUrl {
  /** A page that links to it and may be shown. */
  readonly referrer: string | null
}

interface Lodger {
  /** Such as `~name/`. */
  readonly folder: string
  readonly urls: number
}

const isBroken = (url: string) => `(${url}.outcome = 'failed' OR ${url}.status BETWEEN 40 AND 59)`

/** Gives one row with the `href` of the URL if it may be shown, else none. For lateral joins. */
export const shownUrl = (capsuleId: string, path: string) => `(
  SELECT 'gemini://' || shown_capsule.name || shown.path AS href, shown.outcome, shown.reason, shown.status,
    shown_capsule.pause_reason, shown_capsule.unreachable_since
  FROM urls shown JOIN known_capsules shown_capsule ON shown_capsule.id = shown.capsule_id
  WHERE shown.capsule_id = ${capsuleId} AND shown.path = ${path} AND NOT shown.hidden AND shown_capsule.nameable
  LIMIT 1)`

const IN_PART = `u.capsule_id = $1 AND ${underPrefix('u.path', '$2')}`
const LISTED_COLUMNS = 'u.path, u.outcome, u.reason, u.status, u.media_type AS "mediaType", u.charset, u.size'
const MISENCODED = 'u.working AND u.wrong_encoding'
const LODGER_FOLDER = `substring(u.path FROM '^/((?:~|users/)[^/?]+/)')`

const sliceValues = (part: Part, slice: Slice) => [part.capsuleId, part.prefix, slice.limit, slice.offset]

export function groupUrls(db: Queryable, part: Part): Promise<UrlGroup[]> {
  return db.query(
    `SELECT outcome, reason, status, coalesce(working, false) AS working, hidden, media_type AS "mediaType", languages,
       count(*), coalesce(sum(size), 0) AS bytes, coalesce(max(size), 0) AS largest,
       count(*) FILTER (WHERE ${isBroken('u')}) AS broken,
       count(*) FILTER (WHERE ${MISENCODED}) AS misencoded,
       count(*) FILTER (WHERE recent AND NOT close_notify) AS unclosed,
       count(*) FILTER (WHERE path LIKE '/~_%/%' OR path LIKE '/users/_%/%') AS lodged
     FROM known_urls u WHERE ${IN_PART}
     GROUP BY 1, 2, 3, 4, 5, 6, 7`,
    [part.capsuleId, part.prefix],
  )
}

const selectUrls = (condition: string, columns = LISTED_COLUMNS) =>
  `SELECT ${columns} FROM known_urls u WHERE ${IN_PART} AND NOT u.hidden AND ${condition}
   ORDER BY u.path LIMIT $3 OFFSET $4`

export function listUrls(db: Queryable, part: Part, slice: Slice): Promise<ListedUrl[]> {
  return db.query(selectUrls('true'), sliceValues(part, slice))
}

export function listMisencodedUrls(db: Queryable, part: Part, slice: Slice): Promise<ListedUrl[]> {
  return db.query(selectUrls(MISENCODED), sliceValues(part, slice))
}

export function listTrappedUrls(db: Queryable, part: Part, slice: Slice) {
  return db.query<{ path: string; isBehindRepeats: boolean; repeatedPath: string | null }>(
    `SELECT u.path, u.behind IS NOT NULL AS "isBehindRepeats", ${REPEATED_PATH} AS "repeatedPath"
     FROM urls u WHERE ${IN_PART} AND NOT u.hidden AND u.reason = 'trap' ORDER BY u.path LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}

/** The folders directly below the part's own that take most of the cap. */
export function listFullestFolders(db: Queryable, part: Part, slice: Slice) {
  return db.query<{ folder: string; urls: number }>(
    `SELECT $2 || coalesce(substring(substr(u.path, length($2) + 1) FROM '^[^/?]*/'), '') AS folder, count(*) AS urls
     FROM urls u WHERE ${IN_PART} AND NOT u.hidden AND u.outcome <> 'skipped'
     GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}

/** The referrer is the first one, or failing that any page on another capsule. */
export function listBrokenUrls(db: Queryable, part: Part, slice: Slice): Promise<BrokenUrl[]> {
  return db.query(
    `SELECT ${LISTED_COLUMNS}, coalesce(
       (SELECT href FROM ${shownUrl('u.referrer_capsule_id', 'u.referrer_path')} referrer),
       (SELECT href FROM links l CROSS JOIN LATERAL ${shownUrl('l.from_capsule_id', 'l.from_path')} referrer
        WHERE l.to_capsule_id = $1 AND l.to_path = u.path LIMIT 1)) AS referrer
     FROM (${selectUrls(isBroken('u'), 'u.*')}) u ORDER BY u.path`,
    sliceValues(part, slice),
  )
}

export function listLodgers(db: Queryable, part: Part, slice: Slice): Promise<Lodger[]> {
  return db.query(
    `SELECT ${LODGER_FOLDER} AS folder, count(*) AS urls
     FROM urls u WHERE ${IN_PART} AND NOT u.hidden AND ${LODGER_FOLDER} IS NOT NULL
     GROUP BY 1 ORDER BY 1 LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}

interface Backlink {
  readonly from: string
  readonly toPath: string
}

/** With the state of its target. */
interface DeadLink extends UrlState {
  readonly from: string
  readonly to: string
}

const BOTH_ENDS_SHOWN = `links l
  CROSS JOIN LATERAL ${shownUrl('l.to_capsule_id', 'l.to_path')} target
  CROSS JOIN LATERAL ${shownUrl('l.from_capsule_id', 'l.from_path')} source`

/** An unreachable capsule backs off as a whole, so its URLs are dead without a failure of their own. */
export function listDeadLinks(db: Queryable, part: Part, slice: Slice): Promise<DeadLink[]> {
  return db.query(
    `SELECT source.href AS "from", target.href AS "to", target.status,
       CASE WHEN target.unreachable_since IS NULL THEN target.outcome ELSE 'failed' END AS outcome,
       CASE WHEN target.unreachable_since IS NULL THEN target.reason ELSE target.pause_reason END AS reason
     FROM ${BOTH_ENDS_SHOWN}
     WHERE l.from_capsule_id = $1 AND ${underPrefix('l.from_path', '$2')}
       AND (${isBroken('target')} OR target.unreachable_since IS NOT NULL)
     ORDER BY l.from_path, l.to_capsule_id, l.to_path LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}

export function listBacklinks(db: Queryable, part: Part, slice: Slice): Promise<Backlink[]> {
  return db.query(
    `SELECT source.href AS "from", l.to_path AS "toPath"
     FROM ${BOTH_ENDS_SHOWN}
     WHERE l.to_capsule_id = $1 AND ${underPrefix('l.to_path', '$2')}
     ORDER BY l.to_path, l.from_capsule_id, l.from_path LIMIT $3 OFFSET $4`,
    sliceValues(part, slice),
  )
}
