-- Bigtable's web table: each page's contents and the anchors that point at it, at several times.
-- Run with: bennu sql examples/web_table.sql

-- Host names are reversed, so that the pages of one domain are neighbours.
CREATE TABLE pages (
    url                 TEXT PRIMARY KEY,
    contents.html       TEXT,
    anchor."cnnsi.com"  TEXT,
    anchor."my.look.ca" TEXT
) contents.VERSIONS = 3;

-- Naming _ts stamps the cells with the time of the crawl, so crawls may arrive in any order.
UPSERT INTO pages (url, html, _ts) VALUES
    ('com.cnn.www',     '<html>Saturday',  '2026-01-03 00:00+00'),
    ('com.cnn.www',     '<html>Tuesday',   '2026-01-06 00:00+00'),
    ('com.cnn.www',     '<html>Monday',    '2026-01-05 00:00+00'),
    ('com.example.www', '<html>Example',   '2026-01-05 00:00+00');
UPSERT INTO pages (url, "my.look.ca", _ts) VALUES ('com.cnn.www', 'CNN.com', '2026-01-08 00:00+00');
UPSERT INTO pages (url, "cnnsi.com", _ts) VALUES ('com.cnn.www', 'CNN', '2026-01-09 00:00+00');

-- The present: each cell's newest version. The prefix makes this a range scan.
SELECT *, _ts FROM pages WHERE url LIKE 'com.cnn.%';

-- What was written at each time, newest first.
SELECT _version, _ts, _written, html FROM versions('pages') WHERE url = 'com.cnn.www' ORDER BY _version;

-- The web as it had been crawled before Tuesday.
SELECT url, html FROM time_range('pages', NULL, '2026-01-06 00:00+00') ORDER BY url;

-- One family, cell by cell, as HBase's shell would show it.
SELECT url, _column, _ts, _value FROM cells('pages') WHERE _family = 'anchor' ORDER BY _ts;

-- Erase the newest crawl, and the one before it is the present again.
DELETE FROM cells('pages') WHERE url = 'com.cnn.www' AND _column = 'html' AND _version = 1;
SELECT html FROM pages WHERE url = 'com.cnn.www';
