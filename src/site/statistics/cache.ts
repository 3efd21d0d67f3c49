import type { Statistics } from '../../statistics/publish.ts'
import type { PageRequest, SiteContext } from '../route.ts'

/** Gives a function that makes its value once for each key. A failure is not kept. */
export function oncePer<Key extends object, Value>(
  make: (key: Key, context: SiteContext) => Promise<Value>,
): (key: Key, context: SiteContext) => Promise<Value> {
  const made = new WeakMap<Key, Promise<Value>>()
  return (key, context) => {
    const value =
      made.get(key) ??
      make(key, context).catch((error: unknown) => {
        made.delete(key)
        throw error
      })
    made.set(key, value)
    return value
  }
}

/** Makes an answer once for each version of the live statistics, after which it costs no more than a static page. */
export function cachedUntilChange<Value>(
  make: (statistics: Statistics, context: SiteContext) => Promise<Value>,
): (request: PageRequest) => Promise<Value> {
  const valueFor = oncePer(make)
  return async ({ context }) => valueFor(await context.figures.current(), context)
}
