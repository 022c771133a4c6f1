-- Installs what the other tests share.
\i sql/include/connection.sql
CREATE EXTENSION gpucount;
\set ECHO none
\i test/reference.sql
\i sql/include/checks.sql
GRANT USAGE ON SCHEMA reference TO PUBLIC;
\set ECHO all

CREATE DOMAIN quantity AS integer CHECK (VALUE > -1000);
CREATE DOMAIN moment AS timestamptz;
-- Squares modulo a prime give uneven counts with many ties. Group 4 has only NULL values, and one key is NULL.
CREATE TABLE samples AS
SELECT id, nullif(id % 6, 5) AS k, n::smallint AS i2, n * 100003 AS i4, n * 100000000000031 AS i8,
	date '2000-01-01' + n AS d, timestamp '2000-01-01' + n * interval '1 hour' AS ts,
	timestamptz '2000-01-01 00:00+00' + n * interval '1 minute' AS tstz,
	n::quantity AS q, (timestamptz '2000-01-01 00:00+00' + n * interval '1 second')::moment AS m, 'row ' || id AS label
FROM generate_series(1, 3000) id, LATERAL (SELECT CASE WHEN id % 6 <> 4 THEN id * id % 101 - 50 END) number(n);
ANALYZE samples;
CREATE VIEW countable AS SELECT unnest('{i2, i4, i8, d, ts, tstz, q, m}'::text[]) AS col;

-- The judge itself must notice a wrong row, a missing row, a wrong order, and that no job ran.
SELECT compare('VALUES (1), (2)', 'VALUES (1), (3)');
SELECT compare('VALUES (1)', 'VALUES (1), (NULL)');
SELECT compare('VALUES (1), (2)', 'VALUES (2), (1)');
SELECT compare('VALUES (1), (2)', 'VALUES (2), (1)', ordered => false);
