import { isUtf8 } from 'node:buffer'
import type { Duplex } from 'node:stream'
import { type GeminiUrl, MAX_URL_BYTES, parseUrl } from '../url.ts'

export const CRLF = Buffer.from('\r\n')

type Judgement =
  | { readonly kind: 'accepted'; readonly url: GeminiUrl }
  | { readonly kind: 'refused'; readonly status: 53 | 59; readonly meta: string }

const malformed = (meta: string): Judgement => ({ kind: 'refused', status: 59, meta })
const foreign = (meta: string): Judgement => ({ kind: 'refused', status: 53, meta })

/** Calls back with the bytes before the first CRLF, or with too many bytes, and leaves the socket paused. */
export function readRequestLine(socket: Duplex, onLine: (line: Buffer) => void): void {
  let received = Buffer.alloc(0)
  const giveUp = () => socket.end()
  const collect = (chunk: Buffer) => {
    received = Buffer.concat([received, chunk])
    const end = received.indexOf(CRLF)
    if (end < 0 && received.length < MAX_URL_BYTES + CRLF.length) return
    socket.pause().off('data', collect).off('end', giveUp)
    onLine(end < 0 ? received : received.subarray(0, end))
  }
  socket.on('data', collect).on('end', giveUp)
}

/** Whether a request line is well formed and meant for the capsule at `own`. */
export function judgeRequest(line: Buffer, own: { readonly host: string; readonly port: number }): Judgement {
  if (line.length > MAX_URL_BYTES) return malformed(`The URL is over ${MAX_URL_BYTES} bytes`)
  if (!isUtf8(line)) return malformed('The URL is not UTF-8')
  const text = line.toString()
  const [, scheme, authority = '', path = ''] = /^([a-z][a-z\d+.-]*):(?:\/\/([^/?#]*))?([^?#]*)/i.exec(text) ?? []
  if (scheme === undefined) return malformed('Send an absolute URL')
  if (authority.includes('@')) return malformed('The URL has userinfo')
  if (text.includes('#')) return malformed('The URL has a fragment')
  if (scheme.toLowerCase() !== 'gemini') return foreign('Only gemini:// is served here')
  if (climbsAboveRoot(path)) return malformed('The path leads above the root')

  const url = /\p{Cc}/u.test(text) || !URL.canParse(text) ? null : parseUrl(text)
  if (url === null) return malformed('The URL is malformed')
  if (url.host !== own.host || url.port !== own.port) return foreign(`Only ${own.host}:${own.port} is served here`)
  return { kind: 'accepted', url }
}

function climbsAboveRoot(path: string): boolean {
  let depth = 0
  for (const segment of path.replaceAll(/%2e/gi, '.').split('/').slice(1)) {
    if (segment === '..') depth--
    else if (segment !== '.') depth++
    if (depth < 0) return true
  }
  return false
}
