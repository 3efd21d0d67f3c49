import type { Queryable } from '../db/queryable.ts'
import type { FirstFigures } from '../db/statistics/measurement.ts'
import { type Day, readDays, type Singles } from '../db/statistics/snapshots.ts'
import { csvLines } from './export.ts'

/** The columns of /history.csv after the date. Scripts may read them by position, so add only at the end. */
// biome-ignore format: a group of figures a row
const SINGLE_KEYS = [
  'urls.known', 'urls.pending', 'urls.answered', 'urls.failed', 'urls.skipped',
  'urls.recent', 'urls.working', 'urls.gemtext', 'urls.wrongEncoding', 'urls.truncated',
  'sizes.total', 'sizes.mean',
  'links.maxIncoming', 'links.meanIncoming',
  'capsules.known', 'capsules.working', 'capsules.listed', 'capsules.new', 'capsules.withRobotsTxt', 'capsules.otherPort',
  'certificates.selfSigned', 'certificates.letsEncrypt', 'certificates.otherAuthority',
  'certificates.expired', 'certificates.expiringSoon', 'certificates.nameMismatch',
  'tls.missingCloseNotify',
  'addresses.total', 'addresses.ipv6',
  'domains.total',
  'capsules.distinct', 'capsules.copies', 'capsules.moved', 'capsules.empty',
  'capsules.active', 'capsules.capped', 'capsules.trapped',
  'urls.distinct',
  'posts.total',
  'links.checked', 'links.dead',
  'links.schemes.gemini', 'links.schemes.web', 'links.schemes.gopher', 'links.schemes.other',
] as const

export type SingleKey = (typeof SINGLE_KEYS)[number]

/** The figures that are one number each, by dotted key. */
export function singlesOf(figures: FirstFigures): Singles {
  const at = (key: string) => key.split('.').reduce((group: unknown, name) => Object(group)[name], figures)
  return Object.fromEntries(
    SINGLE_KEYS.flatMap((key) => {
      const value = at(key)
      return typeof value === 'number' ? [[key, value]] : []
    }),
  )
}

/** The days that trends are drawn from: a census that is warming up shows its own progress, not Geminispace's. */
export async function readTrend(db: Queryable, from?: string): Promise<Day[]> {
  return (await readDays(db, from)).filter(({ warmingUp }) => !warmingUp)
}

export async function historyCsv(db: Queryable): Promise<string> {
  const days = await readDays(db)
  return csvLines([
    ['date', 'warmingUp', 'sample', ...SINGLE_KEYS],
    ...days.map(({ date, warmingUp, sample, singles }) => [
      date,
      warmingUp,
      sample,
      ...SINGLE_KEYS.map((key) => singles[key]),
    ]),
  ])
}
