import type { Settings } from '../config/settings.ts'
import { siteOrigin } from '../config/site-origin.ts'
import { type GeminiUrl, MAX_URL_BYTES } from '../gemini/url.ts'

type ServerSettings = Pick<Settings, 'server'>

/** Where a route's path is found, given base-path. */
export function sitePath({ server }: ServerSettings, path: string): string {
  return server.basePath + path.slice(1)
}

export function siteUrl(settings: ServerSettings, path: string): string {
  return siteOrigin(settings) + sitePath(settings, path)
}

/** The route of a capsule's listing. The brackets of an IPv6 address may not stand in a path. */
export function listingPath(capsule: string): string {
  return `/capsule/${encodeURI(capsule)}/`
}

/** A route with `url` for its query, or null if that is too long to be requested. */
export function pathAbout(settings: ServerSettings, route: string, url: GeminiUrl): string | null {
  const path = `${route}?${encodeURI(url.capsule + url.path)}`
  return siteUrl(settings, path).length <= MAX_URL_BYTES ? path : null
}
