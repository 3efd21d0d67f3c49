// Decides which of the URLs that were met become known.

import type { Settings } from '../config/settings.ts'
import { urlCap } from '../crawl/policy.ts'
import type { Exclusions } from '../crawl/scope/exclusions.ts'
import { CAPSULE_SCOPE, judgeUrl } from '../crawl/scope/verdict.ts'
import type { UrlKey } from '../db/census/results.ts'
import {
  type CapsuleRoom,
  countUrlsBelow,
  findCapsuleRooms,
  findNewOrNearer,
  insertUrls,
  lowerHops,
} from '../db/census/urls.ts'
import { recordCaps } from '../db/crawl/capsules.ts'
import type { Queryable } from '../db/queryable.ts'
import type { RowOf } from '../db/with-rows.ts'
import { lodgerScope } from '../gemini/robots/match.ts'
import { type GeminiUrl, urlAt } from '../gemini/url.ts'
import { type Cap, MAX_REDIRECTS } from '../limits.ts'
import { rejudge } from './rejudge.ts'

export interface Discovery extends UrlKey {
  readonly url: GeminiUrl
  readonly hops: number
  readonly referrer: UrlKey | null
}

export interface Admission {
  /** Of the discoveries; roots that came along with a new capsule are not counted. */
  readonly added: number
  readonly capped: number
}

/** A lodger gets no more URLs than its host has left, so that there is always room for the next one. */
export const lodgerHasRoom = (lodgerUrls: number, hostUrls: number, cap: number): boolean => lodgerUrls < cap - hostUrls

/** `discoveries` are distinct, and the caller has locked their capsules. */
export async function admit(
  tx: Queryable,
  settings: Settings,
  exclusions: Exclusions,
  discoveries: readonly Discovery[],
): Promise<Admission> {
  const unknown = new Map<number, Discovery[]>()
  const nearer: (Discovery & { knownHops: number })[] = []
  for (const { index, knownHops } of discoveries.length > 0 ? await findNewOrNearer(tx, discoveries) : []) {
    const discovery = discoveries[index]
    if (!discovery) continue
    if (knownHops !== null) nearer.push({ ...discovery, knownHops })
    else if (!unknown.get(discovery.capsuleId)?.push(discovery)) unknown.set(discovery.capsuleId, [discovery])
  }
  await lowerHops(
    tx,
    nearer.map(({ capsuleId, path, hops }) => ({ capsuleId, path, hops })),
  )
  const overLimit = nearer.filter(({ knownHops }) => knownHops > MAX_REDIRECTS)
  await rejudge(
    tx,
    settings,
    overLimit.map(({ capsuleId, url, path }) => ({ id: capsuleId, name: url.capsule, prefix: path })),
  )
  if (unknown.size === 0) return { added: 0, capped: 0 }

  const met = [...unknown.values()].flat()
  const scopes = new Set(met.map(({ path }) => lodgerScope(path) ?? CAPSULE_SCOPE)).add(CAPSULE_SCOPE)
  const rows: RowOf<typeof insertUrls>[][] = []
  const caps = new Map<number, Cap>()
  let capped = 0
  for (const capsule of await findCapsuleRooms(tx, [...unknown.keys()], [...scopes])) {
    const newUrls = withRoot(capsule, unknown.get(capsule.id) ?? [])
    const { admitted, cap } = await fitUnderCaps(tx, settings, capsule, newUrls)
    if (cap) caps.set(capsule.id, cap)
    capped += newUrls.length - admitted.length
    rows.push(admitted.map((discovery) => rowOf(discovery, capsule, exclusions, settings)))
  }
  await insertUrls(tx, rows.flat())
  await recordCaps(tx, caps)
  return { added: met.length - capped, capped }
}

/** Meeting a new capsule adds its root, ahead of anything else. */
function withRoot({ urlCount }: CapsuleRoom, newUrls: readonly Discovery[]): readonly Discovery[] {
  const [first] = newUrls
  if (urlCount > 0 || !first) return newUrls
  const root = newUrls.find(({ path }) => path === '/') ?? {
    ...first,
    url: urlAt(first.url.capsule, '/'),
    path: '/',
    hops: 0,
  }
  return [root, ...newUrls.filter(({ path }) => path !== '/')]
}

async function fitUnderCaps(tx: Queryable, settings: Settings, capsule: CapsuleRoom, newUrls: readonly Discovery[]) {
  const [first] = newUrls
  const most = first ? urlCap(settings, { name: first.url.capsule, host: first.url.host }) : 0
  if (capsule.urlCount + newUrls.length <= most / 2) return { admitted: newUrls, cap: null }
  const admitted: Discovery[] = []
  const lodgers = new Map<string, number>()
  let cap: Cap | null = null
  for (const newUrl of newUrls) {
    const hostUrls = capsule.urlCount + admitted.length
    if (hostUrls >= most) return { admitted, cap: 'urls-per-capsule' as const }
    const scope = lodgerScope(newUrl.path)
    if (scope !== null) {
      const lodgerUrls = lodgers.get(scope) ?? (await countUrlsBelow(tx, capsule.id, scope))
      const hasRoom = lodgerHasRoom(lodgerUrls, hostUrls, most)
      lodgers.set(scope, lodgerUrls + Number(hasRoom))
      if (!hasRoom) {
        cap = 'urls-per-lodger'
        continue
      }
    }
    admitted.push(newUrl)
  }
  return { admitted, cap }
}

function rowOf(discovery: Discovery, { rules }: CapsuleRoom, exclusions: Exclusions, settings: Settings) {
  const { capsuleId, path, url, hops, referrer } = discovery
  const task = { url, hops, followQueries: settings.crawl.followQueries }
  const { skip, hidden } = judgeUrl(task, (scope) => rules?.[scope], exclusions)
  return {
    capsuleId,
    path,
    hops,
    skip,
    hidden,
    referrerCapsuleId: referrer?.capsuleId ?? null,
    referrerPath: referrer?.path ?? null,
  }
}
