import querystring from 'node:querystring'
import { survive } from '../background.ts'
import { isLoopback, networkOf } from '../gemini/network.ts'
import { type Chunk, isStreamed, type Reply } from '../gemini/server/reply.ts'
import type { Visit } from '../gemini/server/server.ts'
import { NOT_FOUND, type Route, redirect, type SiteContext, slowDown } from './route.ts'
import { sitePath } from './site-url.ts'
import { type Quota, TokenBuckets } from './token-buckets.ts'

const REQUESTS_PER_CLIENT: Quota = { burst: 120, refillSeconds: 0.2 }
const ROBOTS_TXT = '/robots.txt'

/** Turns a visit into its route's reply. This is the site's one error boundary: it never rejects. */
export function createDispatcher(context: SiteContext, routes: readonly Route[]): (visit: Visit) => Promise<Reply> {
  const { settings, log } = context
  const findRoute = createRouter(routes)
  const requests = new TokenBuckets(REQUESTS_PER_CLIENT)

  async function route({ url, clientAddress, fingerprint }: Visit): Promise<Reply> {
    if (!isLoopback(clientAddress)) {
      const client = networkOf(clientAddress)
      const wait = requests.wait(client)
      if (wait > 0) return slowDown(wait)
      requests.spend(client)
    }
    // PostgreSQL cannot take a NUL as text.
    if (url.path.includes('%00')) return { status: 59, meta: 'The URL holds a NUL' }

    const [, fullPath = '', rawQuery] = /^([^?]*)(?:\?(.*))?$/.exec(url.path) ?? []
    const path = belowBase(fullPath, settings.server.basePath)
    if (path === null)
      return settings.server.basePath.startsWith(fullPath.replace(/\/?$/, '/')) ? redirect(context, '/') : NOT_FOUND
    const match = findRoute(path)
    if (match === null) {
      return findRoute(`${path}/`) ? { status: 31, meta: sitePath(settings, `${path}/`) } : NOT_FOUND
    }
    const query = rawQuery === undefined ? null : querystring.unescape(rawQuery)
    return started(await match.route.answer({ path, params: match.params, query, clientAddress, fingerprint, context }))
  }

  function apologise(error: unknown, { url }: Visit): Reply {
    return survive(log, error, 'a page failed', { path: url.path }) === 'lost'
      ? { status: 41, meta: 'The database is away. Please try again in a minute' }
      : { status: 40, meta: 'This page failed. The log tells the operator why' }
  }

  return async (visit) => {
    const reply = await route(visit).catch((error: unknown) => apologise(error, visit))
    const entry = { path: visit.url.path, status: reply.status }
    if (settings.server.logVisitors) log.info({ ...entry, client: visit.clientAddress }, 'visit')
    else log.debug(entry, 'visit')
    return reply
  }
}

/** Crawlers look for robots.txt at the root only, so that one page stays there. */
function belowBase(fullPath: string, basePath: string): string | null {
  if (fullPath === ROBOTS_TXT) return fullPath
  return fullPath.startsWith(basePath) ? fullPath.slice(basePath.length - 1) : null
}

/** Takes a streamed body's first chunk while the status can still report a failure. */
async function started(reply: Reply): Promise<Reply> {
  if (!isStreamed(reply.body)) return reply
  const chunks = reply.body[Symbol.asyncIterator]()
  const first = await chunks.next()
  async function* all(): AsyncIterable<Chunk> {
    try {
      for (let next = first; !next.done; next = await chunks.next()) yield next.value
    } finally {
      await chunks.return?.()
    }
  }
  return { ...reply, body: all() }
}

interface Match {
  readonly route: Route
  readonly params: Record<string, string>
}

/** Gives a function that finds the first route for a path. */
function createRouter(routes: readonly Route[]): (path: string) => Match | null {
  const patterns = routes.map((route) => ({ route, pattern: patternOf(route.path) }))
  return (path) => {
    for (const { route, pattern } of patterns) {
      const found = pattern.exec(path)
      if (found === null) continue
      const params = Object.entries(found.groups ?? {}).map(([name, value]) => [name, querystring.unescape(value)])
      return { route, params: Object.fromEntries(params) }
    }
    return null
  }
}

function patternOf(path: string): RegExp {
  return new RegExp(`^${path.replaceAll('.', '\\.').replaceAll(/:(\w+)/g, '(?<$1>[^/]+)')}$`)
}
