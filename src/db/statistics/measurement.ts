import type { CapsuleCounts, CapsuleRankings, CertificateCounts } from './capsules.ts'
import type { LinkRankings } from './links.ts'
import type { Tally } from './tables.ts'
import type { SizeDistribution, SizeRankings, UrlCounts, UrlTallies } from './urls.ts'

/** The counts, in the shape of `/stats.json`. Snapshots store this, so keys may be added but never changed. */
export interface Figures extends UrlTallies {
  readonly version: 1
  readonly generatedAt: string
  readonly warmingUp: boolean
  readonly urls: UrlCounts
  readonly sizes: { readonly total: number; readonly mean: number } & SizeDistribution
  readonly links: { readonly maxIncoming: number; readonly meanIncoming: number }
  readonly capsules: CapsuleCounts
  readonly certificates: CertificateCounts
  readonly tls: { readonly versions: Tally; readonly missingCloseNotify: number }
  readonly addresses: { readonly total: number; readonly ipv6: number }
  readonly domains: { readonly total: number; readonly capsulesByTld: Tally }
}

export type Rankings = SizeRankings & LinkRankings & CapsuleRankings

/** Not fit to show as it is: a capsule that it refers to may since have opted out. */
export interface Measurement {
  readonly figures: Figures
  readonly rankings: Rankings
}
