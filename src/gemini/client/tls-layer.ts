import { constants } from 'node:crypto'
import { connect as connectTcp, type Socket, type TcpNetConnectOpts } from 'node:net'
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

/** All sockets read into this one. By itself Node takes 64 KB for each read, which costs a twentieth of a fetch. */
const readBuffer = Buffer.alloc(64 * 1024)

/**
 * A TLSSocket that owns its TCP socket reports close_notify and a bare FIN alike. So TLS runs over `wire`, which passes
 * on the bytes but never the FIN. That shows only as the `end` of `tcp`.
 */
export function openWire(target: TcpNetConnectOpts): { tcp: Socket; wire: Duplex } {
  const wire = new Duplex({
    read() {},
    write(chunk: Buffer, _encoding, done) {
      tcp.write(chunk)
      done()
    },
  })
  function callback(length: number): true {
    wire.push(Buffer.from(readBuffer.subarray(0, length)))
    return true
  }
  // Half-open, so that the server's FIN starts no shutdown of a socket that is about to be destroyed.
  const tcp = connectTcp({ noDelay: true, allowHalfOpen: true, onread: { buffer: readBuffer, callback }, ...target })
  return { tcp, wire }
}

/** Starts TLS once the wire is connected. Its `end` means close_notify. The caller destroys both sockets. */
export function startTls(wire: Duplex, host: string): TLSSocket {
  return connect({
    socket: wire,
    secureContext: lenientContext(),
    rejectUnauthorized: false,
    // RFC 6066 allows no address as a server name.
    ...(addressOf(host) === null && { servername: host }),
  })
}
