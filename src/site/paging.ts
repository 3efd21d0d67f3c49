import type { Slice } from '../db/queryable.ts'
import type { PageRequest } from './route.ts'

/** Spread it into a template's data, and `{{> pager}}` links to the neighbours. */
interface Paged<Item> {
  readonly items: readonly Item[]
  readonly pager: { readonly number: number; readonly previous: string | null; readonly next: string | null }
}

/** The page that the query numbers, as in `?2`, or null if there is none. The first may be empty. */
export async function paged<Item>(
  { path, query }: PageRequest,
  size: number,
  load: (slice: Slice) => readonly Item[] | Promise<readonly Item[]>,
): Promise<Paged<Item> | null> {
  if (query && !/^[1-9]\d{0,5}$/.test(query)) return null
  const number = Number(query || 1)
  // One more than fits tells whether a page follows, without a count.
  const items = await load({ limit: size + 1, offset: (number - 1) * size })
  if (items.length === 0 && number > 1) return null

  const pathOf = (other: number) => (other === 1 ? path : `${path}?${other}`)
  const previous = number > 1 ? pathOf(number - 1) : null
  const next = items.length > size ? pathOf(number + 1) : null
  return { items: items.slice(0, size), pager: { number, previous, next } }
}
