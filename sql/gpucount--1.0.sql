\echo Use "CREATE EXTENSION gpucount" to load this file. \quit

-- Aggregates

CREATE FUNCTION gpucount_load_library(internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpucount_combine(internal, internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpucount_serialize(internal) RETURNS bytea
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpucount_deserialize(bytea, internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION gpucount_load_library IS 'planner support function that loads gpucount before a query is planned';
COMMENT ON FUNCTION gpucount_combine IS 'combine function of the gpucount aggregates';
COMMENT ON FUNCTION gpucount_serialize IS 'serialization function of the gpucount aggregates';
COMMENT ON FUNCTION gpucount_deserialize IS 'deserialization function of the gpucount aggregates';

-- Five aggregates for each of six types. Every function is declared for its exact types, so that no function of
-- another owner can be a better match.
DO $$
DECLARE
	type pg_catalog.text;
	step record;
	aggregate record;
BEGIN
	FOREACH type IN ARRAY '{int2, int4, int8, date, timestamp, timestamptz}'::pg_catalog.text[] LOOP
		type := pg_catalog.format('pg_catalog.%I', type);

		FOR step IN SELECT * FROM (VALUES ('add', 'transition'), ('remove', 'inverse transition')) steps(name, role) LOOP
			EXECUTE pg_catalog.format($sql$
				CREATE FUNCTION gpucount_%1$s(internal, %2$s) RETURNS internal
					AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE SUPPORT gpucount_load_library;
				COMMENT ON FUNCTION gpucount_%1$s(internal, %2$s) IS '%3$s function of the gpucount aggregates'
			$sql$, step.name, type, step.role);
		END LOOP;

		FOR aggregate IN SELECT * FROM (VALUES
			('mode', type, 'the most frequent value; of tied values, the smallest'),
			('mode_count', 'bigint', 'how often the most frequent value occurs'),
			('modes', pg_catalog.format('%s[]', type), 'all values tied for most frequent, ascending'),
			('count_distinct', 'bigint', 'the number of distinct values'),
			('distinct', pg_catalog.format('%s[]', type), 'the distinct values, ascending')
		) aggregates(name, result, description) LOOP
			EXECUTE pg_catalog.format($sql$
				CREATE FUNCTION gpucount_%1$s_final(internal, %2$s) RETURNS %3$s
					AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
				COMMENT ON FUNCTION gpucount_%1$s_final(internal, %2$s) IS 'final function of gpu_%1$s';
				CREATE AGGREGATE gpu_%1$s(%2$s) (
					SFUNC = gpucount_add, STYPE = internal, SSPACE = 256,
					FINALFUNC = gpucount_%1$s_final, FINALFUNC_EXTRA, FINALFUNC_MODIFY = READ_ONLY,
					COMBINEFUNC = gpucount_combine, SERIALFUNC = gpucount_serialize, DESERIALFUNC = gpucount_deserialize,
					MSFUNC = gpucount_add, MINVFUNC = gpucount_remove, MSTYPE = internal,
					MFINALFUNC = gpucount_%1$s_final, MFINALFUNC_EXTRA, MFINALFUNC_MODIFY = READ_ONLY,
					PARALLEL = SAFE);
				COMMENT ON AGGREGATE gpu_%1$s(%2$s) IS %4$L
			$sql$, aggregate.name, type, aggregate.result, aggregate.description);
		END LOOP;
	END LOOP;
END $$;

-- Functions over a table. They are parallel unsafe because a view can call anything; their own scan is parallel.

CREATE FUNCTION gpu_value_counts(source regclass, col text, ignore bigint DEFAULT NULL, top bigint DEFAULT NULL)
	RETURNS TABLE (value bigint, count bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
CREATE FUNCTION gpu_histogram(source regclass, col text, lo bigint DEFAULT NULL, hi bigint DEFAULT NULL,
		width bigint DEFAULT 1, ignore bigint DEFAULT NULL, dense boolean DEFAULT true)
	RETURNS TABLE (value bigint, count bigint, cumulative bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
CREATE FUNCTION gpu_grouped_distinct(source regclass, key_col text, value_col text)
	RETURNS TABLE (key bigint, value bigint, count bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE;
CREATE FUNCTION gpu_segment_bounds(source regclass, segment_col text, value_col text)
	RETURNS TABLE (segment bigint, value bigint, run_end bigint, segment_end bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c STABLE;

COMMENT ON FUNCTION gpu_value_counts IS 'each distinct value of a column with its count, or the top most frequent';
COMMENT ON FUNCTION gpu_histogram IS 'counts and cumulative counts of a column, in bins of equal width';
COMMENT ON FUNCTION gpu_grouped_distinct IS 'each distinct (key, value) pair of two columns with its count';
COMMENT ON FUNCTION gpu_segment_bounds IS 'where each (segment, value) pair and each segment ends among the sorted rows';

-- Functions over arrays

CREATE FUNCTION gpu_array_value_counts(vals bigint[], ignore bigint DEFAULT NULL, top bigint DEFAULT NULL)
	RETURNS TABLE (value bigint, count bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_array_histogram(vals bigint[], lo bigint DEFAULT NULL, hi bigint DEFAULT NULL,
		width bigint DEFAULT 1, ignore bigint DEFAULT NULL, dense boolean DEFAULT true)
	RETURNS TABLE (value bigint, count bigint, cumulative bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_array_grouped_distinct(keys bigint[], vals bigint[])
	RETURNS TABLE (key bigint, value bigint, count bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_array_grouped_distinct(matrix bigint[])
	RETURNS TABLE (key bigint, value bigint, count bigint)
	AS 'MODULE_PATHNAME', 'gpu_matrix_grouped_distinct' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpu_array_segment_bounds(segments bigint[], vals bigint[])
	RETURNS TABLE (ordinal bigint, run_end bigint, segment_end bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;

COMMENT ON FUNCTION gpu_array_value_counts IS 'each distinct element with its count, or the top most frequent';
COMMENT ON FUNCTION gpu_array_histogram IS 'counts and cumulative counts of the elements, in bins of equal width';
COMMENT ON FUNCTION gpu_array_grouped_distinct(bigint[], bigint[]) IS 'each distinct (key, value) pair of two arrays with its count';
COMMENT ON FUNCTION gpu_array_grouped_distinct(bigint[]) IS 'the distinct values of each row of a matrix, with their counts';
COMMENT ON FUNCTION gpu_array_segment_bounds IS 'for each element, where its run and its segment end';

-- The cache

CREATE FUNCTION gpucount_load(source regclass, VARIADIC columns text[]) RETURNS bigint
	AS 'MODULE_PATHNAME' LANGUAGE c;
CREATE FUNCTION gpucount_evict(source regclass) RETURNS void
	AS 'MODULE_PATHNAME' LANGUAGE c;

COMMENT ON FUNCTION gpucount_load IS 'caches columns from the all-visible blocks, and returns the rows cached';
COMMENT ON FUNCTION gpucount_evict IS 'removes the columns of a table from the cache';

-- Views

CREATE FUNCTION gpucount_status_rows()
	RETURNS TABLE (engine text, device text, service_pid integer, memory_limit bigint, memory_used bigint, jobs bigint,
		reason text)
	AS 'MODULE_PATHNAME' LANGUAGE c ROWS 1;
CREATE FUNCTION gpucount_last_job_rows()
	RETURNS TABLE (engine text, strategy text, cached_blocks bigint, rechecked_blocks bigint, heap_blocks bigint,
		workers integer, feed_ms double precision, count_ms double precision, job_ms double precision, engine_note text,
		cache_note text)
	AS 'MODULE_PATHNAME' LANGUAGE c ROWS 1;
CREATE FUNCTION gpucount_cache_rows()
	RETURNS TABLE (relation regclass, column_name text, rows bigint, bytes bigint, hits bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;
CREATE FUNCTION gpucount_activity_rows()
	RETURNS TABLE (pid integer, phase text, blocks_done bigint, blocks_total bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c ROWS 5;

CREATE VIEW gpucount_status AS SELECT * FROM gpucount_status_rows();
CREATE VIEW gpucount_last_job AS SELECT * FROM gpucount_last_job_rows();
CREATE VIEW gpucount_cache AS SELECT * FROM gpucount_cache_rows();
CREATE VIEW gpucount_activity AS SELECT * FROM gpucount_activity_rows();
GRANT SELECT ON gpucount_status, gpucount_last_job, gpucount_cache, gpucount_activity TO PUBLIC;

COMMENT ON FUNCTION gpucount_status_rows IS 'the rows of gpucount_status';
COMMENT ON FUNCTION gpucount_last_job_rows IS 'the rows of gpucount_last_job';
COMMENT ON FUNCTION gpucount_cache_rows IS 'the rows of gpucount_cache';
COMMENT ON FUNCTION gpucount_activity_rows IS 'the rows of gpucount_activity';
COMMENT ON VIEW gpucount_status IS 'the service and its engine; reading it starts the service';
COMMENT ON VIEW gpucount_last_job IS 'how the latest job of this connection ran';
COMMENT ON VIEW gpucount_cache IS 'the cached columns of this database';
COMMENT ON VIEW gpucount_activity IS 'the running and waiting jobs';
