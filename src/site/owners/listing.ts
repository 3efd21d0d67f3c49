import { urlCap } from '../../crawl/policy.ts'
import type { CapsuleProfile } from '../../db/listing/capsule.ts'
import { EXPIRING_WITHIN_DAYS } from '../../db/statistics/capsules.ts'
import { statusClass } from '../../gemini/header.ts'
import { MAX_CAPSULES_PER_DOMAIN, MAX_LINKS_PER_PAGE } from '../../limits.ts'
import { DAY_MS } from '../../time.ts'
import type { Route } from '../route.ts'
import { isUnreadable } from './listing-status.ts'
import { partRoutes, redactedPage, robotsLines, robotsOf, type Subject } from './subject.ts'
import { createSummaries } from './summary.ts'

const MAX_ROBOTS_LINES = 20
const EXPIRY_WARNING_MS = EXPIRING_WITHIN_DAYS * DAY_MS

export function listingRoutes(): Route[] {
  const summaryOf = createSummaries()
  return partRoutes('', async ({ context }, subject) => {
    const { capsule, home, part } = subject
    const data = {
      ...subject,
      urls: await summaryOf(context.db, part),
      isDue: capsule.nextVisitAt !== null && capsule.nextVisitAt <= capsule.now,
      isSlowed: capsule.pauseReason === 'slow-down' && capsule.readyAt > capsule.now,
      addresses: [...new Set([capsule.address ?? [], capsule.addresses].flat())],
      ...certificatesOf(capsule),
      robots: robotsExcerpt(subject),
      caps: {
        urls: urlCap(context.settings, { name: capsule.name, host: home.host }),
        links: MAX_LINKS_PER_PAGE,
        capsules: MAX_CAPSULES_PER_DOMAIN,
      },
    }
    return redactedPage(context, 'listing/index', data, home.host)
  })
}

function certificatesOf({ certificates, now }: CapsuleProfile) {
  const current = certificates.find((certificate) => certificate.current)
  const msLeft = current?.notAfter ? Date.parse(current.notAfter) - now.getTime() : Infinity
  return {
    certificate: current && { ...current, expired: msLeft < 0, expiresSoon: msLeft >= 0 && msLeft < EXPIRY_WARNING_MS },
    earlierCertificates: certificates.filter((certificate) => !certificate.current),
  }
}

function robotsExcerpt(subject: Subject) {
  const reading = robotsOf(subject)
  if (reading === null) return null
  const lines = robotsLines(reading)
  return {
    readAt: reading.readAt,
    status: reading.status,
    found: statusClass(reading.status) === 2,
    unreadable: isUnreadable(reading),
    lines: lines.slice(0, MAX_ROBOTS_LINES),
    hasMore: lines.length > MAX_ROBOTS_LINES,
  }
}
