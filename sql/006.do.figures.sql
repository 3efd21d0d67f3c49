-- Copies, activity and decay, and counts that are kept for each capsule.

ALTER TABLE urls
  -- The date that a feed on its own capsule gives it.
  ADD posted_on date,
  -- The link lines of a gemtext page, by scheme. Null for none, which takes no room.
  ADD gemini_links integer,
  ADD web_links integer,
  ADD gopher_links integer,
  ADD other_links integer,
  -- Set if it was first met on a page of its own capsule that had changed: `added` where that page gained links, else
  -- `replaced`. The latter may be a new token in an old link, so it is an update only if it has a text of its own.
  ADD addition text COLLATE "C",
  ADD detected_language text COLLATE "C";

ALTER TABLE capsules
  ADD last_tried_on date,
  -- A bit for each day, beginning with last_tried_on and going back.
  ADD tried_days bit(90) NOT NULL DEFAULT 0::bit(90),
  ADD reached_days bit(90) NOT NULL DEFAULT 0::bit(90);

-- Null for a certificate that has not been seen since this column was added, or whose key cannot be read.
ALTER TABLE certificates ADD key_fingerprint text;

-- So that the links to a popular URL can be read a part at a time.
DROP INDEX links_by_target;
CREATE INDEX links_by_target ON links (to_capsule_id, to_path, from_capsule_id);

DROP VIEW known_urls;
CREATE VIEW known_urls AS
SELECT *, recent AND status = 20 AS working,
  outcome <> 'skipped' AND (
    outcome = 'failed' OR coalesce(status BETWEEN 50 AND 59, false)
    OR (SELECT unreachable_since IS NOT NULL FROM capsules WHERE id = known.capsule_id)
  ) AS dead
FROM (
  SELECT *, coalesce(recent_until > now(), false) AS recent
  FROM (
    -- Like any answer, a 52 stays recent for 17 days past its revisit.
    -- In hours, since adding days consults the calendar for each row.
    SELECT *, answered_at + CASE status WHEN 52 THEN 107 ELSE 31 END * interval '24 hours' AS recent_until
    FROM urls
  ) dated
) known;

-- What each capsule adds to the figures. It all follows from the other tables, so it is unlogged, is in no backup, and
-- is counted again where it is missing.
CREATE UNLOGGED TABLE capsule_counts (
  capsule_id integer PRIMARY KEY REFERENCES capsules ON DELETE CASCADE,
  count_number bigint NOT NULL,
  counted_at timestamptz NOT NULL,
  -- The row holds until an answer stops being recent, the capsule is marked as changed, or one of these two differs.
  valid_until timestamptz,
  unreachable boolean,
  directory_ids integer[] NOT NULL,

  working_urls integer NOT NULL,
  linking_capsules integer NOT NULL,
  language text COLLATE "C",
  updated_on date,
  -- The root's latest status, the other capsule that it redirects to, and its hash while it works.
  root_status smallint,
  moved_to text COLLATE "C",
  root_hash bytea,
  copy_of integer,
  -- Stands for the counts of all capsules with this root hash, as they were when copy_of was decided.
  compared text,

  details json NOT NULL,
  -- The first 8 bytes of each hash among its working URLs.
  hashes bytea NOT NULL
);
-- Compressing would cost more time at each count than it saves room.
ALTER TABLE capsule_counts ALTER details SET STORAGE EXTERNAL, ALTER hashes SET STORAGE EXTERNAL;

-- Capsules whose URLs, or the links to them, have changed since they were counted. Triggers write the marks, so that
-- no writer can forget to.
CREATE UNLOGGED TABLE changed_capsules (
  capsule_id integer NOT NULL,
  -- The count that has taken the mark, and deletes it when it is saved.
  count_number bigint
);
CREATE SEQUENCE count_numbers;
CREATE INDEX changed_capsules_by_id ON changed_capsules (capsule_id);

-- Nobody waits here. A writer shares the lock on an existing mark, which keeps a count from taking it away before the
-- change is visible. If a count is taking it just now, the writer adds another.
CREATE FUNCTION mark_changed(ids integer[]) RETURNS void LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO changed_capsules SELECT id FROM unnest(ids) id
  WHERE NOT EXISTS (SELECT FROM changed_capsules WHERE capsule_id = id AND count_number IS NULL FOR KEY SHARE SKIP LOCKED);
END $$;

CREATE FUNCTION mark_changed_urls() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM mark_changed(array_agg(DISTINCT capsule_id)) FROM changed;
  RETURN NULL;
END $$;

CREATE FUNCTION mark_changed_links() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  PERFORM mark_changed(array_agg(DISTINCT to_capsule_id)) FROM changed;
  RETURN NULL;
END $$;

CREATE TRIGGER inserted AFTER INSERT ON urls REFERENCING NEW TABLE AS changed EXECUTE FUNCTION mark_changed_urls();
CREATE TRIGGER updated AFTER UPDATE ON urls REFERENCING NEW TABLE AS changed EXECUTE FUNCTION mark_changed_urls();
CREATE TRIGGER deleted AFTER DELETE ON urls REFERENCING OLD TABLE AS changed EXECUTE FUNCTION mark_changed_urls();
CREATE TRIGGER inserted AFTER INSERT ON links REFERENCING NEW TABLE AS changed EXECUTE FUNCTION mark_changed_links();
CREATE TRIGGER deleted AFTER DELETE ON links REFERENCING OLD TABLE AS changed EXECUTE FUNCTION mark_changed_links();

-- A known capsule with all that is derived about it, as of the latest count. Pages and exports read it from here.
CREATE VIEW capsule_facts AS
SELECT *,
  -- What a public page may say.
  CASE WHEN NOT EXISTS (SELECT FROM capsules WHERE name = facts.same_as AND NOT nameable) THEN same_as END
    AS public_same_as,
  coalesce(kind = 'distinct' AND updated_on > today - 90, false) AS active
FROM (
  SELECT known.*, today, kind, coalesce(working_urls, 0) AS working_urls, language, updated_on,
    CASE kind WHEN 'moved' THEN moved_to WHEN 'copy' THEN (SELECT name FROM capsules WHERE id = copy_of) END AS same_as,
    coalesce(bit_count(days.tried_days & recent_days), 0) AS days_tried,
    coalesce(bit_count(days.reached_days & recent_days), 0) AS days_reached,
    (SELECT key_fingerprint FROM certificates WHERE capsule_id = known.id AND fingerprint = known.fingerprint)
  FROM known_capsules known
  JOIN capsules days USING (id)
  LEFT JOIN capsule_counts ON capsule_id = known.id
  CROSS JOIN LATERAL (SELECT (now() AT TIME ZONE 'UTC')::date AS today) calendar
  CROSS JOIN LATERAL (
    SELECT (~ 0::bit(90)) << greatest(today - days.last_tried_on, 0) AS recent_days,
      CASE
        WHEN NOT known.working THEN NULL
        WHEN working_urls = 0 AND moved_to IS NOT NULL THEN 'moved'
        WHEN working_urls = 0 AND root_status BETWEEN 50 AND 59 THEN 'empty'
        WHEN copy_of IS NOT NULL THEN 'copy'
        ELSE 'distinct'
      END AS kind
  ) judged
) facts;
