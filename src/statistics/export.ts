import { stringify } from 'csv-stringify/sync'
import type { Queryable } from '../db/queryable.ts'
import {
  type CapsuleRow,
  type CertificateRow,
  capsulePages,
  certificatePages,
  type LinkRow,
  linkPages,
  type UrlRow,
  urlPages,
} from '../db/statistics/exports.ts'
import { countWorkingUrls } from '../db/statistics/urls.ts'
import { loadVisibilityFilter, type VisibilityFilter } from './visibility-filter.ts'

export type ExportName = 'urls' | 'capsules' | 'links' | 'certificates'

export interface ExportOptions {
  readonly format: 'csv' | 'jsonl'
  /** Leaves out what the capsule would not name. */
  readonly public: boolean
}

interface Table<Row> {
  readonly fields: readonly (keyof Row & string)[]
  readonly pages: AsyncIterable<Row[]>
  /** The URLs that `redact` will ask about. */
  urlsIn?(row: Row): string[]
  /** The row as the public may see it, or null. */
  redact(row: Row, filter: VisibilityFilter): Row | null
}

const isGemini = (url: string | null): url is string => url?.startsWith('gemini://') ?? false
const shownText = (text: string | null, filter: VisibilityFilter) =>
  text !== null && filter.showsText(text) ? text : null

function shownUrl(url: string | null, filter: VisibilityFilter): string | null {
  if (!isGemini(url)) return shownText(url, filter)
  return filter.showsUrl(url) ? url : null
}

const urls = (db: Queryable): Table<UrlRow> => ({
  // biome-ignore format: a list of names reads better in rows
  fields: [
    'url', 'referrer', 'redirectTo', 'outcome', 'reason', 'status', 'size', 'mediaType', 'charset', 'languages',
    'truncated', 'wrongEncoding', 'closeNotify', 'fetchedAt',
  ],
  pages: urlPages(db),
  urlsIn: ({ url, referrer, redirectTo }) => [url, referrer, redirectTo].filter(isGemini),
  redact: (row, filter) =>
    filter.showsUrl(row.url)
      ? { ...row, referrer: shownUrl(row.referrer, filter), redirectTo: shownUrl(row.redirectTo, filter) }
      : null,
})

const links = (db: Queryable): Table<LinkRow> => ({
  fields: ['from', 'to'],
  pages: linkPages(db),
  urlsIn: ({ from, to }) => [from, to],
  redact: (row, filter) => (filter.showsUrl(row.from) && filter.showsUrl(row.to) ? row : null),
})

const certificates = (db: Queryable): Table<CertificateRow> => ({
  // biome-ignore format: a list of names reads better in rows
  fields: [
    'capsule', 'fingerprint', 'subject', 'issuer', 'keyType', 'keyBits', 'notBefore', 'notAfter', 'firstSeenAt',
    'lastSeenAt', 'selfSigned', 'nameMatches', 'signatureAlgorithm',
  ],
  pages: certificatePages(db),
  redact: (row, filter) =>
    filter.showsCapsule(row.capsule)
      ? { ...row, subject: shownText(row.subject, filter), issuer: shownText(row.issuer, filter) }
      : null,
})

type WorkingUrls = ReadonlyMap<string, number>

async function* withWorkingUrls(pages: AsyncIterable<CapsuleRow[]>, counts: WorkingUrls) {
  for await (const page of pages) yield page.map((row) => ({ ...row, workingUrls: counts.get(row.capsule) ?? 0 }))
}

const capsules = (db: Queryable, counts: WorkingUrls): Table<CapsuleRow & { workingUrls: number }> => ({
  // biome-ignore format: a list of names reads better in rows
  fields: [
    'capsule', 'domain', 'working', 'listed', 'firstSeenAt', 'lastAnswerAt', 'urls', 'workingUrls', 'address',
    'tlsVersion', 'fingerprint', 'hasRobotsTxt',
  ],
  pages: withWorkingUrls(capsulePages(db), counts),
  redact: (row, filter) =>
    filter.showsCapsule(row.capsule)
      ? { ...row, domain: shownText(row.domain, filter), address: shownText(row.address, filter) }
      : null,
})

async function* textOf<Row>(db: Queryable, table: Table<Row>, options: ExportOptions): AsyncGenerator<string> {
  const { fields } = table
  if (options.format === 'csv') yield csvLines([[...fields]])
  for await (const page of table.pages) {
    const rows = options.public ? await publicRows(db, table, page) : page
    yield options.format === 'csv'
      ? csvLines(rows.map((row) => fields.map((field) => row[field])))
      : rows.map((row) => `${JSON.stringify(row, [...fields])}\n`).join('')
  }
}

/** The filter is loaded for each page, so that an opt-out also reaches an export that has begun. */
async function publicRows<Row>(db: Queryable, table: Table<Row>, page: Row[]): Promise<Row[]> {
  const filter = await loadVisibilityFilter(db, table.urlsIn && page.flatMap(table.urlsIn))
  return page.flatMap((row) => table.redact(row, filter) ?? [])
}

/** Takes the counts of working URLs, which cost a pass over all URLs, from a caller that keeps them. */
export function exportCapsules(db: Queryable, counts: WorkingUrls, options: ExportOptions): AsyncGenerator<string> {
  return textOf(db, capsules(db, counts), options)
}

/** An export in pieces of whole lines, each read from the database when it is asked for. */
export async function* exportTable(db: Queryable, name: ExportName, options: ExportOptions): AsyncGenerator<string> {
  switch (name) {
    case 'urls':
      return yield* textOf(db, urls(db), options)
    case 'capsules':
      return yield* exportCapsules(db, await countWorkingUrls(db), options)
    case 'links':
      return yield* textOf(db, links(db), options)
    case 'certificates':
      return yield* textOf(db, certificates(db), options)
  }
}

/** Lines of CSV in which no text is taken for a formula by a spreadsheet. Null is an empty field. */
export function csvLines(rows: unknown[][]): string {
  return stringify(rows, {
    escape_formulas: true,
    quoted_match: /[\r\t;]/,
    cast: { boolean: String, object: String },
  })
}
