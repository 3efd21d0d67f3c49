import { inherentSkip } from '../../crawl/scope/verdict.ts'
import type { JobSpec } from '../../db/jobs/jobs.ts'
import { findUrls, insertUrls, moveUrls, type Position, type Target } from '../../db/jobs/urls.ts'
import type { Queryable } from '../../db/queryable.ts'
import { type GeminiUrl, urlAt } from '../../gemini/url.ts'
import { mostUrls } from '../limits.ts'
import type { RunCounters } from './counters.ts'

/** A way to a URL. */
export interface Way {
  readonly capsuleId: number
  readonly url: GeminiUrl
  readonly depth: number
  readonly hops: number
  readonly referrer: string | null
}

const keyOf = (capsuleId: number, path: string) => `${capsuleId}${path}`

/** The ways that lead on from a page. A link goes one deeper, while a redirect counts a hop. */
export function waysFrom(
  page: { href: string; depth: number; hops: number; redirects: boolean },
  targets: readonly Target[],
): Way[] {
  const depth = page.redirects ? page.depth : page.depth + 1
  const hops = page.redirects ? page.hops + 1 : 0
  return targets.map(([capsuleId, capsule, path]) => ({
    capsuleId,
    url: urlAt(capsule, path),
    depth,
    hops,
    referrer: page.href,
  }))
}

/**
 * Adds the URLs that a run does not have yet. Capsules are crawled side by side, so a shorter way to a page may turn
 * up after it was fetched. Then all that the page leads to comes nearer too, and may come into scope.
 */
export async function extendFrontier(
  tx: Queryable,
  ledger: RunCounters,
  spec: JobSpec,
  ways: readonly Way[],
): Promise<void> {
  const { run } = ledger
  for (let next = shortest(ways, spec); next.size > 0; ) {
    const known = await findUrls(
      tx,
      run.id,
      [...next.values()].map(({ capsuleId, url }) => ({ capsuleId, path: url.path })),
    )
    const nearer = new Map<number, Position & { href: string }>()
    for (const row of known) {
      const key = keyOf(row.capsuleId, row.path)
      const way = next.get(key)
      next.delete(key)
      if (!way || (way.depth >= row.depth && way.hops >= row.hops)) continue
      const best = merge(way, { ...way, depth: row.depth, hops: row.hops, referrer: row.referrer })
      const revived = row.crawlStatus === 'redirect-limit' && skipReason(best, spec) === null
      if (revived) ledger.reopened(row.capsuleId, 'redirect-limit')
      nearer.set(row.number, { ...positionOf(best, row.number, revived ? null : row.crawlStatus), href: way.url.href })
    }

    const added = [...next.values()].flatMap((way) => admit(ledger, spec, way) ?? [])
    if (added.length > 0) await insertUrls(tx, run.id, added)

    const sources = nearer.size > 0 ? await moveUrls(tx, run.id, [...nearer.values()]) : []
    const onward = sources.flatMap(({ number, redirects, targets }) => {
      const page = nearer.get(number)
      return page && targets ? waysFrom({ ...page, redirects }, targets) : []
    })
    next = shortest(onward, spec)
  }
}

function shortest(ways: readonly Way[], { depth }: JobSpec): Map<string, Way> {
  const best = new Map<string, Way>()
  for (const way of ways) {
    if (depth !== null && way.depth > depth) continue
    const key = keyOf(way.capsuleId, way.url.path)
    const other = best.get(key)
    best.set(key, other ? merge(way, other) : way)
  }
  return best
}

function merge(way: Way, earlier: Way): Way {
  return { ...(way.depth < earlier.depth ? way : earlier), hops: Math.min(way.hops, earlier.hops) }
}

function admit(ledger: RunCounters, spec: JobSpec, way: Way): Position | null {
  const skip = skipReason(way, spec)
  // URLs that will never be fetched get half of the room, so that they cannot crowd out the others.
  const room = mostUrls(spec.maxPages) / (skip === null ? 1 : 2)
  if (way.referrer !== null && ledger.run.urls >= room) {
    ledger.run.linksDropped++
    return null
  }
  return positionOf(way, ledger.found(way.capsuleId, skip, way.url.path.length + (way.referrer?.length ?? 0)), skip)
}

const skipReason = ({ url, hops }: Way, { followQueries }: JobSpec) => inherentSkip({ url, hops, followQueries })

function positionOf({ url, ...way }: Way, number: number, crawlStatus: string | null): Position {
  return { ...way, path: url.path, number, crawlStatus }
}
