-- Jobs: the `skip` directive, an app's `finish` hook, and what it takes to repeat a run.

UPDATE jobs SET spec = '{"skips": []}' || spec;

ALTER TABLE jobs
  -- The names of the hooks that its app exports, noted when the job starts. Null if it started in an earlier format.
  ADD hooks jsonb,
  ADD app_hash text GENERATED ALWAYS AS ('sha256:' || encode(sha256(app), 'hex')) STORED,
  ADD data_hash text GENERATED ALWAYS AS ('sha256:' || encode(sha256(data), 'hex')) STORED;

ALTER TABLE job_runs
  ADD lupa_version text NOT NULL DEFAULT '0.1.0',
  -- How many seeds its job had when it ended. A repeating job may get more afterwards.
  ADD seed_count integer,
  -- Null unless it has ended and its app has `finish`. With `ok`, summary.json is the one chunk of that name.
  ADD finish_status text COLLATE "C",
  ADD finish_error text,
  -- The process that runs `finish`, for as long as it lives.
  ADD finisher integer;
ALTER TABLE job_runs ALTER lupa_version DROP DEFAULT;

-- Figures that somebody else counted. A day that also has a snapshot shows the snapshot.
CREATE TABLE imported_days (
  day date PRIMARY KEY,
  warming_up boolean NOT NULL,
  sample boolean NOT NULL,
  singles jsonb NOT NULL
);

-- While a row is in force, crawlers store nothing, so that a dataset can be read in many short queries.
CREATE UNLOGGED TABLE census_holds (id uuid PRIMARY KEY, until timestamptz NOT NULL);

-- Each time that a capsule or URL stopped being public. A dataset made since `public_since` may name it.
CREATE TABLE withdrawals (
  public_since timestamptz NOT NULL,
  withdrawn_at timestamptz NOT NULL DEFAULT now(),
  PRIMARY KEY (public_since, withdrawn_at)
);

-- A capsule may be named in the URLs of others long before it has a row.
CREATE FUNCTION withdraw_capsule() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO withdrawals VALUES ('-infinity') ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

CREATE FUNCTION withdraw_url() RETURNS trigger LANGUAGE plpgsql AS $$
BEGIN
  INSERT INTO withdrawals VALUES (coalesce(OLD.first_seen_at, '-infinity')) ON CONFLICT DO NOTHING;
  RETURN NULL;
END $$;

-- One that is met under an exclusion was withheld before it had a row.
CREATE TRIGGER withdrawn AFTER UPDATE OF opted_out, excluded ON capsules
FOR EACH ROW WHEN (OLD.nameable AND NOT NEW.nameable AND NOT (NEW.excluded AND OLD.first_seen_at IS NULL))
EXECUTE FUNCTION withdraw_capsule();
CREATE TRIGGER withdrawn AFTER UPDATE OF hidden ON urls
FOR EACH ROW WHEN (NEW.hidden AND NOT OLD.hidden) EXECUTE FUNCTION withdraw_url();

-- An exclusion under which nothing is stored, not even a link to it.
ALTER TABLE exclusions ADD erased boolean NOT NULL DEFAULT false;
