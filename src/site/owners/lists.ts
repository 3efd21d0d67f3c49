import type { UrlState } from '../../db/listing/capsule.ts'
import {
  listBacklinks,
  listBrokenUrls,
  listDeadLinks,
  listLodgers,
  listMisencodedUrls,
  listUrls,
} from '../../db/listing/urls.ts'
import type { Slice } from '../../db/queryable.ts'
import { urlAt } from '../../gemini/url.ts'
import { DEAD_DAYS } from '../../limits.ts'
import { NOT_FOUND, paged, type Route, type SiteContext } from '../route.ts'
import { pathAbout } from '../site-url.ts'
import { describeState } from './listing-status.ts'
import { partRoutes, redactedPage, robotsLines, robotsOf, type Subject } from './subject.ts'

type Load = (context: SiteContext, subject: Subject, slice: Slice) => Promise<readonly unknown[]>

const ROWS_PER_PAGE = 50

const described = (rows: readonly UrlState[]) => rows.map((row) => ({ ...row, state: describeState(row) }))

/** Each name is both the last segment of a route and a template in listing/. */
const LISTS: Readonly<Record<string, Load>> = {
  urls: async ({ db, settings }, { part, home }, slice) => {
    const urls = await listUrls(db, part, slice)
    return described(urls.map((url) => ({ ...url, why: pathAbout(settings, '/why', urlAt(home.capsule, url.path)) })))
  },
  broken: ({ db }, { part }, slice) => listBrokenUrls(db, part, slice).then(described),
  'wrong-encoding': ({ db }, { part }, slice) => listMisencodedUrls(db, part, slice),
  'dead-links': ({ db }, { part }, slice) => listDeadLinks(db, part, slice).then(described),
  backlinks: async ({ db }, { part }, slice) => {
    const links = await listBacklinks(db, part, slice)
    return links.map((link, at) => ({ ...link, isNewTarget: link.toPath !== links[at - 1]?.toPath }))
  },
  lodgers: ({ db }, { part }, slice) => listLodgers(db, part, slice),
  rules: async (_context, subject, { offset, limit }) => {
    const reading = robotsOf(subject)
    return reading ? robotsLines(reading).slice(offset, offset + limit) : []
  },
}

export const listRoutes: Route[] = Object.entries(LISTS).flatMap(([name, load]) =>
  partRoutes(name, async (request, subject) => {
    const { context } = request
    const list = await paged(request, ROWS_PER_PAGE, (slice) => load(context, subject, slice))
    if (list === null) return NOT_FOUND
    return redactedPage(context, `listing/${name}`, { ...subject, ...list, deadDays: DEAD_DAYS }, subject.home.host)
  }),
)
