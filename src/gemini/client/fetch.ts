// The crawler's client. It is built on node:tls because a census needs what Gemini libraries smooth over: the status
// as sent, the certificate, the TLS version and whether close_notify came.
import type { X509Certificate } from 'node:crypto'
import { connect, type Socket } from 'node:net'
import type { TLSSocket } from 'node:tls'
import type { FailureReason } from '../../reasons.ts'
import { onAbort } from '../../wait.ts'
import type { GeminiUrl } from '../url.ts'
import { type ReadingLimits, type Response, ResponseReader } from './response-reader.ts'
import { startTls } from './tls-layer.ts'

export interface FetchRequest extends ReadingLimits {
  readonly url: GeminiUrl
  /** The IP address to connect to. The client resolves no name, so this is the address that was vetted. */
  readonly address: string
  readonly sourceAddress?: string | undefined
  /** For the whole fetch. */
  readonly timeoutMs: number
  /** For TCP alone. */
  readonly connectTimeoutMs: number
  readonly wantsCertificate: boolean
  readonly signal: AbortSignal
}

export interface Answer extends Response {
  readonly kind: 'answer'
  /** The body was cut by time or by size. */
  readonly truncated: boolean
  /** Null if Lupa closed first. */
  readonly closeNotify: boolean | null
  /** Such as `1.3`. */
  readonly tlsVersion: string
  /** Null unless wanted. */
  readonly certificate: X509Certificate | null
}

export interface Failure {
  readonly kind: 'failure'
  readonly reason: Exclude<FailureReason, 'dns'>
  /** Whether the TCP connection was accepted. */
  readonly connected: boolean
  /** Whether the TLS handshake was completed. */
  readonly secured: boolean
  /** The system's or OpenSSL's error code, such as ECONNREFUSED. */
  readonly code: string | null
}

type Ending = 'close-notify' | 'fin' | 'tcp-error' | 'tls-error' | 'timeout' | 'too-large' | 'bad-header'

/** One request on one connection, following no redirect. Whatever the server does, only an abort rejects. */
export function fetchOnce(request: FetchRequest): Promise<Answer | Failure> {
  return new Promise((resolve, reject) => {
    request.signal.throwIfAborted()
    new Exchange(request, resolve, reject)
  })
}

class Exchange {
  readonly #request: FetchRequest
  readonly #resolve: (result: Answer | Failure) => void
  readonly #reader: ResponseReader
  readonly #tcp: Socket
  readonly #deadline: NodeJS.Timeout
  readonly #connectDeadline: NodeJS.Timeout
  readonly #ignoreAbort: () => void
  #tls: TLSSocket | null = null
  /** Null until the handshake is done. */
  #tlsVersion: string | null = null
  #certificate: X509Certificate | null = null
  #isOver = false

  constructor(request: FetchRequest, resolve: (result: Answer | Failure) => void, reject: (reason: unknown) => void) {
    this.#request = request
    this.#resolve = resolve
    this.#reader = new ResponseReader(request)
    const { address: host, sourceAddress: localAddress, url, signal } = request
    // Half-open, so that the server's FIN starts no shutdown of a socket that is about to be destroyed.
    this.#tcp = connect({ host, port: url.port, localAddress, noDelay: true, allowHalfOpen: true })
      .on('connect', () => this.#send())
      .on('end', () => this.#endAfterTls('fin'))
      .on('error', (error) => this.#endAfterTls('tcp-error', error))
    this.#deadline = setTimeout(() => this.#end('timeout'), request.timeoutMs)
    this.#connectDeadline = setTimeout(() => this.#end('timeout'), request.connectTimeoutMs)
    this.#ignoreAbort = onAbort(signal, () => {
      this.#close()
      reject(signal.reason)
    })
  }

  #send(): void {
    clearTimeout(this.#connectDeadline)
    const tls = startTls(this.#tcp, this.#request.url.host)
      .on('secureConnect', () => this.#noteHandshake(tls))
      .on('data', (chunk: Buffer) => this.#receive(chunk))
      .on('end', () => this.#end('close-notify'))
      .on('error', (error) => this.#end('tls-error', error))
    this.#tls = tls
    tls.write(`${this.#request.url.href}\r\n`)
  }

  #noteHandshake(tls: TLSSocket): void {
    const protocol = tls.getProtocol() ?? 'unknown'
    this.#tlsVersion = protocol === 'TLSv1' ? '1.0' : protocol.replace('TLSv', '')
    if (this.#request.wantsCertificate) this.#certificate = tls.getPeerX509Certificate() ?? null
  }

  #receive(chunk: Buffer): void {
    if (this.#isOver) return
    const progress = this.#reader.add(chunk)
    if (progress !== 'more') this.#end(progress)
  }

  /** The last bytes, close_notify among them, may still be on their way up through the TLS streams. */
  #endAfterTls(ending: Ending, error?: Error): void {
    setImmediate(() => this.#end(ending, error))
  }

  #end(ending: Ending, error?: NodeJS.ErrnoException): void {
    if (this.#isOver) return
    this.#close()
    this.#resolve(this.#answer(ending, error) ?? this.#failure(ending, error))
  }

  #answer(ending: Ending, error: Error | undefined): Answer | null {
    const truncated = ending === 'timeout' || ending === 'too-large'
    const response = this.#reader.finish({ wasCut: truncated || error !== undefined })
    if (response === null || this.#tlsVersion === null) return null
    return {
      kind: 'answer',
      ...response,
      truncated,
      closeNotify: truncated ? null : ending === 'close-notify',
      tlsVersion: this.#tlsVersion,
      certificate: this.#certificate,
    }
  }

  #failure(ending: Ending, error: NodeJS.ErrnoException | undefined): Failure {
    const [connected, secured] = [this.#tls !== null, this.#tlsVersion !== null]
    return { kind: 'failure', reason: this.#blame(ending), connected, secured, code: error?.code ?? null }
  }

  #blame(ending: Ending): Failure['reason'] {
    if (ending === 'timeout') return 'timeout'
    if (this.#tls === null) return 'connection'
    if (this.#tlsVersion === null || ending === 'tls-error') return 'tls'
    return ending === 'tcp-error' ? 'connection' : 'bad-header'
  }

  #close(): void {
    this.#isOver = true
    clearTimeout(this.#deadline)
    clearTimeout(this.#connectDeadline)
    this.#ignoreAbort()
    this.#tls?.destroy()
    this.#tcp.destroy()
  }
}
