-- Every documented error that needs no fault in the service.
\i sql/include/connection.sql
CREATE TABLE readings (reading int PRIMARY KEY, note text, taken date, list int[], weights real[]);
INSERT INTO readings VALUES (0), (100000000);
CREATE SEQUENCE tickets;
CREATE MATERIALIZED VIEW unpopulated AS TABLE readings WITH NO DATA;

SELECT call, error_of('SELECT * FROM ' || call) FROM unnest(ARRAY[
	-- 42703
	$$gpu_value_counts('readings', 'raeding')$$,
	$$gpu_grouped_distinct('readings', 'unlike_any', 'reading')$$,
	$$gpu_value_counts('readings', '')$$,
	$$gpucount_load('readings', 'reading', 'notes')$$,
	-- 42804
	$$gpu_value_counts('readings', 'note')$$,
	$$gpu_histogram('readings', 'taken')$$,
	$$gpu_value_counts('readings', 'weights')$$,
	$$gpu_grouped_distinct('readings', 'list', 'reading')$$,
	$$gpu_segment_bounds('readings', 'reading', 'list')$$,
	-- 42809
	$$gpu_value_counts('readings_pkey', 'reading')$$,
	$$gpucount_evict('tickets')$$,
	-- 22023
	$$gpu_value_counts(NULL, 'reading')$$,
	$$gpu_value_counts('readings', NULL)$$,
	$$gpu_segment_bounds('readings', 'reading', NULL)$$,
	$$gpucount_load('readings', VARIADIC '{}')$$,
	$$gpucount_evict(NULL)$$,
	$$gpu_value_counts('readings', 'reading', top => -1)$$,
	$$gpu_array_value_counts(NULL, top => -1)$$,
	$$gpu_histogram('readings', 'reading', width => 0)$$,
	$$gpu_array_histogram('{1}', width => NULL)$$,
	$$gpu_array_histogram('{1}', dense => NULL)$$,
	$$gpu_array_histogram('{1}', 2, 1)$$,
	$$gpu_array_grouped_distinct('{1,2}', '{1}')$$,
	$$gpu_array_segment_bounds('{}', '{1}')$$,
	$$gpu_array_segment_bounds('{{1}}', '{{1}}')$$,
	$$gpu_array_grouped_distinct('{1,2}')$$,
	$$gpu_array_grouped_distinct('{{{1}}}')$$,
	-- 54000
	$$gpu_histogram('readings', 'reading')$$,
	$$gpu_array_histogram('{}', 0, 100000000)$$,
	$$gpu_array_histogram('{-9223372036854775808,9223372036854775807}')$$,
	$$gpucount_load('readings', VARIADIC array_fill('reading'::text, '{1601}'))$$,
	-- 55000, as in stock PostgreSQL
	$$gpu_value_counts('unpopulated', 'reading')$$]) call;

-- An error in a child plan, after the job has taken a batch, leaves the connection usable.
SELECT error_of('SELECT gpu_mode(1 / (300000 - n)) FROM generate_series(1, 300000) n');
SELECT compare('SELECT gpu_distinct(reading) FROM readings');

-- 42501
CREATE ROLE regress_gpucount_stranger;
SET ROLE regress_gpucount_stranger;
SELECT error_of('SELECT gpu_mode(reading) FROM readings');
SELECT error_of($$SELECT * FROM gpu_value_counts('readings', 'reading')$$);
RESET ROLE;
DROP ROLE regress_gpucount_stranger;
