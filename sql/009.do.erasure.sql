-- An exclusion under which nothing is stored, not even a link to it.
ALTER TABLE exclusions ADD erased boolean NOT NULL DEFAULT false;
