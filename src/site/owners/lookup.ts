import { explain } from '../../census/explain.ts'
import { lodgerScope } from '../../gemini/robots/match.ts'
import { type GeminiUrl, parseTyped, urlAt } from '../../gemini/url.ts'
import { page } from '../render.ts'
import { input, redirect } from '../replies.ts'
import type { Reply, Route, SiteContext } from '../route.ts'
import { discreetPage } from './discreet-page.ts'
import { nearMatches } from './near-matches.ts'
import { findSubject, listingOf, type Subject } from './part.ts'

type Show = (context: SiteContext, url: GeminiUrl, subject: Subject) => Reply | Promise<Reply>

/** A prompt for a URL. `show` runs only if the census knows its capsule. */
function finder(path: string, prompt: string, show: Show): Route {
  return {
    path,
    async answer({ query, context }) {
      const typed = query?.trim()
      if (!typed) return input(prompt)
      const url = parseTyped(typed)
      const subject = url && (await findSubject(context, url))
      if (url && subject) return show(context, url, subject)
      const matches = await nearMatches(context.db, url?.host ?? hostPartOf(typed))
      // A single word is a search, not a name to submit.
      return page(context, 'unknown', { typed, capsule: /[.:]/.test(url?.host ?? '') && url?.capsule, matches })
    },
  }
}

/** People also paste the address of their web site. */
function hostPartOf(typed: string): string {
  return typed.toLowerCase().replace(/^[a-z]+:\/\/([^/]*).*/s, '$1')
}

const showListing: Show = (context, url, subject) => {
  const folder = url.path.replace(/\/?$/, '/')
  if (folder !== '/' && folder !== lodgerScope(folder)) return showWhy(context, url, subject)
  return redirect(context, listingOf(urlAt(url.capsule, folder)))
}

const showWhy: Show = async (context, url, subject) => {
  if (!subject.capsule.nameable) return page(context, 'listing/withheld', subject)
  const explanation = await explain(context.db, context.settings, url, 'public')
  return discreetPage(context, 'why', { ...subject, explanation }, url.host)
}

export const lookupRoutes: Route[] = [
  finder('/lookup', 'Which capsule? Type its host name or a URL', showListing),
  finder('/why', 'Which URL should Lupa explain?', showWhy),
]
