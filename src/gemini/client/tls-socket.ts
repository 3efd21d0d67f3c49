import { constants } from 'node:crypto'
import { connect, createSecureContext, DEFAULT_CIPHERS, type SecureContext, type TLSSocket } from 'node:tls'
import { getSystemErrorName } from 'node:util'
import { addressOf } from '../host.ts'
import { crawlerAlgorithms } from '../tls-algorithms.ts'

let sharedContext: SecureContext | undefined

/** A census must reach outdated servers in order to count them. It sends no secret and trusts no certificate. */
function lenientContext(): SecureContext {
  sharedContext ??= createSecureContext({
    // With a trusted certificate, Node would call getPeerCertificate, which some curves crash.
    ca: [],
    minVersion: 'TLSv1',
    ciphers: `${DEFAULT_CIPHERS}:TLS_AES_128_CCM_SHA256:@SECLEVEL=0`,
    secureOptions: constants.SSL_OP_LEGACY_SERVER_CONNECT,
    ...crawlerAlgorithms(),
  })
  return sharedContext
}

interface Target {
  readonly host: string
  readonly address: string
  readonly port: number
  readonly sourceAddress: string | undefined
}

const readBuffer = Buffer.alloc(16 * 1024)

/** The bytes bypass the stream's own queue, so a pause holds at once and `end` never comes late. */
export function connectTls({ host, address, port, sourceAddress }: Target, onData: (chunk: Buffer) => void): TLSSocket {
  function callback(length: number): true {
    onData(Buffer.from(readBuffer.subarray(0, length)))
    return true
  }
  const options = {
    host: address,
    port,
    localAddress: sourceAddress,
    allowHalfOpen: true,
    onread: { buffer: readBuffer, callback },
    secureContext: lenientContext(),
    rejectUnauthorized: false,
    // RFC 6066 allows no address as a server name.
    ...(addressOf(host) === null && { servername: host }),
  }
  return connect(options).setNoDelay()
}

/**
 * Ask at the socket's `end`, which comes for close_notify and a bare FIN alike. Node has no public way to tell them apart,
 * but only a FIN makes libuv stop reading from TCP, and a paused socket cannot have read one.
 */
export function endedByCloseNotify(socket: TLSSocket & { _handle?: { _parent: { readStart(): number } } }): boolean {
  const refusal = socket._handle?._parent.readStart()
  return socket.isPaused() || (!!refusal && getSystemErrorName(refusal) === 'EALREADY')
}
