import type { Settings } from '../config/settings.ts'
import { CENSUS_DOMAIN_CAP, ensureCapsules } from '../crawl/scope/capsules.ts'
import { Exclusions } from '../crawl/scope/exclusions.ts'
import { lockCapsules, noteChange } from '../db/crawl/capsules.ts'
import type { Database } from '../db/queryable.ts'
import { type GeminiUrl, parseUrl } from '../gemini/url.ts'
import { admit } from './admission.ts'

interface Seeding {
  readonly added: number
  readonly known: number
  readonly capped: number
}

/** Makes URLs known, in one transaction. Those that are known already stay as they are. */
export async function addSeeds(db: Database, settings: Settings, urls: readonly GeminiUrl[]): Promise<Seeding> {
  if (urls.length === 0) return { added: 0, known: 0, capped: 0 }
  const ids = await ensureCapsules(db, urls, CENSUS_DOMAIN_CAP)
  const distinct = [...new Map(urls.map((url) => [url.href, url])).values()]
  const discoveries = distinct.flatMap((url) => {
    const capsuleId = ids.get(url.capsule)
    return capsuleId === undefined ? [] : [{ capsuleId, path: url.path, url, hops: 0, referrer: null }]
  })
  return db.transaction(async (tx) => {
    await lockCapsules(tx, ids.values())
    const admission = await admit(tx, settings, await Exclusions.load(tx), discoveries)
    await noteChange(tx)
    const capped = admission.capped + distinct.length - discoveries.length
    return { added: admission.added, capped, known: urls.length - admission.added - capped }
  })
}

export function withConfiguredSeeds(settings: Settings, urls: readonly GeminiUrl[]): GeminiUrl[] {
  return [...urls, ...settings.seeds.flatMap((seed) => parseUrl(seed) ?? [])]
}
