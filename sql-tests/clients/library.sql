-- The small lending library that most client tests start from.
CREATE SCHEMA archive;

CREATE TABLE authors (
    id   serial PRIMARY KEY,
    name varchar(40) NOT NULL UNIQUE,
    born date
);

-- The key's columns are not in the table's order, which catalogs must get right.
CREATE TABLE books (
    slot   integer,
    shelf  char(2),
    author integer REFERENCES authors ON DELETE CASCADE,
    title  text NOT NULL,
    price  numeric(6,2) DEFAULT 9.99 CHECK (price >= 0),
    added  timestamptz,
    tags   text[],
    PRIMARY KEY (shelf, slot)
);
CREATE INDEX books_by_title ON books (title, added DESC);
COMMENT ON TABLE books IS 'What is on the shelves';
COMMENT ON COLUMN books.price IS 'In euros';

CREATE VIEW shelves AS SELECT shelf, count(*) AS books FROM books GROUP BY shelf;

CREATE TABLE archive.loans (title text, days smallint);

INSERT INTO authors (name, born) VALUES ('Austen', '1775-12-16'), ('Čapek', '1890-01-09'), ('Homer', NULL);
INSERT INTO books VALUES
    (1, 'A1', 1, 'Emma',        12.50, '2024-01-15 09:00:00+00', '{novel,"country life"}'),
    (2, 'A1', 1, 'Persuasion',   8.00, '2024-01-31 23:30:00+00', '{}'),
    (1, 'B7', 2, 'R.U.R.',      15.25, '2024-02-29 12:00:00+00', '{play,NULL}'),
    (2, 'B7', 3, 'The Odyssey',  NULL, NULL,                     NULL);
INSERT INTO archive.loans VALUES ('Emma', 14), ('Emma', 14), (E'tab\tand \\ and ''quote''', NULL);
