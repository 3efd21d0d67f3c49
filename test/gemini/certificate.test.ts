import { X509Certificate } from 'node:crypto'
import { readFileSync } from 'node:fs'
import { createSecureContext } from 'node:tls'
import fc from 'fast-check'
import { describe, expect, it } from 'vitest'
import { describeCertificate } from '../../src/gemini/certificate.ts'
import { makeCertificate } from '../../src/gemini/server/own-certificate.ts'
import { RUNS } from './arbitraries.ts'

// Made with the openssl command. Their keys were thrown away.
const sample = (name) => new X509Certificate(readFileSync(new URL(`certificates/${name}.pem`, import.meta.url)))

describe('describeCertificate', () => {
  it.each([
    [
      'version-1',
      {
        subject: 'CN=a.test',
        selfSigned: true,
        keyType: 'rsa',
        keyBits: 1024,
        signatureAlgorithm: 'sha1WithRSAEncryption',
      },
    ],
    [
      'nameless',
      { subject: '', issuer: '', issuerOrganisation: null, selfSigned: true, keyType: 'ed25519', keyBits: 256 },
    ],
    ['alternative-names', { selfSigned: true, keyType: 'ec', keyBits: 384, signatureAlgorithm: 'ecdsa-with-SHA384' }],
    ['address-as-common-name', { signatureAlgorithm: '2.16.840.1.101.3.4.3.10' }],
    ['namesake-authority', { subject: 'CN=a.test', issuer: 'CN=a.test', selfSigned: false }],
    ['odd-names', { subject: 'O=Louve\\, Fils, O=Second, CN=é\\0A\\1B[2J', issuerOrganisation: 'Louve, Fils' }],
  ])('reads %s', (name, expected) => {
    const certificate = sample(name)
    expect(describeCertificate(certificate, 'a.test')).toMatchObject({
      ...expected,
      fingerprint: certificate.fingerprint256.replaceAll(':', '').toLowerCase(),
      notBefore: new Date(certificate.validFrom),
      notAfter: new Date(certificate.validTo),
    })
  })

  it.each([
    ['version-1', ['a.test'], ['x.a.test', '192.0.2.1']],
    ['nameless', [], ['a.test', '[::1]']],
    [
      'alternative-names',
      ['x.a.test', 'b.test', '192.0.2.1', '[2001:db8::1]'],
      ['common.test', 'a.test', 'y.x.a.test', '192.0.2.2'],
    ],
    ['address-as-common-name', ['192.0.2.1'], ['192.0.2.2']],
  ])('finds that %s names %j', (name, named, others) => {
    expect([...named, ...others].filter((host) => describeCertificate(sample(name), host).nameMatches)).toEqual(named)
  })

  it('reads the year 1 as such, and an impossible date as none', async () => {
    // The certificate lasts beyond 2049, so its end is written with a four-digit year.
    const der = new X509Certificate((await makeCertificate('a.test')).cert).raw.toString('latin1')
    const endingAt = (time) => {
      const changed = new X509Certificate(Buffer.from(der.replace(/\d{14}Z/, time), 'latin1'))
      return describeCertificate(changed, 'a.test').notAfter
    }
    expect(endingAt('00010101000000Z')).toEqual(new Date('0001-01-01T00:00:00Z'))
    expect(endingAt('99991231235959Z')).toEqual(new Date('9999-12-31T23:59:59Z'))
    expect(endingAt('20241399000000Z')).toBeNull()
  })

  it('gives storable texts for any damaged certificate that OpenSSL accepts', () => {
    const samples = ['version-1', 'nameless', 'alternative-names', 'odd-names'].map((name) => sample(name).raw)
    const isStorable = (der, place, byte) => {
      const damaged = Buffer.from(der)
      damaged[place % der.length] = byte
      const { subject, issuer, issuerOrganisation } = describeCertificate(acceptedByOpenSsl(damaged), 'a.test')
      expect(subject + issuer + issuerOrganisation).not.toMatch(/[\p{Cc}\p{Cs}]/u)
    }
    fc.assert(fc.property(fc.constantFrom(...samples), fc.nat(), fc.nat(255), isStorable), { ...RUNS, numRuns: 300 })
  })
})

function acceptedByOpenSsl(der) {
  try {
    return new X509Certificate(der)
  } catch {
    fc.pre(false)
  }
}

describe('makeCertificate', () => {
  it.each(['capsule.example', '192.0.2.1', '[2001:db8::1]'])('makes a lasting one for %s', async (host) => {
    const credentials = await makeCertificate(host)
    const made = describeCertificate(new X509Certificate(credentials.cert), host)
    expect(made).toMatchObject({ selfSigned: true, nameMatches: true, keyType: 'ec', keyBits: 256 })
    expect(made.notAfter.getFullYear() - made.notBefore.getFullYear()).toBeGreaterThan(90)
    expect(() => createSecureContext(credentials)).not.toThrow()
  })
})
