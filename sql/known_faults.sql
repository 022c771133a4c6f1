-- Kinds of fault that similar systems have shipped. Those that need a server of their own are in test/t.
\i sql/include/connection.sql
LOAD 'gpucount';

-- An attribute missing from old rows: (1,1) (7,3).
CREATE TABLE widened AS SELECT generate_series(1, 3) AS id;
ALTER TABLE widened ADD c int DEFAULT 7;
INSERT INTO widened VALUES (4, 1);
SELECT *, last_path() FROM gpu_value_counts('widened', 'c');

-- A private scan that skips access control: 42501, and then only the even rows, although all are cached.
BEGIN;
CREATE TABLE guarded (v int, other int);
COPY guarded (v) FROM PROGRAM 'seq 6' (FREEZE);
COMMIT;
SELECT gpucount_load('guarded', 'v');
CREATE ROLE regress_gpucount_guest;
GRANT SELECT (other) ON guarded TO regress_gpucount_guest;
SET ROLE regress_gpucount_guest;
SELECT error_of('SELECT gpu_distinct(v) FROM guarded');
SELECT error_of('SELECT count(DISTINCT v) FROM guarded');
SELECT error_of($$SELECT * FROM gpu_value_counts('guarded', 'v')$$);
RESET ROLE;
GRANT SELECT ON guarded TO regress_gpucount_guest;
ALTER TABLE guarded ENABLE ROW LEVEL SECURITY;
CREATE POLICY even ON guarded USING (v % 2 = 0);
SET ROLE regress_gpucount_guest;
SELECT gpu_distinct(v) FROM guarded;
SELECT array_agg(value) FROM gpu_value_counts('guarded', 'v');
SELECT cached_blocks, cache_note FROM gpucount_last_job;
SELECT gpucount_load('guarded', 'v');
SELECT count(*) FROM gpucount_cache WHERE relation = 'guarded'::regclass;
RESET ROLE;
DROP TABLE guarded;
DROP ROLE regress_gpucount_guest;

-- A relation without storage, and a partition with its columns in another order.
CREATE TABLE parent (k int, v bigint) PARTITION BY LIST (k);
SELECT compare('SELECT gpu_mode(v), count(*) FROM parent');
CREATE TABLE straight PARTITION OF parent FOR VALUES IN (1);
CREATE TABLE swapped (v bigint, k int);
ALTER TABLE parent ATTACH PARTITION swapped FOR VALUES IN (2);
INSERT INTO parent VALUES (1, 10), (1, 11), (2, 20), (2, 20);
SELECT compare('SELECT k, gpu_distinct(v) FROM parent GROUP BY k ORDER BY k');
SELECT compare($$SELECT * FROM gpu_value_counts('parent', 'v')$$);

-- Rows lost at batch edges. A child plan's job opens when its first batch is full, so bisection finds their size.
CREATE FUNCTION batch_rows(type text) RETURNS int LANGUAGE plpgsql AS $$
DECLARE
	fitting int := 0;
	overflows boolean;
BEGIN
	FOR bit IN REVERSE 19..0 LOOP
		EXECUTE format('SELECT gpu_count_distinct(v::%s) = 2 FROM (SELECT generate_series(1, %s) * 0 AS v
			UNION ALL SELECT count(pid::text)::int FROM gpucount_activity WHERE pid = pg_backend_pid()) numbers',
			type, fitting + (1 << bit)) INTO overflows;
		fitting := fitting + CASE WHEN overflows THEN 0 ELSE 1 << bit END;
	END LOOP;
	ASSERT fitting BETWEEN 1 AND (1 << 20) - 2, 'the edge of a batch was not found';
	RETURN fitting;
END $$;
SELECT batch_rows('integer') AS batch, batch_rows('bigint') AS wide_batch \gset
SELECT type, excess, compare(format('SELECT (n %% 7)::%s, count(*) FROM (SELECT generate_series(1, %s) n) numbers
	GROUP BY 1 ORDER BY 1', type, size + excess))
FROM (VALUES ('integer', :batch), ('bigint', :wide_batch)) batches(type, size), generate_series(-1, 1) excess ORDER BY 1, 2;
CREATE UNLOGGED TABLE edge AS SELECT generate_series(1, :batch - 1) % 7 AS v;
SELECT sum(count::numeric) - :batch, last_path() FROM gpu_value_counts('edge', 'v');
INSERT INTO edge VALUES (7);
SELECT sum(count::numeric) - :batch, last_path() FROM gpu_value_counts('edge', 'v');
INSERT INTO edge VALUES (8);
SELECT sum(count::numeric) - :batch, last_path() FROM gpu_value_counts('edge', 'v');
-- A run and a segment that span batches.
SELECT run_end - :batch, segment_end - :batch, greatest(count(*) - :batch, 0), last_path()
FROM gpu_array_segment_bounds(array_fill(1, ARRAY[:batch + 100]), array_fill(1, ARRAY[:batch + 99]) || 2) GROUP BY 1, 2 ORDER BY 1;

-- Range arithmetic that overflows: each value is counted once.
CREATE TABLE every_smallint AS SELECT generate_series(-32768, 32767)::smallint AS v;
SELECT count(*), min(value), max(value), stddev(count), last_path() FROM gpu_value_counts('every_smallint', 'v');
SELECT count(*), max(count), max(cumulative) FROM gpu_histogram('every_smallint', 'v');
CREATE TABLE extremes AS SELECT unnest('{9223372036854775807, NULL, -9223372036854775808}'::bigint[]) AS v;
SELECT *, last_path() FROM gpu_value_counts('extremes', 'v');
SELECT compare('SELECT v, gpu_mode(v), count(*) FROM extremes GROUP BY v ORDER BY v DESC');

-- Ties that depend on order: the mode is 2 in every order, with any number of workers.
\i sql/include/parallel.sql
SET gpucount.cache = off;
CREATE TABLE tied (a int, b int, c int, d int, e int, f int, pad char(500)) WITH (fillfactor = 10);
INSERT INTO tied VALUES (5, 5, 5, 2, 2, 2, ''), (5, 2, 2, 5, 5, 2, ''), (2, 5, 2, 5, 2, 5, ''), (2, 2, 5, 2, 5, 5, '');
\set modes 'SELECT gpu_mode(a), gpu_mode(b), gpu_mode(c), gpu_mode(d), gpu_mode(e), gpu_mode(f) FROM tied'
SELECT set_config('max_parallel_workers_per_gather', workers::text, false), compare(:'modes', 'VALUES (2, 2, 2, 2, 2, 2)')
FROM generate_series(0, 2) workers;
SET gpucount.enable = off;
:modes;
DROP TABLE widened, parent, edge, every_smallint, extremes, tied;
DROP FUNCTION batch_rows;
