import { explain } from '../../census/explain.ts'
import { requestVisit } from '../../census/recheck.ts'
import { type CapsuleProfile, isVisitPending } from '../../db/listing/capsule.ts'
import { type GeminiUrl, parseTyped } from '../../gemini/url.ts'
import { formRoutes, isYes } from '../form.ts'
import { page } from '../render.ts'
import { NOT_FOUND, redirect, slowDown } from '../replies.ts'
import type { PageRequest, Reply, Route, SiteContext } from '../route.ts'
import { pathAbout } from '../site-url.ts'
import { findSubject, PART_PATHS, requestedHome } from './part.ts'
import { VisitLimits } from './visit-limits.ts'

/** An ordinary delay is not worth a word, but a long Crawl-delay is. */
const MAX_UNMENTIONED_DELAY_MS = 30_000

/** Submitting and rechecking are one operation: asking for a visit. */
export function visitRoutes(): Route[] {
  const limits = new VisitLimits()

  async function askForVisit({ context, clientAddress }: PageRequest, url: GeminiUrl): Promise<Reply> {
    const wait = limits.take(clientAddress, url)
    if (wait > 0) return slowDown(wait)
    const result = await requestVisit(context.db, context.settings, url)
    if (result === 'queued' || result === 'rules-only') context.wake()
    if (result !== 'queued') return page(context, 'no-visit', { result, url })
    // Clients cache pages by URL, but no redirect. With a page here, a second "yes" would never reach the server.
    const progress = pathAbout(context.settings, `/visit/${Date.now().toString(36)}`, url)
    return progress === null ? showProgress(context, url) : redirect(context, progress)
  }

  const submit = formRoutes({
    path: '/submit',
    open: true,
    ask: () => 'Which capsule should Lupa visit? Type its host name or a URL',
    act(request, typed) {
      const url = parseTyped(typed)
      return url ? askForVisit(request, url) : page(request.context, 'no-visit', { result: 'unusable', typed })
    },
  })

  const recheck = (path: string) =>
    formRoutes({
      path: `${path}recheck`,
      open: true,
      ask(request) {
        const home = requestedHome(request)
        return home ? `Type yes to have Lupa visit ${home.href}` : NOT_FOUND
      },
      act(request, answer) {
        const home = isYes(answer) && requestedHome(request)
        return home ? askForVisit(request, home) : page(request.context, 'no-visit', { result: 'declined' })
      },
    })

  return [...submit, ...PART_PATHS.flatMap(recheck), progressRoute]
}

/** The stamp only keeps a client from showing an earlier visit's page out of its cache. */
const progressRoute: Route = {
  path: '/visit/:stamp',
  answer({ context, query }) {
    const url = parseTyped(query ?? '')
    return url ? showProgress(context, url) : NOT_FOUND
  },
}

async function showProgress(context: SiteContext, url: GeminiUrl): Promise<Reply> {
  const { db, settings } = context
  const subject = await findSubject(context, url)
  if (subject === null) return NOT_FOUND
  const { capsule, standing, listing } = subject
  const isPending = await isVisitPending(db, capsule.id, url.path)
  return page(context, 'visit', {
    url,
    standing,
    isPending,
    pausedUntil: isPaused(capsule) ? capsule.readyAt : null,
    explanation: isPending || standing.withheld ? null : await explain(db, settings, url, 'public'),
    listing,
  })
}

function isPaused({ readyAt, now, pauseReason }: CapsuleProfile): boolean {
  return readyAt.getTime() - now.getTime() > (pauseReason === null ? MAX_UNMENTIONED_DELAY_MS : 0)
}
