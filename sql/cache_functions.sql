-- gpucount_load, gpucount_evict and gpucount_cache, and who may use them.
\i sql/include/connection.sql
-- COPY FREEZE makes blocks all-visible whatever snapshots the rest of the server holds; VACUUM might not.
BEGIN;
CREATE TABLE stored (id int, shown int GENERATED ALWAYS AS (id % 10) STORED, secret bigint GENERATED ALWAYS AS (id % 3) STORED)
	WITH (autovacuum_enabled = off);
COPY stored (id) FROM PROGRAM 'seq 150' (FREEZE);
COMMIT;
CREATE VIEW stored_columns AS
	SELECT column_name, rows, bytes > 0 AS has_bytes, hits FROM gpucount_cache WHERE relation = 'stored'::regclass ORDER BY 1;
CREATE VIEW last_blocks AS SELECT cached_blocks, heap_blocks, cache_note FROM gpucount_last_job;

SELECT gpucount_load('stored', 'shown', 'secret');
TABLE stored_columns;
SELECT compare('SELECT gpu_modes(shown) FROM stored');
TABLE last_blocks;
TABLE stored_columns;
SELECT error_of($$SELECT gpucount_evict('stored_columns')$$);
SELECT gpucount_evict('stored');
TABLE stored_columns;

-- A query fills the cache too, unless gpucount.cache is off.
SET gpucount.cache = off;
SELECT gpucount_load('stored', 'shown');
SELECT compare('SELECT gpu_modes(shown) FROM stored');
TABLE stored_columns;
RESET gpucount.cache;
SELECT compare($$SELECT * FROM gpu_grouped_distinct('stored', 'shown', 'secret')$$);
TABLE last_blocks;
TABLE stored_columns;

CREATE ROLE regress_gpucount_reader;
GRANT SELECT (shown) ON stored TO regress_gpucount_reader;
GRANT SELECT ON stored_columns TO regress_gpucount_reader;
SET ROLE regress_gpucount_reader;
TABLE stored_columns;
SELECT gpucount_load('stored', 'shown');
SELECT error_of($$SELECT gpucount_load('stored', 'shown', 'secret')$$);
SELECT error_of($$SELECT gpucount_evict('stored')$$);
RESET ROLE;
GRANT pg_monitor TO regress_gpucount_reader;
SET ROLE regress_gpucount_reader;
SELECT column_name FROM stored_columns;
RESET ROLE;
ALTER TABLE stored OWNER TO regress_gpucount_reader;
SET ROLE regress_gpucount_reader;
SELECT gpucount_evict('stored');
TABLE stored_columns;
RESET ROLE;

-- A table that cannot be cached says why, and what to do.
BEGIN;
UPDATE stored SET id = 0 WHERE id = 1;
SELECT gpucount_load('stored', 'shown');
COMMIT;
SELECT gpucount_load('stored', 'shown');
CREATE UNLOGGED TABLE unlogged_copy AS TABLE stored;
SELECT gpucount_load('unlogged_copy', 'shown');

DROP TABLE unlogged_copy;
DROP VIEW last_blocks, stored_columns;
DROP OWNED BY regress_gpucount_reader;
DROP ROLE regress_gpucount_reader;
