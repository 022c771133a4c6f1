-- What the generated queries leave to chance: clock changes, pruning, parameters, errors and types.
\i sql/include/connection.sql
LOAD 'gpucount';

-- Every quarter of an hour across a gap and an overlap of the clocks, both at midnight.
CREATE TABLE ticks AS
SELECT tick AT TIME ZONE 'UTC' AS instant, tick AS local
FROM unnest('{2017-10-14, 2018-02-17}'::timestamp[]) day, generate_series(day, day + '2 days', '15 min') tick;
VACUUM ticks;
SET TimeZone = 'America/Sao_Paulo';
SELECT key, compare(format('SELECT %s, count(*) FROM ticks GROUP BY 1 ORDER BY 1', key))
FROM unnest('{"instant::date", "date_trunc(''hour'', instant)", "date_trunc(''day'', instant)", "date(local)"}'::text[]) key;
-- A local time in the gap is a later instant than the times just after it.
SELECT operator, count(*), bool_and(compare(format('SELECT instant, count(*) FROM ticks WHERE local %s %L::timestamptz
	GROUP BY 1 ORDER BY 1', operator, edge)) ~ '^agrees.*heap reader')
FROM unnest('{<, =, >=}'::text[]) operator,
	unnest('{2017-10-15 03:00+00, 2018-02-18 02:00+00}'::timestamptz[]) change,
	generate_series(change - interval '75 min', change + interval '75 min', '15 min') edge
GROUP BY 1 ORDER BY 1;
-- The cache holds the column and not its buckets, so it serves any zone.
SET TimeZone = 'Asia/Kathmandu';
SELECT compare('SELECT instant::date, count(*) FROM ticks GROUP BY 1 ORDER BY 1');
SELECT cached_blocks > 0, heap_blocks FROM gpucount_last_job;

-- An error is raised for the rows that PostgreSQL raises it for, and for no others.
INSERT INTO ticks VALUES (NULL, '4714-11-25 BC');
SELECT error_of($$SELECT date_trunc('millennium', local), count(*) FROM ticks GROUP BY 1$$);
SELECT compare($$SELECT date_trunc('millennium', local), count(*) FROM ticks WHERE instant IS NOT NULL GROUP BY 1$$);
RESET TimeZone;

-- Sums are exact past 64 bits, and have PostgreSQL's types.
CREATE TABLE large AS SELECT sign, sign * 9223372036854775807 AS v, sign * 2147483647 AS i, sign::smallint AS s
FROM unnest('{1, -1}'::int[]) sign, generate_series(1, 1000);
SELECT sign, sum(v), avg(v), sum(i), avg(i), sum(s), last_path() FROM large GROUP BY 1 ORDER BY 1;
SELECT pg_typeof(sum(v)), pg_typeof(sum(i)), pg_typeof(sum(s)), pg_typeof(avg(s)), pg_typeof(max(s)) FROM large;

-- Parameters are read at each execution, and an operand that no row gets to is not evaluated.
SET plan_cache_mode = force_generic_plan;
PREPARE share(int, int[]) AS SELECT count(*), max(i) FROM large WHERE $1 <> 0 AND i > 100 / $1 OR s = ANY ($2);
EXECUTE share(0, '{}');
EXECUTE share(1, NULL);
EXECUTE share(0, '{-1, NULL}');
SELECT last_path();
SELECT compare('SELECT n, (SELECT count(DISTINCT v) FROM large WHERE s >= n) FROM generate_series(-1, 2) n');

-- Each partition is cached by itself, and those that a parameter rules out are not read.
CREATE TABLE visits (day date, visitor int) PARTITION BY RANGE (day);
CREATE TABLE visits_old PARTITION OF visits FOR VALUES FROM (MINVALUE) TO ('2025-02-01');
CREATE TABLE visits_new PARTITION OF visits FOR VALUES FROM ('2025-02-01') TO (MAXVALUE);
INSERT INTO visits SELECT date '2025-01-22' + n % 20, n % 97 FROM generate_series(1, 400) n;
VACUUM visits;
PREPARE since(date) AS SELECT count(*), count(DISTINCT visitor) FROM visits WHERE day >= $1;
EXECUTE since('2025-02-01');
SELECT cached_blocks, heap_blocks FROM gpucount_last_job;
EXECUTE since('2025-01-31');
SELECT cached_blocks, heap_blocks FROM gpucount_last_job;
INSERT INTO visits VALUES ('2025-03-01', 1000);
EXECUTE since('2025-01-31');
SELECT cached_blocks, heap_blocks FROM gpucount_last_job;
RESET plan_cache_mode;

-- A top n by any of several aggregates needs no sort above the node.
SELECT measure, compare(query), plan_of(query) @? '$.**."Sort Key"' AS sorts
FROM unnest('{count(*), count(DISTINCT day), sum(visitor), max(day)}'::text[]) measure,
	format('SELECT visitor, count(*), count(DISTINCT day), sum(visitor), max(day) FROM visits
		GROUP BY 1 ORDER BY %s DESC, 1 LIMIT 4 OFFSET 2', measure) query;

-- A key that only relabels a column, from an Append, which supplies the key and not the column.
CREATE TABLE stock (q quantity, label text) PARTITION BY LIST (label);
CREATE TABLE stock_first PARTITION OF stock FOR VALUES IN ('row 1');
CREATE TABLE stock_others PARTITION OF stock DEFAULT;
INSERT INTO stock SELECT q, label FROM samples;
SELECT compare($$SELECT q::int, count(*) FROM stock WHERE label LIKE 'row%' AND xmin <> 0 GROUP BY 1 ORDER BY 1$$),
	compare($$SELECT DISTINCT q::int FROM stock WHERE label LIKE 'row%' AND xmin <> 0 ORDER BY 1$$);
DROP TABLE stock;

-- The rows of a SELECT DISTINCT that is only counted do not travel.
EXPLAIN (COSTS OFF) SELECT count(*) FROM (SELECT DISTINCT day, visitor FROM visits) pairs;
SELECT compare('SELECT n, (SELECT count(*) FROM (SELECT DISTINCT instant, local::date FROM ticks WHERE n > 1) d)
	FROM generate_series(1, 3) n');

-- A sliding week of distinct visitors.
SELECT compare($$SELECT DISTINCT day, gpu_count_distinct(visitor) OVER (ORDER BY day RANGE '6 days' PRECEDING) FROM visits ORDER BY 1$$,
	'SELECT DISTINCT day, (SELECT count(DISTINCT visitor) FROM visits WHERE day BETWEEN v.day - 6 AND v.day) FROM visits v ORDER BY 1');

-- Text and uuid from a child plan.
SELECT compare('SELECT visitor::text, count(*) FROM visits WHERE xmin <> 0 GROUP BY 1 ORDER BY 1'),
	compare('SELECT count(DISTINCT md5(visitor::text)::uuid) FROM visits WHERE xmin <> 0');

DROP TABLE ticks, large, visits;
