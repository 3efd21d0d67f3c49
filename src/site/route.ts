import type { Settings } from '../config/settings.ts'
import type { Database } from '../db/queryable.ts'
import type { Reply } from '../gemini/server/reply.ts'
import type { Log } from '../log.ts'
import type { LiveFigures } from '../statistics/live.ts'

export type { Reply }

export interface SiteContext {
  readonly db: Database
  readonly settings: Settings
  readonly log: Log
  readonly figures: LiveFigures
  /** Tells the crawler that there is new work. */
  wake(): void
}

export interface PageRequest {
  /** Below base-path, with a leading slash, and still escaped. */
  readonly path: string
  /** The values of the route's `:name` parts, decoded. */
  readonly params: Readonly<Record<string, string>>
  /** Decoded. Null if the URL has no question mark. */
  readonly query: string | null
  readonly clientAddress: string
  /** SHA-256 of the client's certificate, in lower-case hex. */
  readonly fingerprint: string | null
  readonly context: SiteContext
}

export interface Route {
  /** Below base-path. A `:name` matches within one segment, as in `/capsule/:host/` or `/days/:date.json`. */
  readonly path: string
  answer(request: PageRequest): Reply | Promise<Reply>
}
