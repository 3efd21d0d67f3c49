import type { Queryable } from '../../db/queryable.ts'
import type { Entry } from '../../db/statistics/logbook.ts'
import { parseTyped } from '../../gemini/url.ts'
import { loadVeil, type VisibilityFilter } from '../../statistics/visibility-filter.ts'
import { dateOf } from '../../time.ts'
import { type Words, wordsFor } from './wording.ts'

interface ShownEntry extends Required<Words> {
  readonly path: string
  readonly day: string
  readonly updatedAt: string
}

const WORD = /\S+/g
const WITHHELD = '[withheld]'

/** The URLs that a word of the operator's may stand for, with and without the punctuation after it. */
function urlsIn(word: string): string[] {
  if (!word.includes('/')) return []
  const start = word.replace(/^.*(?=gemini:\/\/)|^[(<["'“‘]+/i, '')
  return [start, start.replace(/[)>\]"'”’.,;:!?]+$/, '')].flatMap((text) => parseTyped(text)?.href ?? [])
}

function redacted(text: string, veil: VisibilityFilter): string {
  return text.replaceAll(WORD, (word) => (veil.showsText(word) && !urlsIn(word).some(veil.hidesUrl) ? word : WITHHELD))
}

/** Puts entries into words, without the capsules and URLs that may not be named today. */
export async function showEntries(db: Queryable, entries: readonly Entry[]): Promise<ShownEntry[]> {
  const words = entries.flatMap(({ event }) => (event.kind === 'operator' ? (event.text.match(WORD) ?? []) : []))
  const veil = await loadVeil(db, [...new Set(words)].flatMap(urlsIn))
  return entries.map(({ id, date, writtenAt, event }) => {
    const shown = event.kind === 'operator' ? { ...event, text: redacted(event.text, veil) } : event
    const { title, paragraphs, lists = [] } = wordsFor(shown)
    return {
      path: `/logbook/${id}.gmi`,
      day: date,
      // An entry carried over from an old logbook is no news to a feed reader.
      updatedAt: dateOf(writtenAt) === date ? writtenAt.toISOString() : `${date}T12:00:00Z`,
      title,
      paragraphs,
      lists: lists
        .map(({ heading, capsules }) => ({ heading, capsules: capsules.filter(veil.showsCapsule) }))
        .filter(({ capsules }) => capsules.length > 0),
    }
  })
}
