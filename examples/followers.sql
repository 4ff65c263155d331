-- Who follows whom, in HBase's two classic designs.
-- Run with: bennu sql examples/followers.sql

-- WIDE: one row for each user, and one dynamic cell for each user whom they follow. The cell's name is the data.
-- A family exists once a column is declared in it.
CREATE TABLE users (name TEXT PRIMARY KEY, bio TEXT, follows.title TEXT);

UPSERT INTO users (name, bio) VALUES ('@ash', 'Trees'), ('@birch', 'Bark'), ('@cedar', 'Chests');
UPSERT INTO cells('users') (name, _family, _column, _value) VALUES
    ('@ash',   'follows', '@birch', '2026-01-02'),
    ('@ash',   'follows', '@cedar', '2026-01-05'),
    ('@birch', 'follows', '@cedar', '2026-01-03');

-- Whom does @ash follow? One row's cells, in the order of their names.
SELECT _column AS followed, _value::date AS since FROM cells('users') WHERE name = '@ash' AND _family = 'follows' ORDER BY 1;

-- Does @ash follow @cedar? One cell, however many the row has.
SELECT "@cedar" AS since FROM users(follows."@cedar" DATE) WHERE name = '@ash';

-- Who follows @cedar? No index reaches a cell's name, so this looks in every row.
SELECT name FROM cells('users') WHERE _family = 'follows' AND _column = '@cedar' ORDER BY name;

-- Unfollow.
DELETE FROM cells('users') WHERE name = '@ash' AND _family = 'follows' AND _column = '@birch';

-- TALL: one row for each pair. It has types, constraints and indexes, so prefer it in a new schema.
CREATE TABLE follows (
    follower TEXT REFERENCES users,
    followed TEXT REFERENCES users,
    since    DATE NOT NULL,
    PRIMARY KEY (follower, followed)
);
CREATE INDEX followers ON follows (followed, since DESC);

-- From the wide design to the tall one.
UPSERT INTO follows
SELECT name, _column, _value::date FROM cells('users') WHERE _family = 'follows' AND _column LIKE '@%';
UPSERT INTO follows VALUES ('@cedar', '@ash', '2026-01-07'), ('@ash', '@birch', '2026-01-08');

-- Whom does @ash follow? A range scan.
SELECT followed, since FROM follows WHERE follower = '@ash' ORDER BY followed;

-- Does @ash follow @cedar? A point lookup.
SELECT since FROM follows WHERE follower = '@ash' AND followed = '@cedar';

-- Who follows @cedar, newest first? A range of the index, which holds all that is needed.
SELECT follower, since FROM follows WHERE followed = '@cedar' ORDER BY since DESC;

-- The next page starts after the last key of the one before, and so costs the same wherever it is.
SELECT follower, followed FROM follows WHERE (follower, followed) > ('@ash', '@cedar') ORDER BY follower, followed LIMIT 2;

-- Unfollow.
DELETE FROM follows WHERE follower = '@ash' AND followed = '@birch';
