import { DEAD_DAYS, MAX_REDIRECTS } from '../../limits.ts'
import { VERSION } from '../../package.ts'
import { FIRST_BACK_OFF_SECONDS, FIRST_UNNAMED_PAUSE_SECONDS } from '../../politeness/delays.ts'
import { within } from '../../wait.ts'
import type { PageRequest, Reply, Route, SiteContext } from '../route.ts'
import { page, render } from '../templates.ts'

/** The first count of a large census takes long, and an owner on the way to a listing should not wait for it. */
const FIGURES_TIMEOUT_MS = 2000

/** Picked one by one, so that no template can print the database's password. */
function operatorOf({ settings: { server } }: SiteContext) {
  return { contact: server.contact, crawlerAddresses: server.crawlerAddresses, version: VERSION }
}

async function frontPage({ context }: PageRequest): Promise<Reply> {
  const figures = await within(FIGURES_TIMEOUT_MS, context.figures.current(), null)
  return page(context, 'index', { ...operatorOf(context), figures })
}

function crawlerPage({ context }: PageRequest): Reply {
  const { crawl, politeness, robots } = context.settings
  return page(context, 'crawler', {
    ...operatorOf(context),
    capsuleDelay: politeness.capsuleDelay,
    domainRate: politeness.domainRate,
    maxDomainRate: politeness.maxDomainRate,
    ipRate: politeness.ipRate,
    hasOverrides: politeness.domains.size + politeness.capsules.size > 0,
    revisitDays: crawl.old,
    timeout: crawl.timeout,
    maxSize: crawl.maxSize,
    maxUrls: crawl.maxUrlsPerCapsule,
    followQueries: crawl.followQueries,
    robotsMaxAge: robots.maxAge,
    mostHops: MAX_REDIRECTS,
    deadDays: DEAD_DAYS,
    firstBackOff: FIRST_BACK_OFF_SECONDS,
    unnamedPause: FIRST_UNNAMED_PAUSE_SECONDS,
  })
}

export const frontRoutes: Route[] = [
  { path: '/', answer: frontPage },
  { path: '/index.gmi', answer: frontPage },
  { path: '/crawler.gmi', answer: crawlerPage },
  {
    path: '/robots.txt',
    answer: ({ context }) => ({ status: 20, meta: 'text/plain', body: render(context, 'robots', {}) }),
  },
]
