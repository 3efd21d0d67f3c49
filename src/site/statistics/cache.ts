import type { Statistics } from '../../statistics/publish.ts'
import type { PageRequest, SiteContext } from '../route.ts'

/**
 * Makes an answer once for each version of the live statistics, after which it costs no more than a static page.
 * A failure is not kept.
 */
export function cachedUntilChange<Value>(
  make: (statistics: Statistics, context: SiteContext) => Promise<Value>,
): (request: PageRequest) => Promise<Value> {
  const made = new WeakMap<Statistics, Promise<Value>>()
  return async ({ context }) => {
    const statistics = await context.figures.current()
    const value =
      made.get(statistics) ??
      make(statistics, context).catch((error: unknown) => {
        made.delete(statistics)
        throw error
      })
    made.set(statistics, value)
    return value
  }
}
