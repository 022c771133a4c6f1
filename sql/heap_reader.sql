-- Tuple layouts and visibility, as the heap reader meets them.
\i sql/include/connection.sql
SET gpucount.cache = off;
CREATE TABLE layouts (id int, flag boolean, first smallint, short text, second bigint, doomed int, long text, third int,
	c1 int, c2 int, last date) WITH (fillfactor = 60, autovacuum_enabled = off);
ALTER TABLE layouts ALTER long SET STORAGE EXTERNAL;
-- Text with one-byte and four-byte headers, compressed and out of line, and NULLs in both bytes of the bitmap.
INSERT INTO layouts
SELECT n, nullif(n % 3, 0) = 1, nullif(n % 5, 0) - 3,
	CASE WHEN n % 50 = 0 THEN repeat('c', 9000) WHEN n % 7 <> 0 THEN repeat('s', n % 140) END,
	nullif(n % 11, 0) * -5000000000, nullif(n % 2, 0), CASE WHEN n % 97 = 0 THEN repeat('x', 5000) ELSE repeat('l', n % 4) END,
	nullif(n % 13, 0), n, nullif(n % 2, 1), date '1999-12-25' + nullif(n % 17, 0)
FROM generate_series(1, 2000) n;
\set query 'SELECT first, second, third, last, count(*) FROM layouts GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4'
SELECT compare(:'query');
SELECT col, compare(format('SELECT %s, count(*) FROM layouts GROUP BY 1 ORDER BY 1', col))
FROM unnest('{id, first, second, third, last}'::text[]) col;

ALTER TABLE layouts DROP doomed;
INSERT INTO layouts (id, third) VALUES (2001, 77);
SELECT compare(:'query');

-- Old rows lack added columns; the default of the time stands in, even after it changes.
ALTER TABLE layouts ADD bare int, ADD filled bigint DEFAULT -5000000000, ADD small smallint DEFAULT -2;
ALTER TABLE layouts ALTER filled SET DEFAULT 3;
INSERT INTO layouts (id, bare, filled, small) VALUES (2002, 1, DEFAULT, NULL), (2003, NULL, NULL, 4);
SELECT bare, filled, small, count(*) FROM layouts GROUP BY 1, 2, 3 ORDER BY 1, 2, 3;
SELECT last_path();

-- HOT chains, then redirects and unused line pointers.
CREATE INDEX ON layouts (id);
BEGIN;
UPDATE layouts SET third = third + 20 WHERE id % 9 = 0;
UPDATE layouts SET third = third + 20 WHERE id % 18 = 0;
SELECT pg_stat_get_xact_tuples_hot_updated('layouts'::regclass) > 100;
COMMIT;
DELETE FROM layouts WHERE id % 10 = 1 OR id BETWEEN 500 AND 700;
SELECT compare(:'query');
VACUUM layouts;
SELECT compare(:'query');

-- The transaction's own writes, with and without workers.
BEGIN;
INSERT INTO layouts (id, third) VALUES (3000, 100), (3001, 101);
SAVEPOINT undone;
DELETE FROM layouts WHERE id % 2 = 0;
SELECT compare(:'query');
ROLLBACK TO undone;
UPDATE layouts SET third = 102 WHERE id = 3001;
SELECT compare(:'query');
-- A statement does not see its own writes.
WITH gone AS (DELETE FROM layouts WHERE id = 3001) SELECT count FROM gpu_value_counts('layouts', 'third') WHERE value = 102;
\i sql/include/parallel.sql
SELECT compare(:'query');
ROLLBACK;
SELECT compare(:'query');

\i sql/include/parallel.sql
SELECT compare(:'query');
SET parallel_leader_participation = off;
SELECT compare(:'query');
-- Workers are planned, but none can be had.
SET max_parallel_workers = 0;
SELECT compare(:'query');
DROP TABLE layouts;
