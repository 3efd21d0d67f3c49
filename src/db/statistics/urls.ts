import { type Queryable, queryOne } from '../queryable.ts'
import { type Each, objectSql, rankingSql, type Tally, tallySql } from './tables.ts'

interface CapsuleSize {
  readonly capsule: string
  readonly urls: number
  readonly bytes: number
}

export interface SizeRankings {
  readonly capsulesByUrls: readonly CapsuleSize[]
  readonly capsulesByBytes: readonly CapsuleSize[]
}

interface UrlFigures extends SizeRankings {
  readonly urls: UrlCounts
  readonly tallies: UrlTallies
  readonly bytes: number
  readonly missingCloseNotify: number
}

const urlsWhere = (condition: string) => `coalesce(sum(urls) FILTER (WHERE ${condition}), 0)`

/** Counts a URL once under each distinct `name` that its language tags give. */
const languagesSql = (name: string) =>
  tallySql(`
    SELECT name, urls FROM (
      SELECT DISTINCT tags, urls, ${name} AS name
      FROM (SELECT tags, urls, unnest(string_to_array(tags, ',')) AS tag FROM declared) tagged
    ) named`)

const URL_COUNTS = {
  known: 'coalesce(sum(urls), 0)',
  // These four are the outcomes, and add up to `known`.
  pending: urlsWhere("outcome = 'pending'"),
  answered: urlsWhere("outcome = 'answered'"),
  failed: urlsWhere("outcome = 'failed'"),
  skipped: urlsWhere("outcome = 'skipped'"),
  recent: urlsWhere('recent'),
  working: urlsWhere('working'),
  gemtext: urlsWhere("working AND media_type = 'text/gemini'"),
  wrongEncoding: urlsWhere('working AND wrong_encoding'),
  truncated: urlsWhere('working AND truncated'),
}
export type UrlCounts = Each<typeof URL_COUNTS, number>

const URL_TALLIES = {
  mediaTypes: tallySql('SELECT media_type, urls FROM kinds WHERE working'),
  charsets: tallySql("SELECT coalesce(charset, 'unspecified'), urls FROM kinds WHERE working"),
  languageTags: languagesSql('tag'),
  languages: languagesSql("split_part(tag, '-', 1)"),
  statusCodes: tallySql('SELECT status, urls FROM kinds WHERE recent'),
  failureReasons: tallySql("SELECT reason, urls FROM kinds WHERE outcome = 'failed'"),
}
export type UrlTallies = Each<typeof URL_TALLIES, Tally>

// One pass reduces the URLs to their kinds, from which every figure here follows.
const URL_FIGURES = `
  WITH kinds AS MATERIALIZED (
    SELECT capsule_id, outcome, reason, recent, working, status, media_type, charset, languages,
      wrong_encoding, truncated, close_notify, count(*) AS urls, sum(size) AS bytes
    FROM known_urls
    GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10, 11, 12
  ), declared AS (
    SELECT coalesce(languages, 'unspecified') AS tags, sum(urls) AS urls FROM kinds WHERE working GROUP BY 1
  ), capsule_sizes AS (
    SELECT name AS capsule, urls, bytes
    FROM (SELECT capsule_id, sum(urls) AS urls, sum(bytes) AS bytes FROM kinds WHERE working GROUP BY 1) summed
    JOIN known_capsules ON id = capsule_id AND nameable
  )
  SELECT
    ${objectSql(URL_COUNTS)} AS urls,
    ${objectSql(URL_TALLIES)} AS tallies,
    coalesce(sum(bytes) FILTER (WHERE working), 0) AS bytes,
    ${urlsWhere('recent AND NOT close_notify')} AS "missingCloseNotify",
    ${rankingSql('SELECT * FROM capsule_sizes', 'urls DESC, capsule')} AS "capsulesByUrls",
    ${rankingSql('SELECT * FROM capsule_sizes', 'bytes DESC, capsule')} AS "capsulesByBytes"
  FROM kinds`

export function countUrls(db: Queryable): Promise<UrlFigures> {
  return queryOne(db, URL_FIGURES)
}

/** Capsule name → its working URLs, for those that have any. */
export async function countWorkingUrls(db: Queryable): Promise<Map<string, number>> {
  const rows = await db.query<{ name: string; urls: number }>(`
    SELECT (SELECT name FROM capsules WHERE id = capsule_id), count(*) AS urls
    FROM known_urls WHERE working GROUP BY capsule_id`)
  return new Map(rows.map(({ name, urls }) => [name, urls]))
}

/** From `from` bytes up to, but not including, `to`. */
interface SizeRange {
  readonly from: number
  readonly to: number
  readonly count: number
}

export interface SizeDistribution {
  readonly deciles: readonly number[]
  readonly gemtextDeciles: readonly number[]
  readonly ranges: readonly SizeRange[]
}

/** How many whole tenths of the URLs in `column` are no larger than this row's size. */
const tenthsSql = (column: string) =>
  `sum(${column}) OVER up_to * 10 / (SELECT nullif(sum(${column}), 0) FROM sizes) AS ${column}_tenths`

/** Nearest rank: the least size that reaches each tenth. */
function decilesSql(column: string): string {
  const decile = (tenths: number) => `coalesce(min(size) FILTER (WHERE ${column}_tenths >= ${tenths}), 0)`
  return `json_build_array(${Array.from({ length: 10 }, (_, n) => decile(n + 1)).join(', ')})`
}

// Only the distinct sizes are sorted, and they grow far more slowly than the URLs.
const SIZE_DISTRIBUTION = `
  WITH sizes AS MATERIALIZED (
    SELECT size, count(*)::integer AS urls, (count(*) FILTER (WHERE media_type = 'text/gemini'))::integer AS gemtext
    FROM known_urls WHERE working GROUP BY size
  ), by_digits AS (
    SELECT length(size::text) AS digits, sum(urls) AS urls FROM sizes GROUP BY 1
  ), ranges AS (
    SELECT CASE WHEN digits = 1 THEN 0 ELSE (10 ^ (digits - 1))::bigint END AS "from",
      (10 ^ digits)::bigint AS "to", coalesce(urls, 0) AS count
    FROM generate_series(1, (SELECT max(digits) FROM by_digits)) digits
    LEFT JOIN by_digits USING (digits)
  )
  SELECT ${decilesSql('urls')} AS deciles, ${decilesSql('gemtext')} AS "gemtextDeciles",
    (SELECT coalesce(json_agg(ranges ORDER BY "from"), '[]') FROM ranges) AS ranges
  FROM (
    SELECT size, ${tenthsSql('urls')}, ${tenthsSql('gemtext')}
    FROM sizes WINDOW up_to AS (ORDER BY size ROWS UNBOUNDED PRECEDING)
  ) running`

export function countSizes(db: Queryable): Promise<SizeDistribution> {
  return queryOne(db, SIZE_DISTRIBUTION)
}
