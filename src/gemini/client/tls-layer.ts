import { constants } from 'node:crypto'
import type { Socket } from 'node:net'
import { Duplex } from 'node:stream'
import { connect, createSecureContext, DEFAULT_CIPHERS, type SecureContext, type TLSSocket } from 'node:tls'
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

/**
 * Starts TLS on a connected socket, in such a way that `end` means close_notify.
 *
 * A TLSSocket that owns its TCP socket reports close_notify and a bare FIN alike. This one runs over a stream that
 * passes on the bytes but never the FIN, which shows only as the `end` of `tcp`. The caller destroys both sockets.
 */
export function startTls(tcp: Socket, host: string): TLSSocket {
  const wire = new Duplex({
    read() {},
    write(chunk: Buffer, _encoding, done) {
      tcp.write(chunk)
      done()
    },
  })
  tcp.on('data', (chunk: Buffer) => wire.push(chunk))
  return connect({
    socket: wire,
    secureContext: lenientContext(),
    rejectUnauthorized: false,
    // RFC 6066 allows no address as a server name.
    ...(addressOf(host) === null && { servername: host }),
  })
}
