-- What owners are told.

-- Links within a capsule, kept only where the target was failing when the page was fetched.
CREATE TABLE own_links (
  capsule_id integer NOT NULL,
  from_path text COLLATE "C" NOT NULL,
  to_path text COLLATE "C" NOT NULL,
  PRIMARY KEY (capsule_id, from_path, to_path),
  FOREIGN KEY (capsule_id, from_path) REFERENCES urls ON DELETE CASCADE,
  FOREIGN KEY (capsule_id, to_path) REFERENCES urls ON DELETE CASCADE
);
CREATE INDEX own_links_by_target ON own_links (capsule_id, to_path);

-- The entries of each capsule's feed, for a year. Those on expiry follow from its certificates instead.
CREATE TABLE capsule_events (
  capsule_id integer NOT NULL REFERENCES capsules ON DELETE CASCADE,
  happened_at timestamptz NOT NULL DEFAULT now(),
  -- unreachable, back, certificate or broken
  kind text COLLATE "C" NOT NULL,
  -- Why it was unreachable.
  reason text COLLATE "C",
  -- Null where the key of either certificate is unknown.
  key_changed boolean,
  -- How many URLs joined its list of broken links.
  urls integer,
  PRIMARY KEY (capsule_id, happened_at, kind)
);

-- The dead URLs that a capsule's feed has reported, for as long as it links to them.
CREATE TABLE reported_urls (
  capsule_id integer NOT NULL,
  to_capsule_id integer NOT NULL,
  to_path text COLLATE "C" NOT NULL,
  PRIMARY KEY (capsule_id, to_capsule_id, to_path)
);

-- The links from and to capsules that were visited before this have been compared with reported_urls.
ALTER TABLE census ADD links_compared_at timestamptz;

-- Until its next fetch, a dead URL's first referrer is taken to link to it still.
INSERT INTO own_links
SELECT u.capsule_id, page.path, u.path
FROM urls u JOIN urls page ON page.capsule_id = u.capsule_id AND page.path = u.referrer_path
WHERE u.dead_since IS NOT NULL AND u.referrer_capsule_id = u.capsule_id AND page.status = 20;

INSERT INTO capsule_events (capsule_id, happened_at, kind, reason)
SELECT id, unreachable_since, 'unreachable', pause_reason FROM capsules WHERE unreachable_since IS NOT NULL;
