-- The `skip` directive, an app's `finish` hook, and what it takes to repeat a run.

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
