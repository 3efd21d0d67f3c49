-- What pages hold, as hashes, and the traps that these reveal.

-- In this order, the columns need the least padding.
ALTER TABLE urls
  -- SHA-256 of the latest answer's body, if that was 2x and whole.
  ADD content_hash bytea,
  -- Whether another URL of the capsule showed its text first. Null without a text.
  ADD is_repeat boolean,
  -- A repeat has led to it, which counts in favour of that repeat's text, once.
  ADD is_credited boolean,
  -- Null for URLs that are older than this column.
  ADD first_seen_at timestamptz,
  -- The latest fetch that found another content_hash than the one before.
  ADD changed_at timestamptz,
  -- When a page last linked or redirected to it. Kept up only while it may be removed: while it is dead, and from when
  -- it became a repeat or a redirect.
  ADD linked_at timestamptz,
  -- A short hash of the latest answer's text without its link targets: 0 unless that was 2x, null before the first.
  ADD text_hash integer,
  -- The text_hash of the repeats through which it was reached. Null once a page with a text of its own links to it.
  ADD behind integer;
ALTER TABLE urls ALTER first_seen_at SET DEFAULT now();
CREATE INDEX urls_by_text ON urls (capsule_id, text_hash) WHERE NOT is_repeat;

-- Whether any of its URLs is skipped as a trap.
ALTER TABLE capsules ADD trap_hit boolean NOT NULL DEFAULT false;

ALTER TABLE job_urls ADD text_hash integer, ADD behind integer, ADD is_repeat boolean, ADD is_credited boolean;
CREATE INDEX job_urls_by_text ON job_urls (capsule_id, text_hash) WHERE NOT is_repeat;

-- What came of following the links of pages that repeat a text.
CREATE TABLE repeated_texts (
  capsule_id integer NOT NULL,
  text_hash integer NOT NULL,
  -- Null for the census.
  run_id integer REFERENCES job_runs ON DELETE CASCADE,
  -- Fetches that brought something new, and those since the last such one.
  finds integer NOT NULL,
  misses integer NOT NULL,
  -- The other texts that repeats behind it showed. A find behind one of them counts for this one too.
  leads_to integer[] NOT NULL,
  is_trap boolean NOT NULL,
  UNIQUE NULLS NOT DISTINCT (capsule_id, text_hash, run_id)
);

-- Links to dead URLs were not noted, so every one gets the time to be seen again.
UPDATE urls SET linked_at = now()
WHERE dead_since IS NOT NULL OR capsule_id IN (SELECT id FROM capsules WHERE unreachable_since IS NOT NULL);

-- What only the former path rule skipped is put behind a text that no page shows. The next round tries these URLs
-- for as long as they bring something new.
UPDATE urls SET behind = 0 WHERE reason = 'trap' AND split_part(path, '?', 1) || '/' !~ '(/[^/]*)\1{4}/';
UPDATE capsules SET trap_hit = true WHERE id IN (SELECT capsule_id FROM urls WHERE reason = 'trap');

UPDATE capsules SET cap_hit = 'urls-per-capsule' WHERE cap_hit = 'urls-per-lodger';
