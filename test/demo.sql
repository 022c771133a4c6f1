-- Runs a dashboard, and then each operation, beside stock PostgreSQL. Stops if their answers differ.
\set events 1000000
\set rows 2000000
\set elements 500000

CREATE EXTENSION gpucount;
SELECT format('Engine: %s (%s)', engine, concat_ws('; ', device, reason)) FROM gpucount_status;

\echo Loading :events events, :rows rows of integers, and arrays of :elements elements...
SET timezone = 'UTC';
\ir workload/events.sql
INSERT INTO events SELECT * FROM event_rows(1, :events, :events);
\ir workload/rows.sql
INSERT INTO t SELECT * FROM workload_rows(1, :rows);
CREATE TABLE arrays (keys bigint[], vals bigint[]);
ALTER TABLE arrays ALTER keys SET STORAGE EXTERNAL, ALTER vals SET STORAGE EXTERNAL;
INSERT INTO arrays
	SELECT array_agg(k ORDER BY k, skewed), array_agg(skewed ORDER BY k, skewed) FROM workload_rows(1, :elements);
CREATE VIEW elements AS SELECT e.* FROM arrays, unnest(keys, vals) WITH ORDINALITY e(key, value, ordinal);
-- Or the first timed query would pay for setting the hint bits.
VACUUM ANALYZE;

CREATE TABLE operations (place serial, name text, ours text, stock text);
INSERT INTO operations (name, ours, stock) VALUES
	('gpu_mode',
		'SELECT gpu_mode(dense) FROM t',
		'SELECT mode() WITHIN GROUP (ORDER BY dense) FROM t'),
	('gpu_mode_count',
		'SELECT gpu_mode_count(small) FROM t',
		'SELECT count(*) FROM t GROUP BY small ORDER BY 1 DESC LIMIT 1'),
	('gpu_modes',
		'SELECT gpu_modes(k) FROM t',
		'SELECT array_agg(k ORDER BY k)
			FROM (SELECT k FROM t GROUP BY k ORDER BY count(*) DESC FETCH FIRST ROW WITH TIES) tied'),
	('gpu_count_distinct',
		'SELECT gpu_count_distinct(wide) FROM t',
		'SELECT count(DISTINCT wide) FROM t'),
	('gpu_distinct',
		'SELECT k, gpu_distinct(skewed) FROM t GROUP BY k',
		'SELECT k, array_agg(DISTINCT skewed) FROM t GROUP BY k'),
	('gpu_value_counts',
		$$SELECT * FROM gpu_value_counts('t', 'dense', top => 10)$$,
		'SELECT dense, count(*) FROM t GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10'),
	('gpu_histogram',
		$$SELECT * FROM gpu_histogram('t', 'dense', lo => 0, width => 10000)$$,
		'SELECT edge, count, sum(count) OVER (ORDER BY edge)
			FROM (SELECT dense / 10000 * 10000 AS edge, count(*) FROM t GROUP BY 1) bins'),
	('gpu_grouped_distinct',
		$$SELECT * FROM gpu_grouped_distinct('t', 'k', 'skewed')$$,
		'SELECT k, skewed, count(*) FROM t GROUP BY 1, 2 ORDER BY 1, 2'),
	('gpu_segment_bounds',
		$$SELECT * FROM gpu_segment_bounds('t', 'k', 'skewed')$$,
		'SELECT k, skewed, sum(count(*)) OVER (ORDER BY k, skewed) AS run_end, sum(count(*)) OVER (ORDER BY k)
			FROM t GROUP BY 1, 2'),
	('gpu_array_value_counts',
		'SELECT counts.* FROM arrays, gpu_array_value_counts(vals, ignore => 0) counts',
		'SELECT value, count(*) FROM arrays, unnest(vals) value WHERE value <> 0 GROUP BY 1 ORDER BY 1'),
	('gpu_array_histogram',
		'SELECT bins.* FROM arrays, gpu_array_histogram(keys, dense => false) bins',
		'SELECT key, count(*), sum(count(*)) OVER (ORDER BY key) FROM arrays, unnest(keys) key GROUP BY 1'),
	('gpu_array_grouped_distinct',
		'SELECT pairs.* FROM arrays, gpu_array_grouped_distinct(keys, vals) pairs',
		'SELECT key, value, count(*) FROM elements GROUP BY 1, 2 ORDER BY 1, 2'),
	('gpu_array_segment_bounds',
		'SELECT bounds.* FROM arrays, gpu_array_segment_bounds(keys, vals) bounds',
		'SELECT ordinal, max(ordinal) OVER (PARTITION BY key, value) AS run_end, max(ordinal) OVER (PARTITION BY key)
			FROM elements'),
	-- Plain SQL is its own stock spelling.
	('plain GROUP BY', 'SELECT small, count(*) FROM t GROUP BY 1', NULL),
	('plain count(DISTINCT)', 'SELECT k, count(DISTINCT dense) FROM t GROUP BY 1', NULL),
	('plain SELECT DISTINCT', 'SELECT DISTINCT day FROM t', NULL),
	('plain mode()', 'SELECT mode() WITHIN GROUP (ORDER BY small DESC) FROM t', NULL);

CREATE TABLE dashboard (LIKE operations INCLUDING DEFAULTS);
INSERT INTO dashboard (name, ours) VALUES
	('top countries',
		'SELECT country, count(*) FROM events GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 10'),
	('daily users',
		$$SELECT (at AT TIME ZONE 'America/New_York')::date, count(DISTINCT user_id) FROM events GROUP BY 1$$),
	('monthly revenue',
		$$SELECT date_trunc('month', at), sum(price * quantity * (1 - discount)) FROM events GROUP BY 1$$),
	('sales by category',
		'SELECT p.category, count(*), sum(e.price) FROM events e JOIN products p ON p.id = e.product_id GROUP BY 1'),
	('slow requests',
		'SELECT device, percentile_disc(0.99) WITHIN GROUP (ORDER BY latency_ms) FROM events GROUP BY 1');

CREATE FUNCTION time_into(answer text, query text, enable boolean) RETURNS numeric LANGUAGE plpgsql AS $$
DECLARE
	started timestamptz := clock_timestamp();
BEGIN
	PERFORM set_config('gpucount.enable', enable::text, true);
	EXECUTE format('CREATE TEMP TABLE %I ON COMMIT DROP AS %s', answer, query);
	RETURN round(1000 * extract(epoch FROM clock_timestamp() - started), 1);
END $$;

CREATE FUNCTION differs_from_stock(answer text, OUT differs boolean) LANGUAGE plpgsql
	SET gpucount.enable = off AS $$
BEGIN
	EXECUTE format('SELECT EXISTS ((TABLE %1$I EXCEPT ALL TABLE stock) UNION ALL (TABLE stock EXCEPT ALL TABLE %1$I))',
		answer) INTO differs;
END $$;

CREATE FUNCTION cached_share(earlier_job text) RETURNS text LANGUAGE sql RETURN coalesce((
	SELECT 100 * (cached_blocks + rechecked_blocks) / nullif(cached_blocks + rechecked_blocks + heap_blocks, 0) || '%'
	FROM gpucount_last_job job WHERE job::text IS DISTINCT FROM earlier_job), '-');

\set layout '%-27s %8s %10s %7s %9s %7s %9s  %s'
SELECT format(:'layout', '', 'stock', 'first run', 'cached', 'next run', 'cached', 'speed-up', 'engine') AS heading \gset

CREATE FUNCTION compare(name text, ours text, stock text, layout text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	earlier_job text := (SELECT job::text FROM gpucount_last_job job);
	first_ms numeric := time_into('first_run', ours, true);
	first_share text := cached_share(earlier_job);
	again_ms numeric := time_into('second_run', ours, true);
	again_share text := cached_share(earlier_job);
	engine text := (SELECT job.engine FROM gpucount_last_job job WHERE job::text IS DISTINCT FROM earlier_job);
	stock_ms numeric := time_into('stock', coalesce(stock, ours), false);
BEGIN
	IF differs_from_stock('first_run') OR differs_from_stock('second_run') THEN
		RAISE 'the answers of % differ', name;
	END IF;
	PERFORM gpucount_evict('t');
	RETURN format(layout, name, stock_ms, first_ms, first_share, again_ms, again_share,
		round(stock_ms / again_ms, 1) || 'x', coalesce(engine, 'none'));
END $$;

-- A statement for each, so that its line shows as soon as it is known.
CREATE VIEW comparisons AS
	SELECT list, place, format('SELECT compare(%L, %L, %L, %L)', name, ours, stock, :'layout') AS statement
	FROM (SELECT 'dashboard' AS list, * FROM dashboard UNION ALL SELECT 'operations', * FROM operations) lists;

\echo
\echo 'A dashboard, in unchanged SQL:'
\echo
SELECT format('%-18s %s', name, ours) FROM dashboard ORDER BY place;
\echo
\echo 'Times in ms. A first run reads the columns that are not yet cached; "cached" is the share of blocks that a run did not read.'
\echo
\echo :heading
SELECT statement FROM comparisons WHERE list = 'dashboard' ORDER BY place \gexec

\echo
\echo 'Again, after 10,000 new events, refunds for some old ones, and a product that changes its category. No VACUUM runs.'
\echo
INSERT INTO events SELECT * FROM event_rows(:events + 1, :events + 10000, :events);
UPDATE events SET price = 0 WHERE product_id = 777;
UPDATE products SET category = 'clearance' WHERE id = 1;
\echo :heading
SELECT statement FROM comparisons WHERE list = 'dashboard' ORDER BY place \gexec

\echo
\echo 'Each operation, beside its stock spelling:'
\echo
\echo :heading
SELECT statement FROM comparisons WHERE list = 'operations' ORDER BY place \gexec
\echo
\echo 'Every answer agrees with stock PostgreSQL.'
