// Decides which of the URLs that were met become known.
import type { Settings } from '../config/settings.ts'
import { urlCap } from '../crawl/policy.ts'
import type { Exclusions } from '../crawl/scope/exclusions.ts'
import { CAPSULE_SCOPE, judgeUrl } from '../crawl/scope/verdict.ts'
import type { UrlKey } from '../db/census/results.ts'
import {
  countUrlsBelow,
  findHouseholds,
  findNews,
  type Household,
  insertUrls,
  lowerHops,
  type NewUrl,
} from '../db/census/urls.ts'
import { recordCaps } from '../db/crawl/capsules.ts'
import type { Queryable } from '../db/queryable.ts'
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
  for (const { index, knownHops } of discoveries.length > 0 ? await findNews(tx, discoveries) : []) {
    const discovery = discoveries[index]
    if (!discovery) continue
    if (knownHops !== null) nearer.push({ ...discovery, knownHops })
    else if (!unknown.get(discovery.capsuleId)?.push(discovery)) unknown.set(discovery.capsuleId, [discovery])
  }
  await lowerHops(tx, nearer)
  const overLimit = nearer.filter(({ knownHops }) => knownHops > MAX_REDIRECTS)
  await rejudge(
    tx,
    settings,
    overLimit.map(({ capsuleId, url, path }) => ({ id: capsuleId, name: url.capsule, prefix: path })),
  )
  if (unknown.size === 0) return { added: 0, capped: 0 }

  const met = [...unknown.values()].flat()
  const scopes = new Set(met.map(({ path }) => lodgerScope(path) ?? CAPSULE_SCOPE)).add(CAPSULE_SCOPE)
  const rows: NewUrl[][] = []
  const caps = new Map<number, Cap>()
  let capped = 0
  for (const household of await findHouseholds(tx, [...unknown.keys()], [...scopes])) {
    const newcomers = withRoot(household, unknown.get(household.id) ?? [])
    const { admitted, cap } = await fitUnderCaps(tx, settings, household, newcomers)
    if (cap) caps.set(household.id, cap)
    capped += newcomers.length - admitted.length
    rows.push(admitted.map((discovery) => rowOf(discovery, household, exclusions, settings)))
  }
  await insertUrls(tx, rows.flat())
  await recordCaps(tx, caps)
  return { added: met.length - capped, capped }
}

/** Meeting a new capsule adds its root, ahead of anything else. */
function withRoot({ urlCount }: Household, newcomers: readonly Discovery[]): readonly Discovery[] {
  const [first] = newcomers
  if (urlCount > 0 || !first) return newcomers
  const root = newcomers.find(({ path }) => path === '/') ?? {
    ...first,
    url: urlAt(first.url.capsule, '/'),
    path: '/',
    hops: 0,
  }
  return [root, ...newcomers.filter(({ path }) => path !== '/')]
}

async function fitUnderCaps(tx: Queryable, settings: Settings, household: Household, newcomers: readonly Discovery[]) {
  const [first] = newcomers
  const most = first ? urlCap(settings, { name: first.url.capsule, host: first.url.host }) : 0
  if (household.urlCount + newcomers.length <= most / 2) return { admitted: newcomers, cap: null }
  const admitted: Discovery[] = []
  const lodgers = new Map<string, number>()
  let cap: Cap | null = null
  for (const newcomer of newcomers) {
    const hostUrls = household.urlCount + admitted.length
    if (hostUrls >= most) return { admitted, cap: 'urls-per-capsule' as const }
    const scope = lodgerScope(newcomer.path)
    if (scope !== null) {
      const lodgerUrls = lodgers.get(scope) ?? (await countUrlsBelow(tx, household.id, scope))
      const hasRoom = lodgerHasRoom(lodgerUrls, hostUrls, most)
      lodgers.set(scope, lodgerUrls + Number(hasRoom))
      if (!hasRoom) {
        cap = 'urls-per-lodger'
        continue
      }
    }
    admitted.push(newcomer)
  }
  return { admitted, cap }
}

function rowOf(discovery: Discovery, { rules }: Household, exclusions: Exclusions, settings: Settings): NewUrl {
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
