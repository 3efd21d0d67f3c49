// Counts single capsules and keeps the results, so that fresh figures cost only as much as what has changed.

import type { UrlState } from '../listing/capsule.ts'
import { LOCK_SPACE } from '../migrations.ts'
import type { Database, Queryable } from '../queryable.ts'
import { withRows } from '../with-rows.ts'

/** A capsule's share of the figures, beyond the columns that pages read. */
export interface CountDetails {
  readonly counts: Readonly<Record<string, number>>
  /** Of working URLs, by `YYYY-MM`. */
  readonly posts: Readonly<Record<string, number>>
  readonly gemtextSizes: readonly number[]
  readonly otherSizes: readonly number[]
  readonly maxIncoming: number
  readonly mostLinked: readonly { readonly path: string; readonly incoming: number }[]
}

export interface CapsuleSize {
  readonly id: number
  readonly urls: number
}

/** On the embedded database everybody waits for a step, so it should take well under a tenth of a second. */
const MAX_STEP_URLS = 4000
/** What a capsule costs by itself. */
const URLS_PER_CAPSULE = 40

/** The capsules' ids, in steps that are `factor` times as long as one that reads each URL. */
export function* inSteps(capsules: readonly CapsuleSize[], factor = 1): Generator<number[]> {
  let ids: number[] = []
  let urls = 0
  for (const capsule of capsules) {
    urls += capsule.urls + URLS_PER_CAPSULE
    if (urls > MAX_STEP_URLS * factor && ids.length > 0) {
      yield ids
      ids = []
      urls = capsule.urls + URLS_PER_CAPSULE
    }
    ids.push(capsule.id)
  }
  if (ids.length > 0) yield ids
}

/** Runs a step by look-ups of keys, however stale the planner's statistics are, as they are during a first crawl. */
export function byKeys<Result>(db: Database, step: (tx: Queryable) => Promise<Result>): Promise<Result> {
  return db.transaction(async (tx) => {
    await tx.query(
      `SET LOCAL enable_seqscan = off; SET LOCAL enable_hashjoin = off; SET LOCAL enable_mergejoin = off;
       SET LOCAL jit = off; SET LOCAL max_parallel_workers_per_gather = 0`,
    )
    return step(tx)
  })
}

/** `directories` are capsules or hosts. */
export async function findDirectoryIds(db: Queryable, directories: readonly string[]): Promise<number[]> {
  const rows = await db.query<{ id: number }>(
    'SELECT id FROM capsules WHERE name = ANY($1) OR host = ANY($1) ORDER BY id',
    [directories],
  )
  return rows.map(({ id }) => id)
}

export function findStaleCapsules(db: Queryable, directoryIds: readonly number[]): Promise<CapsuleSize[]> {
  return db.query(
    `SELECT id, url_count + coalesce(linking_capsules, 0) AS urls
     FROM capsules LEFT JOIN capsule_counts ON capsule_id = id
     WHERE id IN (SELECT capsule_id FROM changed_capsules) OR url_count > 0 AND (
       counted_at IS NULL OR counted_at > now() OR valid_until <= now()
       OR unreachable <> (unreachable_since IS NOT NULL) OR directory_ids <> $1)
     ORDER BY id`,
    [directoryIds],
  )
}

/** Call it before reading: a change that the reading misses then leaves a mark. */
export async function takeMarks(tx: Queryable, ids: readonly number[]): Promise<void> {
  // Counts take turns, or an older one could be stored over a newer.
  await tx.query('SELECT pg_advisory_xact_lock($1, 7)', [LOCK_SPACE])
  await tx.query(
    `DELETE FROM changed_capsules WHERE capsule_id = ANY($1) AND ctid = ANY(ARRAY(
       SELECT ctid FROM changed_capsules WHERE capsule_id = ANY($1) FOR UPDATE SKIP LOCKED))`,
    [ids],
  )
}

/** URLs of one capsule that are alike. */
export interface UrlGroup extends UrlState {
  readonly capsuleId: number
  readonly recent: boolean
  readonly working: boolean
  readonly mediaType: string | null
  readonly charset: string | null
  readonly languages: string | null
  readonly detectedLanguage: string | null
  readonly wrongEncoding: boolean | null
  readonly truncated: boolean | null
  readonly closeNotify: boolean | null
  readonly urls: number
  readonly recentUntil: Date
  readonly updatedOn: string | null
  /** The rest is of use only where they are working. */
  readonly sizes: number[]
  readonly postDates: string[]
  /** In hex, 8 bytes of each. */
  readonly hashes: string
  readonly geminiLinks: number
  readonly webLinks: number
  readonly gopherLinks: number
  readonly otherLinks: number
}

export function groupUrls(tx: Queryable, ids: readonly number[]): Promise<UrlGroup[]> {
  return tx.query(
    `SELECT capsule_id AS "capsuleId", outcome, reason, status, recent, working, media_type AS "mediaType", charset,
       languages, detected_language AS "detectedLanguage", wrong_encoding AS "wrongEncoding", truncated,
       close_notify AS "closeNotify", count(*) AS urls, min(recent_until) AS "recentUntil",
       to_json(greatest(
         max(posted_on) FILTER (WHERE outcome <> 'skipped'),
         (max(first_seen_at) FILTER (WHERE status = 20 AND (addition = 'added' OR addition = 'replaced' AND NOT is_repeat))
           AT TIME ZONE 'UTC')::date)) AS "updatedOn",
       to_json(array_agg(size) FILTER (WHERE working)) AS sizes,
       coalesce(json_agg(posted_on) FILTER (WHERE posted_on IS NOT NULL), '[]') AS "postDates",
       encode(coalesce(string_agg(substr(content_hash, 1, 8), ''), ''), 'hex') AS hashes,
       coalesce(sum(gemini_links), 0) AS "geminiLinks", coalesce(sum(web_links), 0) AS "webLinks",
       coalesce(sum(gopher_links), 0) AS "gopherLinks", coalesce(sum(other_links), 0) AS "otherLinks"
     FROM known_urls WHERE capsule_id = ANY($1)
     GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12, 13`,
    [ids],
  )
}

/** A path that other capsules link to. */
export interface LinkTarget {
  readonly capsuleId: number
  readonly path: string
  readonly links: number
  /** The capsules that link to it. */
  readonly sources: number[]
  /** These four are null if it has no row. */
  readonly outcome: UrlState['outcome'] | null
  readonly working: boolean | null
  readonly hidden: boolean | null
  readonly dead: boolean | null
}

export function findLinkTargets(tx: Queryable, ids: readonly number[]): Promise<LinkTarget[]> {
  return tx.query(
    `SELECT to_capsule_id AS "capsuleId", to_path AS path, links, sources, outcome, working, hidden, dead
     FROM (
       SELECT to_capsule_id, to_path, count(*) AS links, to_json(array_agg(DISTINCT from_capsule_id)) AS sources
       FROM links WHERE to_capsule_id = ANY($1) GROUP BY 1, 2
     ) targets
     LEFT JOIN known_urls ON capsule_id = to_capsule_id AND path = to_path`,
    [ids],
  )
}

export function readReachability(tx: Queryable, ids: readonly number[]) {
  return tx.query<{ id: number; unreachable: boolean }>(
    'SELECT id, unreachable_since IS NOT NULL AS unreachable FROM capsules WHERE id = ANY($1)',
    [ids],
  )
}

/** `$2` is the ids of the directories. A copy stays one until it is compared again, unless its root has changed. */
export const saveCounts = withRows(
  {
    id: 'int',
    validUntil: 'timestamptz?',
    unreachable: 'boolean',
    workingUrls: 'int',
    linkingCapsules: 'int',
    language: 'text?',
    updatedOn: 'text?',
    details: 'text',
    hashes: 'text',
  },
  `INSERT INTO capsule_counts AS old (capsule_id, counted_at, valid_until, unreachable, directory_ids, working_urls,
     linking_capsules, language, updated_on, root_status, moved_to, root_hash, details, hashes)
   SELECT g.id, now(), "validUntil", unreachable, $2, "workingUrls", "linkingCapsules", language, "updatedOn"::date, status,
     CASE WHEN redirect_to LIKE 'gemini://%' THEN nullif(split_part(redirect_to, '/', 3), name) END,
     CASE WHEN working THEN content_hash END, details::json, decode(hashes, 'hex')
   FROM given g JOIN capsules USING (id) LEFT JOIN known_urls root ON root.capsule_id = g.id AND root.path = '/'
   ON CONFLICT (capsule_id) DO UPDATE SET counted_at = excluded.counted_at, valid_until = excluded.valid_until,
     unreachable = excluded.unreachable, directory_ids = excluded.directory_ids, working_urls = excluded.working_urls,
     linking_capsules = excluded.linking_capsules, language = excluded.language, updated_on = excluded.updated_on,
     root_status = excluded.root_status, moved_to = excluded.moved_to, root_hash = excluded.root_hash,
     details = excluded.details, hashes = excluded.hashes,
     copy_of = CASE WHEN old.root_hash = excluded.root_hash THEN old.copy_of END`,
)

export interface Lookalike extends CapsuleSize {
  readonly name: string
  readonly linkingCapsules: number
}

const VERSION = 'sum(extract(epoch FROM counted_at))::text'

/** The sets of capsules that share a root hash, and in which one was counted, came or went since they were compared. */
export function findLookalikes(db: Queryable) {
  return db.query<{ version: string; capsules: Lookalike[] }>(
    `SELECT version, json_agg(json_build_object(
       'id', capsule_id, 'urls', working_urls, 'linkingCapsules', linking_capsules,
       'name', (SELECT name FROM capsules WHERE id = capsule_id))) AS capsules
     FROM (
       SELECT root_hash, ${VERSION} AS version FROM capsule_counts
       WHERE root_hash IS NOT NULL GROUP BY 1
       HAVING (count(*) > 1 OR count(copy_of) > 0) AND NOT ${VERSION} = ALL (array_agg(coalesce(compared, '')))
     ) unsettled
     JOIN capsule_counts USING (root_hash)
     GROUP BY root_hash, version`,
  )
}

/** For each working URL that has a hash, a number that stands for its path and hash together. */
export function readPageKeys(tx: Queryable, ids: readonly number[]) {
  return tx.query<{ id: number; pages: number[] }>(
    `SELECT capsule_id AS id, to_json(array_agg(hashtextextended(encode(content_hash, 'hex') || path, 0) >> 11)) AS pages
     FROM known_urls WHERE capsule_id = ANY($1) AND working AND content_hash IS NOT NULL GROUP BY 1`,
    [ids],
  )
}

export const saveCopies = withRows(
  { id: 'int', copyOf: 'int?', version: 'text' },
  'UPDATE capsule_counts SET copy_of = "copyOf", compared = version FROM given WHERE capsule_id = id',
)
