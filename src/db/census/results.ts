// Writes what became of known URLs. The caller has locked their capsules.

import type { FailureReason, SkipReason } from '../../reasons.ts'
import { withRows } from '../with-rows.ts'

export interface UrlKey {
  readonly capsuleId: number
  readonly path: string
}

export interface AnswerRow extends UrlKey {
  readonly status: number
  readonly size: number
  readonly mediaType: string | null
  readonly charset: string | null
  readonly languages: string | null
  readonly redirectTo: string | null
  readonly truncated: boolean
  readonly wrongEncoding: boolean
  readonly closeNotify: boolean | null
  /** Seconds, for a temporary failure. */
  readonly retryIn: number | null
}

export interface RetryRow extends UrlKey {
  /** Null when the URL itself was not tried, and keeps its outcome. */
  readonly reason: FailureReason | null
  readonly retryIn: number
}

export interface SkipRow extends UrlKey {
  readonly reason: SkipReason
  readonly hidden: boolean
  /** Seconds, if the reason may pass by itself. */
  readonly retryIn: number | null
}

const THIS_URL = 'u.capsule_id = g."capsuleId" AND u.path = g.path'
const RETRY_AT = 'now() + make_interval(secs => g."retryIn")'
const ONE_MORE_FAILURE = 'least(u.failures + 1, 1000)'

export const URL_KEY = { capsuleId: 'int', path: 'text' } as const

export const saveAnswers = withRows<AnswerRow>(
  {
    ...URL_KEY,
    status: 'smallint',
    size: 'bigint',
    mediaType: 'text',
    charset: 'text',
    languages: 'text',
    redirectTo: 'text',
    truncated: 'boolean',
    wrongEncoding: 'boolean',
    closeNotify: 'boolean',
    retryIn: 'float8',
  },
  `UPDATE urls u SET outcome = 'answered', reason = NULL, fetched_at = now(), answered_at = now(), due_at = ${RETRY_AT},
     failures = CASE WHEN g."retryIn" IS NULL THEN 0 ELSE ${ONE_MORE_FAILURE} END,
     dead_since = CASE WHEN g.status BETWEEN 40 AND 59 THEN coalesce(u.dead_since, now()) END,
     status = g.status, size = g.size, media_type = "mediaType", charset = g.charset, languages = g.languages,
     redirect_to = "redirectTo", truncated = g.truncated, wrong_encoding = "wrongEncoding", close_notify = "closeNotify"
   FROM given g WHERE ${THIS_URL}`,
)

const ifTried = (value: string, column: string) =>
  `${column} = CASE WHEN g.reason IS NULL THEN u.${column} ELSE ${value} END`

export const saveRetries = withRows<RetryRow>(
  { ...URL_KEY, reason: 'text', retryIn: 'float8' },
  `UPDATE urls u SET due_at = ${RETRY_AT}, failures = ${ONE_MORE_FAILURE}, ${ifTried("'failed'", 'outcome')},
     ${ifTried('g.reason', 'reason')}, ${ifTried('now()', 'fetched_at')},
     ${ifTried('coalesce(u.dead_since, now())', 'dead_since')}
   FROM given g WHERE ${THIS_URL}`,
)

const DELETE_LINKS = 'DELETE FROM links USING given g WHERE from_capsule_id = g."capsuleId" AND from_path = g.path'

/** A skipped URL leaves every figure but one, so its answer and its links go. */
export const saveSkips = withRows<SkipRow>(
  { ...URL_KEY, reason: 'text', hidden: 'boolean', retryIn: 'float8' },
  `WITH unlinked AS (${DELETE_LINKS})
   UPDATE urls u SET outcome = 'skipped', reason = g.reason, hidden = u.hidden OR g.hidden, due_at = ${RETRY_AT},
     fetched_at = NULL, answered_at = NULL, dead_since = NULL, failures = 0, status = NULL, size = NULL,
     media_type = NULL, charset = NULL, languages = NULL, redirect_to = NULL, truncated = NULL,
     wrong_encoding = NULL, close_notify = NULL
   FROM given g WHERE ${THIS_URL}`,
)

/** After a 44 the URL is still due in the round that began at `$2`, but behind the others: it may be the only one. */
export const sendToBack = withRows<UrlKey>(URL_KEY, `UPDATE urls u SET due_at = $2 FROM given g WHERE ${THIS_URL}`)

/** Lets the root of an unreachable capsule show why, and fall due when the back-off ends. */
export const saveUnreachable = withRows<{ capsuleId: number; reason: FailureReason }>(
  { capsuleId: 'int', reason: 'text' },
  `UPDATE urls u SET outcome = 'failed', reason = g.reason, fetched_at = now(), due_at = c.ready_at,
     failures = c.failures, dead_since = coalesce(u.dead_since, now())
   FROM given g JOIN capsules c ON c.id = g."capsuleId"
   WHERE u.capsule_id = g."capsuleId" AND u.path = '/' AND (u.outcome <> 'skipped' OR u.reason = 'private-address')`,
)

export interface LinkRow extends UrlKey {
  readonly toCapsuleId: number
  readonly toPath: string
}

export const deleteLinksFrom = withRows<UrlKey>(URL_KEY, DELETE_LINKS)

export const insertLinks = withRows<LinkRow>(
  { ...URL_KEY, toCapsuleId: 'int', toPath: 'text' },
  'INSERT INTO links (from_capsule_id, from_path, to_capsule_id, to_path) SELECT * FROM given ON CONFLICT DO NOTHING',
)
