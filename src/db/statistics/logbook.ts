import { type Queryable, queryOne, type Slice } from '../queryable.ts'
import type { Movement, OutageDay, Setup } from './events.ts'

/** Stored for good, so kinds and fields may be added but never changed. */
export type LogbookEvent =
  | { readonly kind: 'operator'; readonly text: string }
  | { readonly kind: 'opened'; readonly version: string }
  | { readonly kind: 'warmed-up'; readonly capsules: number; readonly urls: number }
  | { readonly kind: 'milestone'; readonly of: 'capsules' | 'urls'; readonly mark: number }
  | { readonly kind: 'setup'; readonly before: Setup; readonly after: Setup }
  | ({ readonly kind: 'outages' } & Omit<OutageDay, 'date'>)
  | {
      readonly kind: 'digest'
      /** The date of the snapshot before. */
      readonly since: string
      readonly daysMissed: number
      readonly rounds: number
      readonly fetched: number
      readonly movements: readonly Movement[]
    }

export interface Entry {
  readonly id: number
  readonly date: string
  readonly writtenAt: Date
  readonly event: LogbookEvent
}

const ENTRY = `id, to_char(day, 'YYYY-MM-DD') AS date, written_at AS "writtenAt", event`

/** Dates the entry today, in UTC, unless told otherwise. */
export function addOperatorEntry(db: Queryable, text: string, date?: string): Promise<Entry> {
  const event: LogbookEvent = { kind: 'operator', text }
  return queryOne(
    db,
    `INSERT INTO logbook (day, event) VALUES (coalesce($1, (now() AT TIME ZONE 'UTC')::date), $2) RETURNING ${ENTRY}`,
    [date ?? null, JSON.stringify(event)],
  )
}

/** Does nothing if the subject has its entry. The caller holds the chronicle's lock. */
export async function addEntry(tx: Queryable, subject: string, date: string, event: LogbookEvent): Promise<void> {
  // ON CONFLICT would use up an id each time, and ids are the entries' addresses.
  await tx.query(
    `INSERT INTO logbook (subject, day, event)
     SELECT $1::text, $2::date, $3::jsonb WHERE NOT EXISTS (SELECT FROM logbook WHERE subject = $1)`,
    [subject, date, JSON.stringify(event)],
  )
}

/** Changes some fields of a subject's entry, if it has one. */
export async function amendEntry(tx: Queryable, subject: string, fields: Partial<LogbookEvent>): Promise<void> {
  await tx.query(
    'UPDATE logbook SET event = event || $2, written_at = now() WHERE subject = $1 AND event <> event || $2',
    [subject, JSON.stringify(fields)],
  )
}

/** Newest first. */
export function readEntries(db: Queryable, { limit, offset }: Slice): Promise<Entry[]> {
  return db.query(`SELECT ${ENTRY} FROM logbook ORDER BY day DESC, id DESC LIMIT $1 OFFSET $2`, [limit, offset])
}

export async function readEntry(db: Queryable, id: number): Promise<Entry | undefined> {
  const [entry] = await db.query<Entry>(`SELECT ${ENTRY} FROM logbook WHERE id = $1`, [id])
  return entry
}
