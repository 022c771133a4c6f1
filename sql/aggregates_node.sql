-- The aggregates on the GpuCount node.
\i sql/include/connection.sql
-- The first query of a connection is planned with the node, without LOAD.
EXPLAIN (COSTS OFF) SELECT gpu_mode(i4) FROM samples;

-- Every type, with no key and with one.
SELECT col, compare(format('SELECT %s FROM samples', five_aggregates(col))) FROM countable;
SELECT col, compare(format('SELECT k, %s FROM samples GROUP BY k ORDER BY k', five_aggregates(col))) FROM countable;
SELECT col, compare(format('SELECT %s, gpu_modes(k) FROM samples GROUP BY 1', col), ordered => false) FROM countable;
SELECT pg_typeof(gpu_mode(i2)), pg_typeof(gpu_modes(d)), pg_typeof(gpu_mode(q)), pg_typeof(gpu_distinct(m)),
	pg_typeof(gpu_mode_count(i2)), pg_typeof(gpu_count_distinct(ts)) FROM samples;

-- No rows, and only NULLs.
CREATE TABLE nothing (k int, v int);
SELECT gpu_mode(v), gpu_mode_count(v), gpu_modes(v), gpu_count_distinct(v), gpu_distinct(v) FROM nothing;
SELECT compare('SELECT k, gpu_mode(v) FROM nothing GROUP BY k');
INSERT INTO nothing VALUES (NULL, NULL), (NULL, NULL);
SELECT gpu_mode(v), gpu_mode_count(v), gpu_modes(v), gpu_count_distinct(v), gpu_distinct(v) FROM nothing;
SELECT compare(format('SELECT k, %s FROM nothing GROUP BY k', five_aggregates('v')));
SELECT compare('SELECT gpu_mode(v), gpu_count_distinct(v) FROM nothing WHERE false');

-- Several columns, expressions over the results, FILTER and HAVING.
SELECT compare('SELECT gpu_mode(i2), gpu_distinct(d), gpu_mode_count(i8), count(*), count(ts) FROM samples');
SELECT compare('SELECT gpu_mode(i2) + k, cardinality(gpu_distinct(i4)) FROM samples GROUP BY k ORDER BY k');
SELECT compare(format('SELECT %s FROM samples', five_aggregates('i4', 'FILTER (WHERE i4 % 7 <> 0)')));
SELECT compare(format('SELECT %s FROM samples WHERE xmin <> 0', five_aggregates('i4', 'FILTER (WHERE i4 % 7 <> 0)')));
SELECT compare('SELECT k, gpu_mode(i2) FILTER (WHERE k % 7 = 1), gpu_mode(i2), count(*) FILTER (WHERE i2 % 7 > 0)
	FROM samples WHERE xmin <> 0 GROUP BY k ORDER BY k');
SELECT compare('SELECT k FROM samples GROUP BY k HAVING gpu_count_distinct(i2) > 0 ORDER BY k');
SELECT compare('SELECT k, gpu_mode(i2) FROM samples GROUP BY k HAVING gpu_mode(i8) IS NOT NULL ORDER BY k DESC LIMIT 2');
SELECT compare('SELECT gpu_mode(i2) FROM samples HAVING gpu_mode_count(i2) < 0');

-- Child plans. The heap reader has no system columns.
SELECT compare('SELECT gpu_modes(i4 % 7) FROM samples WHERE xmin <> 0');
SELECT compare('SELECT id % 7, gpu_distinct(i8) FROM samples WHERE label LIKE ''%1'' AND xmin <> 0 GROUP BY 1 ORDER BY 1');
SELECT compare('SELECT a.k, gpu_mode(b.d) FROM samples a FULL JOIN samples b ON b.id = a.id * 7 GROUP BY 1 ORDER BY 1');
SELECT compare('SELECT gpu_modes(v) FROM (SELECT i4 FROM samples UNION ALL SELECT k FROM samples) both_columns(v)');

-- Rescans, with and without a changed parameter.
SELECT compare('SELECT n, (SELECT gpu_modes(i2) FROM samples WHERE id % 7 = n) FROM generate_series(0, 7) n');
SELECT compare('SELECT n, (SELECT gpu_modes(i2) FROM samples WHERE id % 7 = n AND xmin <> 0) FROM generate_series(0, 7) n');
SELECT compare('SELECT * FROM generate_series(0, 3) n,
	LATERAL (SELECT k, gpu_mode(i2) + n FROM samples GROUP BY k HAVING gpu_mode_count(i2) > n ORDER BY k LIMIT 2) top');

-- A generic plan counts anew at each execution.
CREATE TABLE votes AS SELECT unnest('{1, 1, 2, 9, 9, 9}'::int[]) AS v;
SET plan_cache_mode = force_generic_plan;
PREPARE winner AS SELECT gpu_mode(v) FROM votes;
PREPARE winner_modulo(int) AS SELECT gpu_mode(v % $1) FROM votes WHERE xmin <> 0;
EXECUTE winner;
INSERT INTO votes VALUES (2), (2), (2);
EXECUTE winner;
SELECT last_path(plan_of('EXECUTE winner'));
EXECUTE winner_modulo(4);
EXECUTE winner_modulo(7);
SELECT last_path(plan_of('EXECUTE winner_modulo(7)'));
RESET plan_cache_mode;

-- A scroll cursor, which outlives another job and its transaction.
BEGIN;
DECLARE tallies SCROLL CURSOR WITH HOLD FOR SELECT v, gpu_mode_count(v) FROM votes GROUP BY v ORDER BY v;
FETCH 2 FROM tallies;
SELECT last_path();
SELECT gpu_count_distinct(v) FROM votes;
FETCH BACKWARD 1 FROM tallies;
FETCH LAST FROM tallies;
COMMIT;
FETCH BACKWARD ALL FROM tallies;
CLOSE tallies;

-- A parallel child plan, once and rescanned.
\i sql/include/parallel.sql
SELECT compare(format('SELECT k, %s FROM samples WHERE xmin <> 0 GROUP BY k ORDER BY k', five_aggregates('i8 % 7')));
SELECT compare('SELECT n, (SELECT gpu_mode(i4 % 7) + n FROM samples WHERE xmin <> 0) FROM generate_series(1, 3) n');
DROP TABLE nothing, votes;
