import { type Queryable, queryOne } from '../queryable.ts'
import { type Each, isoTimeSql, objectSql, rankingSql, type Tally, tallySql } from './tables.ts'

export const NEW_FOR_DAYS = 7
export const EXPIRING_WITHIN_DAYS = 30

/** The working capsules that share a domain, an address or a certificate authority. */
export interface Group {
  readonly name: string
  readonly capsules: number
  /** A few members that may be named. Once none may, the group's name would give them away. */
  readonly witnesses: readonly string[]
}

export interface CapsuleRankings {
  readonly domainsByCapsules: readonly Group[]
  readonly addressesByCapsules: readonly Group[]
  readonly authoritiesByCapsules: readonly Group[]
  readonly newCapsules: readonly { readonly capsule: string; readonly foundAt: string }[]
  readonly expiringCertificates: readonly { readonly capsule: string; readonly notAfter: string }[]
}

interface CapsuleFigures extends CapsuleRankings {
  readonly capsules: CapsuleCounts
  readonly certificates: CertificateCounts
  readonly tlsVersions: Tally
  readonly addresses: { readonly total: number; readonly ipv6: number }
  readonly domains: { readonly total: number; readonly capsulesByTld: Tally }
}

const tallyOf = (column: string) => tallySql(`SELECT ${column}, 1 FROM working`)

const groupsOf = (column: string) =>
  rankingSql(
    `SELECT ${column} COLLATE "C" AS name, count(*) AS capsules,
       (array_agg(name ORDER BY id) FILTER (WHERE nameable))[1:5] AS witnesses
     FROM working WHERE ${column} IS NOT NULL GROUP BY ${column} HAVING bool_or(nameable)`,
    'capsules DESC, name',
  )

const CAPSULE_COUNTS = {
  known: '(SELECT count(*) FROM known_capsules)',
  working: 'count(*)',
  listed: 'count(*) FILTER (WHERE nameable)',
  new: 'count(*) FILTER (WHERE is_new)',
  withRobotsTxt: 'count(*) FILTER (WHERE has_robots_txt)',
  otherPort: 'count(*) FILTER (WHERE port <> 1965)',
}
const CAPSULE_TALLIES = { ports: tallyOf('port') }
export type CapsuleCounts = Each<typeof CAPSULE_COUNTS, number> & Each<typeof CAPSULE_TALLIES, Tally>

const CERTIFICATE_COUNTS = {
  selfSigned: 'count(*) FILTER (WHERE self_signed)',
  letsEncrypt: "count(*) FILTER (WHERE authority = 'Let''s Encrypt')",
  otherAuthority: "count(*) FILTER (WHERE authority <> 'Let''s Encrypt')",
  expired: 'count(*) FILTER (WHERE not_after < now())',
  expiringSoon: 'count(*) FILTER (WHERE expiring)',
  nameMismatch: 'count(*) FILTER (WHERE NOT name_matches)',
}
const CERTIFICATE_TALLIES = {
  keyTypes: tallyOf('key_type'),
  keySizes: tallyOf("key_type || coalesce('-' || key_bits, '')"),
  signatureAlgorithms: tallyOf('signature_algorithm'),
}
export type CertificateCounts = Each<typeof CERTIFICATE_COUNTS, number> & Each<typeof CERTIFICATE_TALLIES, Tally>

const CAPSULE_FIGURES = `
  WITH working AS MATERIALIZED (
    SELECT id, name, nameable, port, domain, tld, address, tls_version, has_robots_txt, first_answer_at,
      self_signed, name_matches, key_type, key_bits, signature_algorithm, not_after,
      CASE WHEN NOT self_signed THEN coalesce(issuer_organisation, issuer) END AS authority,
      first_answer_at > now() - interval '${NEW_FOR_DAYS} days' AS is_new,
      not_after BETWEEN now() AND now() + interval '${EXPIRING_WITHIN_DAYS} days' AS expiring
    FROM known_capsules capsule
    LEFT JOIN certificates shown ON shown.capsule_id = capsule.id AND shown.fingerprint = capsule.fingerprint
    WHERE working
  )
  SELECT
    ${objectSql({ ...CAPSULE_COUNTS, ...CAPSULE_TALLIES })} AS capsules,
    ${objectSql({ ...CERTIFICATE_COUNTS, ...CERTIFICATE_TALLIES })} AS certificates,
    ${tallyOf('tls_version')} AS "tlsVersions",
    json_build_object(
      'total', count(DISTINCT address),
      'ipv6', count(DISTINCT address) FILTER (WHERE address LIKE '%:%')
    ) AS addresses,
    json_build_object('total', count(DISTINCT domain), 'capsulesByTld', ${tallyOf('tld')}) AS domains,
    ${groupsOf('domain')} AS "domainsByCapsules",
    ${groupsOf('address')} AS "addressesByCapsules",
    ${groupsOf('authority')} AS "authoritiesByCapsules",
    ${rankingSql(
      `SELECT name AS capsule, ${isoTimeSql('first_answer_at')} AS "foundAt" FROM working WHERE nameable AND is_new`,
      '"foundAt" DESC, capsule',
    )} AS "newCapsules",
    ${rankingSql(
      `SELECT name AS capsule, ${isoTimeSql('not_after')} AS "notAfter" FROM working WHERE nameable AND expiring`,
      '"notAfter", capsule',
    )} AS "expiringCertificates"
  FROM working`

export function countCapsules(db: Queryable): Promise<CapsuleFigures> {
  return queryOne(db, CAPSULE_FIGURES)
}
