// Node 20 does not tell how a certificate was signed, so that one field is read from its DER encoding.

/** Named as OpenSSL names them. */
const NAMES: Readonly<Record<string, string>> = {
  '1.2.840.113549.1.1.4': 'md5WithRSAEncryption',
  '1.2.840.113549.1.1.5': 'sha1WithRSAEncryption',
  '1.2.840.113549.1.1.10': 'rsassaPss',
  '1.2.840.113549.1.1.11': 'sha256WithRSAEncryption',
  '1.2.840.113549.1.1.12': 'sha384WithRSAEncryption',
  '1.2.840.113549.1.1.13': 'sha512WithRSAEncryption',
  '1.2.840.113549.1.1.14': 'sha224WithRSAEncryption',
  '1.2.840.10045.4.1': 'ecdsa-with-SHA1',
  '1.2.840.10045.4.3.1': 'ecdsa-with-SHA224',
  '1.2.840.10045.4.3.2': 'ecdsa-with-SHA256',
  '1.2.840.10045.4.3.3': 'ecdsa-with-SHA384',
  '1.2.840.10045.4.3.4': 'ecdsa-with-SHA512',
  '1.3.101.112': 'ED25519',
  '1.3.101.113': 'ED448',
}
const MAX_IDENTIFIER_BYTES = 32

/** The algorithm's name, or else its object identifier. Throws a RangeError if the bytes are not DER. */
export function signatureAlgorithmOf(der: Buffer): string {
  // Certificate ::= SEQUENCE { signed part, SEQUENCE { OBJECT IDENTIFIER, parameters }, signature }
  const signedPart = contentAt(der, contentAt(der, 0).start)
  const { start, end } = contentAt(der, contentAt(der, signedPart.end).start)
  const identifier = dotted(der.subarray(start, Math.min(end, start + MAX_IDENTIFIER_BYTES)))
  return NAMES[identifier] ?? identifier
}

/** Where the content of the element at `offset` lies, after its tag and length. */
function contentAt(der: Buffer, offset: number): { start: number; end: number } {
  const first = der.readUInt8(offset + 1)
  const lengthBytes = first < 0x80 ? 0 : first - 0x80
  const start = offset + 2 + lengthBytes
  return { start, end: start + (first < 0x80 ? first : der.readUIntBE(offset + 2, lengthBytes)) }
}

function dotted(identifier: Buffer): string {
  const numbers: number[] = []
  let number = 0
  for (const byte of identifier) {
    number = number * 128 + (byte & 0x7f)
    if (byte >= 0x80) continue
    numbers.push(number)
    number = 0
  }
  // The first number holds two arcs.
  const [both = 0, ...rest] = numbers
  const top = Math.min(2, Math.floor(both / 40))
  return [top, both - 40 * top, ...rest].join('.')
}
