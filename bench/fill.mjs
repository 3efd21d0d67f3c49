// Fills a database by SQL with the capsules of a plan, as a round of 15 days ago would have left them. All is due.
import { planSpace } from './space.mjs'

const URLS_PER_CAPSULE = 150
const LAST_ROUND = "now() - interval '15 days'"
const pathOf = (page) =>
  `CASE WHEN ${page} = 0 THEN '/' ELSE '/gemlog/' || 2020 + ${page} % 7 || '/entry-number-' || ${page} || '.gmi' END`

/** The largest capsule has about 9,000 URLs. */
export function planStored(urls) {
  const capsules = Math.round(urls / URLS_PER_CAPSULE)
  return planSpace({ capsules, urls, flatness: capsules / 360 })
}

export async function fill(db, plan) {
  await db.query(
    `INSERT INTO capsules (name, host, port, domain, tld, domain_key, first_seen_at, first_answer_at, last_answer_at,
       address, tls_version, fingerprint, url_count, oldest_fetch_at)
     SELECT host, host, 1965, domain, 'test', domain, at, at, at, address, '1.3', encode(sha256(host::bytea), 'hex'), pages, at
     FROM (
       SELECT *, ${LAST_ROUND} + random() * interval '1 hour' AS at
       FROM json_to_recordset($1) AS (id int, host text, domain text, address text, pages int) ORDER BY id
     ) planned`,
    [JSON.stringify(plan)],
  )
  await db.query(`
    INSERT INTO certificates (capsule_id, fingerprint, key_fingerprint, subject, issuer, self_signed, name_matches, key_type,
      key_bits, signature_algorithm, not_before, not_after)
    SELECT id, fingerprint, fingerprint, 'CN=' || name, 'CN=' || name, true, true, 'ec', 256, 'ecdsa-with-SHA256', now(),
      now() + id * interval '1 day'
    FROM capsules;
    INSERT INTO robots (capsule_id, scope, rules, status, read_at)
    SELECT id, '/', '{"groups": []}', 51, oldest_fetch_at FROM capsules;
    -- By page number first, so that a capsule's rows lie scattered as after a real crawl.
    INSERT INTO urls (capsule_id, path, referrer_capsule_id, referrer_path, outcome, fetched_at, answered_at, dead_since, status,
      size, media_type, languages, truncated, wrong_encoding, close_notify, content_hash, posted_on, detected_language,
      gemini_links, web_links, text_hash, is_repeat)
    SELECT id, ${pathOf('n')}, id, ${pathOf('(n / 6)')}, 'answered', at, at,
      CASE WHEN NOT works THEN at END, CASE WHEN works THEN 20 ELSE 51 END, (100 * 1000 ^ random())::int,
      CASE WHEN is_page THEN 'text/gemini' WHEN works THEN 'image/png' END,
      CASE WHEN is_page THEN (ARRAY['en', 'fr', 'de'])[id % 5] END, false, false, id % 5 > 0,
      CASE WHEN works THEN sha256(concat(id, ' ', n)::bytea) END, CASE WHEN n % 3 = 1 THEN date '2020-01-01' + n % 2000 END,
      CASE WHEN is_page THEN 'en' END, CASE WHEN is_page THEN 10 END, CASE WHEN is_page THEN 1 END,
      CASE WHEN works THEN hashint4(n) ELSE 0 END, CASE WHEN works THEN false END
    FROM capsules, generate_series(0, url_count - 1) n,
      LATERAL (SELECT oldest_fetch_at + n * interval '3 seconds' AS at, n % 12 < 9 AS is_page, n % 12 < 11 AS works) page
    ORDER BY n / 6, id;
    -- The links that are served, but that one in ten has changed since.
    INSERT INTO links (from_capsule_id, from_path, to_capsule_id, to_path)
    SELECT id, ${pathOf('n')}, target, '/'
    FROM capsules, generate_series(0::bigint, url_count - 1) n,
      LATERAL (SELECT ((id - 1) * 7919 + n * 104729) % 5000 AS draw) drawn,
      LATERAL (SELECT 1 + draw * draw * draw * ${plan.length} / 1000000000 + (draw % 10 = 0)::int AS target) aimed
    WHERE draw < 1000 AND n % 12 < 9 AND id <> target`)
  await db.query('UPDATE census SET links_compared_at = now()')
  await db.query('VACUUM ANALYZE')
  await db.query('CHECKPOINT')
}

export async function bytesPerUrl(db) {
  const [{ bytes }] = await db.query(
    `SELECT sum(pg_total_relation_size(oid)) / (SELECT count(*) FROM urls)::float8 AS bytes
     FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r'`,
  )
  return bytes
}
