import { once } from 'node:events'
import { connect, type Socket } from 'node:net'
import { request as callbackRequest, type IncomingResponse } from '@derhuerst/gemini'
import type { Settings } from '../config/settings.ts'
import { siteOrigin } from '../config/site-origin.ts'
import { codeOf, messageOf, OperatorError, UsageError } from '../errors.ts'
import { statusClass } from '../gemini/header.ts'
import { inRanges } from '../gemini/network.ts'
import { ANONYMOUS_PROXY_HEADER } from '../gemini/server/proxy-protocol.ts'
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

async function request({ server }: Settings, url: GeminiUrl): Promise<IncomingResponse> {
  const [{ host: listening, port } = url] = server.listen
  const host = LOOPBACK_FOR[listening] ?? listening
  const socket = connect({ host, port })
  try {
    await once(socket, 'connect', { signal: AbortSignal.timeout(CONNECT_TIMEOUT_MS) })
    // A relay on this machine has the same address, so the capsule takes this connection for one of its own.
    if (inRanges(server.proxyProtocol)(socket.localAddress ?? host)) socket.write(ANONYMOUS_PROXY_HEADER)
    return await requestOver(socket, url)
  } catch (error) {
    socket.destroy()
    const cause = codeOf(error) ?? messageOf(error)
    const where = `${host} port ${port}`
    if (cause === 'ETIMEDOUT' || cause === 'ABORT_ERR') {
      throw new Unresponsive(`${where} has stopped responding; see "lupa status"`)
    }
    throw new OperatorError(`no capsule answers at ${where} (${cause}); start it with "lupa serve"`)
  }
}

function requestOver(socket: Socket, url: GeminiUrl): Promise<IncomingResponse> {
  // No authority is trusted, or Node would call getPeerCertificate, which some curves crash.
  const tlsOpt = { socket, servername: '', rejectUnauthorized: false, ca: [] }
  return new Promise((resolve, reject) => {
    callbackRequest(url.href, { tlsOpt, connectTimeout: CONNECT_TIMEOUT_MS }, (error, response) => {
      // The library makes an error of a request for a client certificate.
      const answered = error?.res ?? response
      if (answered) resolve(answered)
      else reject(error)
    })
  })
}
