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
SELECT compare('SELECT id, gpu_mode(v) FROM large GROUP BY id ORDER BY 2 DESC, id LIMIT 3',
	'SELECT id, v FROM large ORDER BY v DESC, id LIMIT 3');
CREATE VIEW modes AS SELECT id, gpu_mode(v) FROM large GROUP BY id;
SELECT compare('SELECT * FROM modes ORDER BY id LIMIT 3', 'SELECT id, v FROM large ORDER BY id LIMIT 3');
SELECT compare('SELECT * FROM modes ORDER BY 2, id LIMIT 3', 'SELECT id, v FROM large ORDER BY v, id LIMIT 3');

CREATE FUNCTION stable_five() RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN RETURN 5; END';
CREATE PROCEDURE partition_large(name text, key text, VARIADIC bounds text[]) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('CREATE TABLE %I (LIKE large) PARTITION BY %s', name, key);
	FOR n IN 1..cardinality(bounds) LOOP
		EXECUTE format('CREATE TABLE %I PARTITION OF %I %s', name || n, name, bounds[n]);
	END LOOP;
	EXECUTE format('INSERT INTO %1$I SELECT id, v %% 4 FROM large; ANALYZE %1$I', name);
END $$;
CALL partition_large('hashed', 'HASH (v)', 'FOR VALUES WITH (MODULUS 2, REMAINDER 0)', 'FOR VALUES WITH (MODULUS 2, REMAINDER 1)');
CALL partition_large('hashed_pairs', 'HASH (v, id)', 'FOR VALUES WITH (MODULUS 1, REMAINDER 0)');
CALL partition_large('interleaved', 'LIST (v)', 'FOR VALUES IN (0, 3)', 'FOR VALUES IN (1, 2)');
CALL partition_large('with_default', 'LIST (v)', 'FOR VALUES IN (1)', 'DEFAULT');
CALL partition_large('listed', 'LIST (v)', 'FOR VALUES IN (0)', 'FOR VALUES IN (1)', 'FOR VALUES IN (2)', 'FOR VALUES IN (3)', 'DEFAULT');
CALL partition_large('ranged', 'RANGE (v)', 'FOR VALUES FROM (0) TO (2)', 'FOR VALUES FROM (2) TO (4)');
CALL partition_large('ranged_pairs', 'RANGE (v, id)', 'FOR VALUES FROM (0, 0) TO (1, 9)', 'FOR VALUES FROM (1, 9) TO (4, 0)');
CREATE INDEX ON ranged (id);

-- A run-time value narrows PostgreSQL's scan, so that scan runs unless the value leaves it many rows.
SELECT query, compare(query) FROM unnest(ARRAY[
	'SELECT (SELECT count(*) FROM large WHERE id <= n) FROM generate_series(1, 3) n',
	'SELECT sum(v) FROM large WHERE id > (SELECT 199990)',
	'SELECT sum(v) FROM ranged WHERE id > (SELECT 199990)',
	'SELECT sum(v) FROM (TABLE large UNION ALL TABLE large) twice WHERE id > (SELECT 199990)',
	'SELECT count(DISTINCT v) FROM large WHERE id > (SELECT 199990)',
	'SELECT gpu_mode(v) FROM large WHERE id > (SELECT 10)',
	'SELECT sum(id) FROM hashed WHERE v = stable_five()',
	'SELECT gpu_mode(id) FROM hashed WHERE v IN (stable_five(), (SELECT 6))',
	'SELECT sum(id) FROM hashed_pairs WHERE v = 1 AND id = (SELECT 1)',
	'SELECT sum(id) FROM interleaved WHERE v = (SELECT 1)',
	'SELECT sum(id) FROM with_default WHERE v = (SELECT 1)',
	'SELECT sum(id) FROM ranged_pairs WHERE v = 1 AND id = (SELECT 1)']) query;

-- Here the value can be estimated, or narrows nothing, or the node prunes as well.
SELECT query, compare(query) FROM unnest(ARRAY[
	'SELECT sum(v) FROM large WHERE id > stable_five()',
	'SELECT sum(v) FROM large WHERE v > (SELECT 10)',
	'SELECT sum(v) FROM large WHERE id > 100000 AND v <> (SELECT 10)',
	'SELECT sum(v) FROM hashed WHERE v > (SELECT 1)',
	'SELECT sum(v) FROM hashed WHERE v = (SELECT 1) OR id > 5',
	'SELECT sum(v) FROM hashed_pairs WHERE v = (SELECT 1)',
	'SELECT sum(id) FROM listed WHERE v = (SELECT 1)',
	'SELECT sum(id) FROM ranged WHERE v = (SELECT 1)']) query;

-- Planning evaluates no branch that PostgreSQL would not.
SELECT split_part(compare('SELECT sum(v) FROM large WHERE id < 50000 AND coalesce(v > 0, v > 1 / (stable_five() - 5))'), ':', 1);

-- A sorted cursor can be read backward without SCROLL, as over a Sort.
BEGIN;
DECLARE tallies CURSOR FOR SELECT v, count(*) FROM large GROUP BY v ORDER BY v;
SELECT reset_last_job() IS NOT NULL;
FETCH 3 tallies;
SELECT last_path();
FETCH BACKWARD 1 tallies;
FETCH LAST tallies;
FETCH FIRST tallies;
DECLARE nested CURSOR FOR SELECT * FROM (SELECT v, count(*) FROM large GROUP BY v ORDER BY v) sorted;
FETCH LAST nested;
FETCH BACKWARD 1 nested;
COMMIT;

DROP VIEW modes;
DROP TABLE tiny, large, hashed, hashed_pairs, interleaved, with_default, listed, ranged, ranged_pairs;
DROP ROUTINE stable_five, partition_large;
