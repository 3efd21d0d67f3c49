import { createHash, type X509Certificate } from 'node:crypto'
import { addressOf } from './host.ts'
import { signatureAlgorithmOf } from './signature-algorithm.ts'

export interface Certificate {
  /** SHA-256 of the whole certificate, in lower-case hex. */
  readonly fingerprint: string
  /** Such as `O=Example, CN=capsule.example`. It may be empty. */
  readonly subject: string
  readonly issuer: string
  readonly issuerOrganisation: string | null
  /** Signed with its own key, whatever the issuer's name claims. */
  readonly selfSigned: boolean
  readonly nameMatches: boolean
  /** `ec`, `rsa`, `ed25519` and so on, or `unknown`. */
  readonly keyType: string
  readonly keyBits: number | null
  readonly signatureAlgorithm: string
  readonly notBefore: Date | null
  readonly notAfter: Date | null
}

const MAX_TEXT_CHARS = 256
const FIXED_KEY_BITS: Readonly<Record<string, number>> = { ed25519: 256, ed448: 456 }
const OPENSSL_TIME = /^(\w{3}) +(\d+) (\d\d:\d\d:\d\d)(?:\.\d+)? ([1-9]\d{0,3}) GMT$/

/** What the census records of a certificate shown by `host`. A field that cannot be read spoils no other. */
export function describeCertificate(certificate: X509Certificate, host: string): Certificate {
  const fields = attempt(() => certificate.toLegacyObject())
  const key = attempt(() => certificate.publicKey)
  const keyType = key?.asymmetricKeyType ?? 'unknown'
  // An attribute that occurs twice comes as a list.
  const [organisation] = [fields?.issuer?.O].flat()
  return {
    fingerprint: createHash('sha256').update(certificate.raw).digest('hex'),
    subject: oneLine(attempt(() => certificate.subject) ?? ''),
    issuer: oneLine(attempt(() => certificate.issuer) ?? ''),
    issuerOrganisation: organisation ? oneLine(organisation) : null,
    selfSigned: attempt(() => key && certificate.verify(key)) ?? false,
    nameMatches: attempt(() => namesHost(certificate, host)) ?? false,
    keyType,
    keyBits: FIXED_KEY_BITS[keyType] ?? key?.asymmetricKeyDetails?.modulusLength ?? fields?.bits ?? null,
    signatureAlgorithm: attempt(() => signatureAlgorithmOf(certificate.raw)) ?? 'unknown',
    notBefore: parseTime(attempt(() => certificate.validFrom)),
    notAfter: parseTime(attempt(() => certificate.validTo)),
  }
}

/** By the alternative names, else by the common name. A wildcard stands for one whole label below a domain. */
function namesHost(certificate: X509Certificate, host: string): boolean {
  const address = addressOf(host)
  if (address === null) return certificate.checkHost(host, { partialWildcards: false }) !== undefined
  if (certificate.subjectAltName) return certificate.checkIP(address) !== undefined
  return certificate.checkHost(address, { wildcards: false }) !== undefined
}

function parseTime(text: string | undefined): Date | null {
  const [, month, day, time, year] = OPENSSL_TIME.exec(text ?? '') ?? []
  if (year === undefined) return null
  // The year is set apart: servers written in Go often leave it at 1, which Date would read as 2001.
  const date = new Date(`${month} ${day} 2000 ${time} GMT`)
  return Number.isNaN(date.setUTCFullYear(Number(year))) ? null : date
}

function oneLine(text: string): string {
  return text
    .replaceAll('\n', ', ')
    .slice(0, MAX_TEXT_CHARS)
    .replace(/[\p{Cc}\p{Cs}]/gu, '\uFFFD')
}

/** OpenSSL decodes lazily, so any getter may throw on a home-made certificate. */
function attempt<T>(read: () => T): T | undefined {
  try {
    return read()
  } catch {
    return undefined
  }
}
