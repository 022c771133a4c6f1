-- Seeing what happened.
\i sql/include/connection.sql
SELECT count(*) AS jobs_of_a_new_connection FROM gpucount_last_job;
SELECT current_setting('gpucount.engine') IN (engine, 'auto'), engine IN ('gpu', 'cpu'), device <> '', service_pid > 0,
	memory_used BETWEEN 0 AND memory_limit, (reason IS NULL) = (engine = 'gpu') FROM gpucount_status;

-- EXPLAIN alone starts no job.
EXPLAIN (COSTS OFF) SELECT k, gpu_mode(i4) FROM samples GROUP BY k HAVING gpu_mode_count(i4) > 1;
EXPLAIN (COSTS OFF) SELECT gpu_mode(i4) FROM samples WHERE xmin <> 0;
SELECT plan_of('SELECT k, gpu_mode(i4) FROM samples GROUP BY k', 'VERBOSE') #> '{0, Plan, Output}';
SELECT count(*) FROM gpucount_last_job;

-- With ANALYZE, it agrees with gpucount_last_job, gpucount_status and the table's size.
SET gpucount.cache = off;
SELECT jobs AS jobs_before FROM gpucount_status \gset
SELECT plan_of('SELECT gpu_mode(i4) FROM samples', 'ANALYZE') #> '{0, Plan}' AS node \gset
SELECT node ->> 'Custom Plan Provider', node ->> 'Engine' = job.engine AND job.engine = status.engine,
	node ->> 'Strategy' = strategy AND strategy <> 'none', node -> 'Cached Blocks', node -> 'Rechecked Blocks',
	(node -> 'Heap Blocks')::int = heap_blocks AND heap_blocks * 8192 = pg_relation_size('samples'),
	node ->> 'Cache Note', node ?& '{Feed Time, Count Time, Job Time}', (node ? 'Engine Note') = (job.engine <> 'gpu'),
	jobs > :jobs_before
FROM CAST(:'node' AS jsonb) node, gpucount_last_job job, gpucount_status status;
SELECT plan_of('SELECT gpu_mode(i4) FROM samples', 'ANALYZE, TIMING OFF') #> '{0, Plan}' ?| '{Feed Time, Count Time, Job Time}';
RESET gpucount.cache;

-- Why the cache was not used.
SELECT plan_of(query, 'ANALYZE') #>> '{0, Plan, Cache Note}' FROM unnest(ARRAY[
	'SELECT gpu_mode(i4 + random()) FROM samples',
	'SELECT gpu_mode(i4) FROM samples WHERE xmin <> 0',
	'SELECT gpu_mode(a.i4) FROM samples a FULL JOIN samples b USING (id)',
	'SELECT gpu_mode(i4) FROM samples TABLESAMPLE SYSTEM (50)']) query;

SELECT count(*) AS running_jobs FROM gpucount_activity WHERE pid = pg_backend_pid();
