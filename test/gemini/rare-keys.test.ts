import { generateKeyPairSync, getCurves, X509Certificate } from 'node:crypto'
import { once } from 'node:events'
import { createServer } from 'node:tls'
import { afterAll, expect, onTestFinished, test } from 'vitest'
import { describeCertificate } from '../../src/gemini/certificate.ts'
import { fetchOnce } from '../../src/gemini/client/fetch.ts'
import { GeminiServer } from '../../src/gemini/server/server.ts'
import { parseUrl } from '../../src/gemini/url.ts'
import { visitor } from '../support/visitor.ts'

const [major, minor] = process.versions.openssl.split('.').map(Number)
const hasOpenSsl = (wantedMinor) => major > 3 || minor >= wantedMinor

function der(tag, ...parts) {
  const body = Buffer.concat(parts.map((part) => Buffer.from(part)))
  return Buffer.concat([Buffer.from([tag, 0x82, body.length >> 8, body.length & 0xff]), body])
}
const sequence = (...parts) => der(0x30, ...parts)
const attribute = (type, text) => sequence(der(6, [0x55, 4, type]), der(12, text))

/** Its signature is no real one, which no handshake looks at. */
function credentialsOn(kind, name = [der(0x31, attribute(3, 'rare.test'))]) {
  const pair = kind === 'ed448' ? generateKeyPairSync(kind) : generateKeyPairSync('ec', { namedCurve: kind })
  const algorithm = sequence(der(6, [0x2b, 0x65, 0x70]))
  const validity = sequence(der(0x17, '200101000000Z'), der(0x17, '490101000000Z'))
  const publicKey = pair.publicKey.export({ type: 'spki', format: 'der' })
  const signed = sequence(der(2, [1]), algorithm, sequence(...name), validity, sequence(...name), publicKey)
  const cert = new X509Certificate(sequence(signed, algorithm, der(3, Buffer.alloc(65)))).toString()
  return { cert, key: pair.privateKey.export({ type: 'pkcs8', format: 'pem' }) }
}

const described = ({ cert }, host = 'rare.test') => describeCertificate(new X509Certificate(cert), host)

async function crawl(options) {
  const server = createServer(options, (socket) =>
    socket.on('error', () => {}).once('data', () => socket.end('20 text/gemini\r\n')),
  )
  await once(server.listen(0, '127.0.0.1'), 'listening')
  onTestFinished(() => void server.close())
  return fetchOnce({
    url: parseUrl(`gemini://rare.test:${server.address().port}/`),
    address: '127.0.0.1',
    timeoutMs: 20_000,
    connectTimeoutMs: 20_000,
    maxSize: 1000,
    wantsCertificate: true,
    bodyUse: () => 'keep',
    signal: new AbortController().signal,
  })
}

const server = new GeminiServer({
  certificate: credentialsOn('prime256v1'),
  host: 'localhost',
  publicPort: null,
  relays: [],
  answer: async ({ fingerprint }) => ({ status: 20, meta: 'text/plain', body: String(fingerprint) }),
  onFailure: expect.unreachable,
})
const port = await server.listen({ host: '127.0.0.1', port: 0 })
afterAll(() => server.close())

test('a certificate on any curve is described', () => {
  // The Oakley curves have no identifier to write into a certificate.
  for (const curve of getCurves().filter((name) => !name.startsWith('Oakley'))) {
    expect(described(credentialsOn(curve)), curve).toMatchObject({ subject: 'CN=rare.test', nameMatches: true })
  }
})

test.each([
  ['secp256k1', 'TLSv1.2', 256],
  ['brainpoolP256r1', 'TLSv1.2', 256],
  ['brainpoolP512r1', 'TLSv1.2', 512],
  ['secp521r1', 'TLSv1.3', 521],
  ['ed448', 'TLSv1.2', 456],
  ['ed448', 'TLSv1.3', 456],
  ...(hasOpenSsl(2) ? [['brainpoolP384r1', 'TLSv1.3', 384]] : []),
])('a capsule with only %s is reached by %s', async (kind, version, keyBits) => {
  const sigalgs = kind === 'ed448' ? kind : undefined
  const answer = await crawl({ ...credentialsOn(kind), minVersion: version, maxVersion: version, sigalgs })
  expect(answer).toMatchObject({ header: { status: 20 } })
  expect(describeCertificate(answer.certificate, 'rare.test').keyBits).toBe(keyBits)
})

test.each(['secp256k1', 'brainpoolP256r1'])('a visitor is known by a certificate on %s', async (curve) => {
  const credentials = credentialsOn(curve)
  const { get } = visitor(port, { ...credentials, maxVersion: 'TLSv1.2', ecdhCurve: `P-256:${curve}` })
  expect(await get('/')).toMatchObject({ status: 20, body: described(credentials).fingerprint })
})

test.runIf(hasOpenSsl(5))('the crawler and the server both offer the post-quantum key exchange', async () => {
  const ecdhCurve = 'X25519MLKEM768'
  expect(await crawl({ ...credentialsOn('prime256v1'), ecdhCurve })).toMatchObject({ header: { status: 20 } })
  expect(await visitor(port, { ecdhCurve }).get('/')).toMatchObject({ status: 20 })
})

test.each(['A + O=B', ' "É", <x>; \\41 ', '#1'])('the organisation %j is read as written', (organisation) => {
  const name = [der(0x31, attribute(3, 'x\nO=Forged + O=Too'), attribute(10, organisation))]
  expect(described(credentialsOn('prime256v1', name)).issuerOrganisation).toBe(organisation)
})

test.each([
  ['*.a.test', 'my_den.a.test', true],
  ['*.my_host.test', 'den.my_host.test', true],
  ['*.A.test', 'den.a.test', true],
  ['*.a.test', 'x.my_den.a.test', false],
  ['*.test', 'my_den.test', false],
  ['my*.a.test', 'my_den.a.test', false],
])('whether %s covers %s: %s', (pattern, host, covers) => {
  expect(described(credentialsOn('prime256v1', [der(0x31, attribute(3, pattern))]), host).nameMatches).toBe(covers)
})
