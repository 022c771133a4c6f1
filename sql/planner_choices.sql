-- At default settings the node takes large scans, but nothing that PostgreSQL does faster.
\i sql/include/connection.sql
LOAD 'gpucount';
RESET gpucount.min_rows;
CREATE TABLE tiny AS SELECT n % 10 AS v FROM generate_series(1, 100) n;
CREATE TABLE large AS SELECT n AS id, n % 100 AS v FROM generate_series(1, 200000) n;
CREATE INDEX ON large (id);
VACUUM ANALYZE tiny, large;
SELECT compare('SELECT v, count(*) FROM large GROUP BY v ORDER BY v');
SELECT compare('SELECT count(DISTINCT v) FROM large');
SELECT compare('SELECT v, count(*) FROM tiny GROUP BY v ORDER BY v');
SELECT compare('SELECT count(DISTINCT v) FROM tiny');
SELECT compare('SELECT count(DISTINCT v) FROM large WHERE id BETWEEN 10 AND 50');
SELECT compare('SELECT id, count(*) FROM large GROUP BY id ORDER BY id LIMIT 3');
SELECT compare('SELECT max(DISTINCT id) FROM large');

-- An index supplies the first groups at once, but not the top ones.
SELECT compare('SELECT id, gpu_mode(v) FROM large GROUP BY id ORDER BY id LIMIT 3');
SELECT compare('SELECT id, gpu_mode(v) FROM large GROUP BY id ORDER BY 2 DESC, id LIMIT 3');

-- The planner guesses that a range with an unknown bound holds a third of the rows.
CREATE TABLE ranged (id int PRIMARY KEY, v int) PARTITION BY RANGE (id);
CREATE TABLE ranged_all PARTITION OF ranged DEFAULT;
CREATE TABLE hashed (id int, v int) PARTITION BY HASH (v);
SELECT format('CREATE TABLE hashed_%1$s PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER %1$s)', n)
FROM generate_series(0, 1) n \gexec
INSERT INTO ranged TABLE large;
INSERT INTO hashed TABLE large;
VACUUM ANALYZE ranged, hashed;
CREATE FUNCTION stable_five() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN 5; END';
SELECT query, compare(query) FROM unnest(ARRAY[
	'SELECT (SELECT count(*) FROM large WHERE id <= n) FROM generate_series(1, 3) n',
	'SELECT sum(v) FROM large WHERE id > (SELECT 199990)',
	'SELECT sum(v) FROM ranged WHERE id > (SELECT 199990)',
	'SELECT count(DISTINCT v) FROM large WHERE id > (SELECT 199990)',
	'SELECT gpu_mode(v) FROM large WHERE id > (SELECT 10)',
	'SELECT sum(id) FROM hashed WHERE v = stable_five()',
	'SELECT gpu_mode(id) FROM hashed WHERE v IN (stable_five(), (SELECT 6))',
	-- These can be estimated, or would not narrow PostgreSQL's scan either.
	'SELECT sum(v) FROM large WHERE id > stable_five()',
	'SELECT sum(v) FROM large WHERE v > (SELECT 10)',
	'SELECT sum(v) FROM hashed WHERE id > (SELECT 10)',
	'SELECT sum(v) FROM hashed WHERE v > (SELECT 10)']) query;

-- A sorted cursor can be read backward without SCROLL, as over a Sort.
BEGIN;
DECLARE tallies CURSOR FOR SELECT v, count(*) FROM large GROUP BY v ORDER BY v;
SELECT reset_last_job() IS NOT NULL;
FETCH 3 tallies;
SELECT last_path();
FETCH BACKWARD 1 tallies;
FETCH LAST tallies;
FETCH FIRST tallies;
COMMIT;

DROP TABLE tiny, large, ranged, hashed;
DROP FUNCTION stable_five;
