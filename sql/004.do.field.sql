-- What the crawler needs in order to be fair to real servers.

-- The latest back-off began at robots.txt, so the page that waited was never asked for.
ALTER TABLE capsules ADD failed_at_robots boolean NOT NULL DEFAULT false;

-- When a page under these rules was last fetched by anyone, and by a job. Kept only where they have a Crawl-delay.
ALTER TABLE robots ADD fetched_at timestamptz, ADD job_fetched_at timestamptz;

-- Only for a large file that is not text: when it was last read whole.
ALTER TABLE urls ADD body_read_at timestamptz;

-- The latest 44 from each address, and the pause of the whole address that two capsules have asked for.
CREATE TABLE address_pauses (
  network text COLLATE "C" PRIMARY KEY,
  capsule_id integer NOT NULL,
  slowed_at timestamptz NOT NULL DEFAULT now(),
  paused_until timestamptz
);

-- A 52 is asked again only after 90 days.
UPDATE urls SET due_at = answered_at + interval '90 days' WHERE status = 52 AND outcome = 'answered' AND due_at IS NULL;

-- /~name is the lodger's too.
UPDATE urls u SET hidden = true FROM urls home
WHERE u.path ~ '^/~[^/?]+$' AND home.capsule_id = u.capsule_id AND home.path = u.path || '/' AND home.hidden;
