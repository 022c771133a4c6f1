-- The settings that a session can see or change.
\i sql/include/connection.sql
LOAD 'gpucount';
SELECT name, context, enumvals FROM pg_settings WHERE name IN ('gpucount.enable', 'gpucount.min_rows', 'gpucount.cache',
	'gpucount.fallback', 'gpucount.engine', 'gpucount.device', 'gpucount.memory_limit') ORDER BY name;
SELECT name, boot_val FROM pg_settings
WHERE name IN ('gpucount.enable', 'gpucount.cache', 'gpucount.fallback', 'gpucount.engine') ORDER BY name;
SELECT error_of('SET gpucount.engine = cpu');
SELECT left(error_of('SET gpucount.min_rows = -1'), 5);
SELECT error_of('SET gpucount.misspelt = on');

SET gpucount.enable = off;
SELECT compare('SELECT gpu_mode(i4) FROM samples');
SELECT compare('SELECT k, count(*) FROM samples GROUP BY k ORDER BY k');
RESET gpucount.enable;

-- Smaller inputs stay in the backend, and smaller plain queries with PostgreSQL.
SET gpucount.min_rows = 100000;
SELECT compare(format('SELECT k, %s FROM samples GROUP BY k ORDER BY k', five_aggregates('i8')));
SELECT engine_note FROM gpucount_last_job;
SELECT compare('SELECT gpu_mode(i4) FROM samples WHERE xmin <> 0');
SELECT compare($$SELECT * FROM gpu_segment_bounds('samples', 'k', 'i2')$$);
SELECT compare('SELECT count(DISTINCT i4) FROM samples');
SET gpucount.min_rows = 3;
SELECT compare($$SELECT * FROM gpu_array_value_counts('{1,1}')$$);
SELECT compare($$SELECT * FROM gpu_array_value_counts('{1,1,2}')$$);

SET gpucount.cache = off;
SELECT compare('SELECT gpu_mode(i4) FROM samples');
SELECT cached_blocks, cache_note FROM gpucount_last_job;
