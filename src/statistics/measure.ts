import type { Settings } from '../config/settings.ts'
import type { Database } from '../db/queryable.ts'
import { countCapsules } from '../db/statistics/capsules.ts'
import { atOneMoment, checkWarmUp } from '../db/statistics/census.ts'
import { countLinks } from '../db/statistics/links.ts'
import type { Measurement } from '../db/statistics/measurement.ts'
import { countSizes, countUrls } from '../db/statistics/urls.ts'

/** Counts everything as of one moment, in three passes over the URLs. Pass the result to `publish` to show it. */
export async function measure(db: Database, { statistics }: Pick<Settings, 'statistics'>): Promise<Measurement> {
  await checkWarmUp(db)
  return atOneMoment(db, async (tx, { now, warmingUp }) => {
    const { urls, tallies, bytes, missingCloseNotify, ...largest } = await countUrls(tx)
    const distribution = await countSizes(tx)
    const { maxIncoming, toWorkingUrls, ...mostLinked } = await countLinks(tx, statistics.directories)
    const { capsules, certificates, tlsVersions, addresses, domains, ...lists } = await countCapsules(tx)
    const perWorkingUrl = (total: number) => (urls.working === 0 ? 0 : total / urls.working)
    return {
      figures: {
        version: 1,
        generatedAt: now.toISOString(),
        warmingUp,
        urls,
        sizes: { total: bytes, mean: perWorkingUrl(bytes), ...distribution },
        ...tallies,
        links: { maxIncoming, meanIncoming: perWorkingUrl(toWorkingUrls) },
        capsules,
        certificates,
        tls: { versions: tlsVersions, missingCloseNotify },
        addresses,
        domains,
      },
      rankings: { ...largest, ...mostLinked, ...lists },
    }
  })
}
