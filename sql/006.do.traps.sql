-- What pages hold, as hashes, and the traps that these reveal.

ALTER TABLE urls
  -- Null for URLs that are older than this column.
  ADD first_seen_at timestamptz,
  -- The latest fetch that found another content_hash than the one before.
  ADD changed_at timestamptz,
  -- SHA-256 of the latest answer's body, if that was 2x and whole.
  ADD content_hash bytea;
ALTER TABLE urls ALTER first_seen_at SET DEFAULT now();

-- Whether any of its URLs is skipped as a trap.
ALTER TABLE capsules ADD trap_hit boolean NOT NULL DEFAULT false;
