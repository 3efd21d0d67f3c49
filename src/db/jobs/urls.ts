import type { UrlKey } from '../census/results.ts'
import type { Queryable } from '../queryable.ts'

export type AnalysisStatus = 'ok' | 'not-processed' | 'app-error' | 'app-timeout' | 'result-too-large'

export type Target = readonly [capsuleId: number, capsule: string, path: string]

/** A URL's place in a run. */
export interface Position {
  readonly number: number
  readonly capsuleId: number
  readonly path: string
  readonly depth: number
  readonly hops: number
  readonly referrer: string | null
  /** Null while pending. */
  readonly crawlStatus: string | null
}

/** What came of a URL. */
export interface Visit {
  readonly number: number
  readonly crawlStatus: string
  readonly analysisStatus: AnalysisStatus
  readonly mediaType: string | null
  readonly size: number | null
  readonly truncated: boolean | null
  readonly redirectTo: string | null
  readonly error: string | null
  /** False when it was skipped. */
  readonly fetched: boolean
}

// These two are written so that no index can serve them. The statistics of this table are always behind: the planner
// takes a new run for empty, and would read all of its rows rather than look each one up.
const OF_RUN = 'run_id + 0 = $1'
const STILL_PENDING = "coalesce(crawl_status, '') = ''"

const POSITION = 'number, capsule_id AS "capsuleId", url.path, depth, hops, referrer, crawl_status AS "crawlStatus"'

const POSITIONS = `json_to_recordset($2) AS given (
  number integer, "capsuleId" integer, path text, depth integer, hops integer, referrer text, "crawlStatus" text)`

/** The pending URLs nearest to a seed, as many as each queue has reserved, one from each queue in turn. */
export function nextUrls(
  db: Queryable,
  queues: readonly { runId: number; capsuleId: number; reserved: number }[],
): Promise<{ runId: number; capsuleId: number; number: number; path: string; hops: number }[]> {
  return db.query(
    `SELECT "runId", "capsuleId", number, path, hops
     FROM json_to_recordset($1) AS queue ("runId" integer, "capsuleId" integer, reserved integer, place integer),
       LATERAL (
         SELECT number, path, depth, hops FROM job_urls
         WHERE run_id = "runId" AND capsule_id = "capsuleId" AND crawl_status IS NULL
         ORDER BY depth, number LIMIT reserved
       ) url
     ORDER BY row_number() OVER (PARTITION BY place ORDER BY depth, number), place`,
    [JSON.stringify(queues.map((queue, place) => ({ ...queue, place })))],
  )
}

export function findUrls(db: Queryable, runId: number, urls: readonly UrlKey[]): Promise<Position[]> {
  // LIMIT keeps this one lookup for each URL.
  return db.query(
    `SELECT url.* FROM unnest($2::integer[], $3::text[]) AS target (id, path),
       LATERAL (
         SELECT ${POSITION} FROM job_urls url
         WHERE capsule_id = target.id AND url.path = target.path AND ${OF_RUN} LIMIT 1
       ) url`,
    [runId, urls.map(({ capsuleId }) => capsuleId), urls.map(({ path }) => path)],
  )
}

export async function insertUrls(tx: Queryable, runId: number, urls: readonly Position[]): Promise<void> {
  await tx.query(
    `INSERT INTO job_urls (run_id, number, capsule_id, path, depth, hops, referrer, crawl_status)
     SELECT $1, given.* FROM ${POSITIONS}`,
    [runId, JSON.stringify(urls)],
  )
}

export interface Source {
  readonly number: number
  readonly redirects: boolean
  readonly targets: readonly Target[] | null
}

/** Records shorter ways to known URLs, and gives what each of them leads to. */
export function moveUrls(tx: Queryable, runId: number, urls: readonly Position[]): Promise<Source[]> {
  return tx.query(
    `UPDATE job_urls url SET depth = given.depth, hops = given.hops, referrer = given.referrer, crawl_status = "crawlStatus"
     FROM ${POSITIONS}
     WHERE ${OF_RUN} AND url.number = ANY($3) AND url.number = given.number
     RETURNING url.number, redirect_to IS NOT NULL AS redirects, targets`,
    [runId, JSON.stringify(urls), urls.map(({ number }) => number)],
  )
}

/** Gives the rows that were still pending. The others are left as they are, so nothing is recorded twice. */
export function recordVisits(
  tx: Queryable,
  runId: number,
  visits: readonly (Visit & { targets: readonly Target[] | null })[],
): Promise<{ number: number; depth: number; hops: number }[]> {
  return tx.query(
    `UPDATE job_urls url SET crawl_status = "crawlStatus", analysis_status = "analysisStatus", media_type = "mediaType",
       size = visit.size, truncated = visit.truncated, redirect_to = "redirectTo", error = visit.error,
       fetched_at = CASE WHEN fetched THEN now() END, targets = visit.targets
     FROM json_to_recordset($2) AS visit (number integer, "crawlStatus" text, "analysisStatus" text, "mediaType" text,
       size bigint, truncated boolean, "redirectTo" text, error text, fetched boolean, targets jsonb)
     WHERE ${OF_RUN} AND url.number = ANY($3) AND url.number = visit.number AND ${STILL_PENDING}
     RETURNING url.number, depth, hops`,
    [runId, JSON.stringify(visits), visits.map(({ number }) => number)],
  )
}

/** Gives a status to all that is pending on a capsule, and tells how many that was. */
export async function closePending(tx: Queryable, runId: number, capsuleId: number, status: string): Promise<number> {
  const [row] = await tx.query<{ count: number }>(
    `WITH closed AS (
       UPDATE job_urls SET crawl_status = $3 WHERE ${OF_RUN} AND capsule_id = $2 AND crawl_status IS NULL RETURNING 1
     )
     SELECT count(*) FROM closed`,
    [runId, capsuleId, status],
  )
  return row?.count ?? 0
}

interface CrawledUrl extends Position, Omit<Visit, 'crawlStatus' | 'analysisStatus' | 'fetched'> {
  readonly capsule: string
  readonly analysisStatus: AnalysisStatus | null
  readonly fetchedAt: Date | null
}

/** The rows numbered from `first` to before `end`. */
export function readUrls(db: Queryable, runId: number, first: number, end: number): Promise<CrawledUrl[]> {
  return db.query(
    `SELECT ${POSITION}, (SELECT name FROM capsules WHERE id = capsule_id) AS capsule,
       analysis_status AS "analysisStatus", media_type AS "mediaType", size, truncated,
       redirect_to AS "redirectTo", error, fetched_at AS "fetchedAt"
     FROM job_urls url WHERE ${OF_RUN} AND number >= $2 AND number < $3 ORDER BY number`,
    [runId, first, end],
  )
}

export async function deleteUrls(tx: Queryable, runId: number, first: number, end: number): Promise<void> {
  await tx.query(`DELETE FROM job_urls WHERE ${OF_RUN} AND number >= $2 AND number < $3`, [runId, first, end])
}
