import { request as callbackRequest, type IncomingResponse } from '@derhuerst/gemini'
import type { Settings } from '../config/settings.ts'
import { siteOrigin } from '../config/site-origin.ts'
import { OperatorError, UsageError } from '../errors.ts'
import { statusClass } from '../gemini/header.ts'
import { type GeminiUrl, hasQuery, parseUrl, resolveLink } from '../gemini/url.ts'
import { sitePath, siteUrl } from './site-url.ts'

const MAX_STEPS = 6
const CONNECT_TIMEOUT_MS = 10_000
const LOOPBACK_FOR: Readonly<Record<string, string>> = { '0.0.0.0': '127.0.0.1', '::': '::1' }

/** Something has the port, but says nothing. */
export class Unresponsive extends OperatorError {}

/** The successful response for a path or URL of the running capsule. Nothing else is ever contacted. */
export async function openPage(settings: Settings, pathOrUrl: string): Promise<IncomingResponse> {
  let url = ownUrl(settings, pathOrUrl.trim())
  // A form drops the query that it did not ask for. Here the user has typed it, so it answers the prompt.
  const answer = /\?.*/.exec(url.path)?.[0]
  for (let step = 0; step < MAX_STEPS; step++) {
    const response = await request(settings, url)
    const { statusCode, meta } = response
    if (statusCode === 20) return response
    response.socket.destroy()

    const isPrompt = statusCode < 20
    const reference = isPrompt && !hasQuery(url) ? answer : statusClass(statusCode) === 3 ? meta : undefined
    const next = reference === undefined ? null : resolveLink(reference, url)
    if (next === null && isPrompt) throw new UsageError(`the page asks "${meta}"; add your answer, as in 'PATH?ANSWER'`)
    if (next === null) throw new OperatorError(`${url.href} answers ${statusCode}: ${meta}`)
    url = next
  }
  throw new OperatorError(`${url.href} redirects without end`)
}

/** A path may be given with or without base-path. */
function ownUrl(settings: Settings, text: string): GeminiUrl {
  const path = text.replace(/^\/?/, '/')
  const isComplete = path.startsWith(settings.server.basePath) || path === '/robots.txt'
  const isUrl = /^[a-z]+:\/\//i.test(text)
  const url = parseUrl(isUrl ? text : siteOrigin(settings) + (isComplete ? path : sitePath(settings, path)))
  if (!url?.href.startsWith(`${siteOrigin(settings)}/`)) {
    throw new UsageError(
      `"${text}" is not a page of this capsule; give a path, or a URL below ${siteUrl(settings, '/')}`,
    )
  }
  return url
}

function request({ server }: Settings, url: GeminiUrl): Promise<IncomingResponse> {
  const [{ host, port } = url] = server.listen
  // No authority is trusted, or Node would call getPeerCertificate, which some curves crash.
  const tlsOpt = { host: LOOPBACK_FOR[host] ?? host, port, servername: '', rejectUnauthorized: false, ca: [] }
  return new Promise((resolve, reject) => {
    callbackRequest(url.href, { tlsOpt, connectTimeout: CONNECT_TIMEOUT_MS }, (error, response) => {
      // The library makes an error of a request for a client certificate.
      const answered = error?.res ?? response
      if (answered) return resolve(answered)
      const cause = error?.code ?? error?.message
      const where = `${tlsOpt.host} port ${port}`
      if (cause === 'ETIMEDOUT') return reject(new Unresponsive(`${where} has stopped responding; see "lupa status"`))
      reject(new OperatorError(`no capsule answers at ${where} (${cause}); start it with "lupa serve"`))
    })
  })
}
