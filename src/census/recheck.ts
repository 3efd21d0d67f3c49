import type { Settings } from '../config/settings.ts'
import { Exclusions } from '../crawl/scope/exclusions.ts'
import { CAPSULE_SCOPE, scopesOf } from '../crawl/scope/verdict.ts'
import { findSubstitute, makeUrgent } from '../db/census/urls.ts'
import { findCapsuleIds, liftBackOff, refreshDueTimes } from '../db/crawl/capsules.ts'
import { outdateScopes } from '../db/crawl/robots.ts'
import type { Database } from '../db/queryable.ts'
import { lodgerScope } from '../gemini/robots/match.ts'
import type { GeminiUrl } from '../gemini/url.ts'
import { changeCapsule } from './housekeeping.ts'
import { addSeeds } from './seeds.ts'

/**
 * Makes a URL known and due ahead of all others, under newly read robots.txt files. It ends a back-off, since the
 * asker may have mended the capsule, but no pause that the capsule itself asked for. Where a cap keeps the URL
 * out, a known one under the same files is visited in its place, so that an opt-out is still read.
 */
export async function requestVisit(
  db: Database,
  settings: Settings,
  url: GeminiUrl,
): Promise<'queued' | 'rules-only' | 'excluded' | 'capped'> {
  if ((await Exclusions.load(db)).covering(url)) return 'excluded'
  const { capped } = await addSeeds(db, settings, [url])
  const capsuleId = (await findCapsuleIds(db, [url.capsule])).get(url.capsule)
  if (capsuleId === undefined) return 'capped'
  const path = capped > 0 ? await findSubstitute(db, capsuleId, lodgerScope(url.path) ?? CAPSULE_SCOPE) : url.path
  if (path === null) return 'capped'
  await changeCapsule(db, capsuleId, async (tx) => {
    await makeUrgent(tx, { capsuleId, path })
    await outdateScopes(tx, capsuleId, scopesOf(url.path))
    await liftBackOff(tx, [capsuleId])
    await refreshDueTimes(tx, [capsuleId])
  })
  return capped > 0 ? 'rules-only' : 'queued'
}
