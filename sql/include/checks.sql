-- What the regression and TAP tests judge a query with.

-- Not a cursor loop, which would rule out parallel plans.
CREATE FUNCTION rows_of(query text, ordered boolean, OUT rows text[]) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('SELECT coalesce(array_agg(answer::text), ''{}'') FROM (%s) answer', query) INTO rows;
	IF NOT ordered THEN
		rows := ARRAY(SELECT unnest(rows) ORDER BY 1);
	END IF;
END $$;

CREATE FUNCTION stock_rows_of(query text, ordered boolean) RETURNS text[] LANGUAGE sql
	SET gpucount.enable = off SET jit = off
	RETURN rows_of(regexp_replace(query, '\mgpu_', 'reference.gpu_', 'g'), ordered);

CREATE FUNCTION plan_of(query text, options text = 'COSTS OFF', OUT plan jsonb) LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE format('EXPLAIN (FORMAT JSON, %s) %s', options, query) INTO plan;
END $$;

-- Replaces gpucount_last_job with a row that no query leaves, so that an earlier job cannot vouch for a later query.
CREATE FUNCTION reset_last_job() RETURNS text LANGUAGE plpgsql SET gpucount.min_rows = 1 AS $$
BEGIN
	PERFORM FROM gpu_array_value_counts('{}');
	RETURN (SELECT job::text FROM gpucount_last_job job);
END $$;

-- How the latest job got its rows. It names no engine, so that one expected file serves both.
CREATE FUNCTION last_path(plan jsonb = '{}') RETURNS text LANGUAGE sql RETURN (
	SELECT concat(
		CASE
			WHEN cache_note LIKE 'the job was given up%' THEN 'given up'
			WHEN cache_note LIKE 'PostgreSQL''s scan costs less%' THEN 'child plan'
			WHEN plan @? '$.**."Heap Reader"' OR cached_blocks + heap_blocks > 0 THEN 'heap reader'
			WHEN plan @? '$.**."Custom Plan Provider" ? (@ == "GpuCount")' THEN 'child plan'
			WHEN cache_note LIKE 'an ordinary aggregate%' THEN 'ordinary aggregate'
			ELSE 'function'
		END,
		CASE WHEN workers > 0 OR plan @? '$.**."Partial Mode" ? (@ == "Partial")' THEN ' with workers' END,
		CASE
			WHEN engine = 'backend' THEN ' in the backend'
			WHEN current_setting('gpucount.engine') NOT IN (engine, 'auto') THEN ' ON THE WRONG ENGINE'
		END)
	FROM gpucount_last_job);

-- Runs a query, and again with the node off and each gpu_ function replaced by its reference (or runs `stock`).
-- Says whether the rows agree, and which path the first run took.
CREATE FUNCTION compare(query text, stock text = NULL, ordered boolean = true) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	plan jsonb := plan_of(query);
	no_job text := reset_last_job();
	got text[] := rows_of(query, ordered);
	path text := (SELECT CASE WHEN job::text = no_job THEN 'no job' ELSE last_path(plan) END FROM gpucount_last_job job);
	expected text[] := stock_rows_of(coalesce(stock, query), ordered);
BEGIN
	IF got = expected THEN
		RETURN format('agrees (%s rows): %s', cardinality(got), path);
	END IF;
	RETURN (SELECT format('DIFFERS in row %s, %s against %s: %s', n, left(ours, 200), left(theirs, 200), path)
		FROM unnest(got, expected) WITH ORDINALITY pairs(ours, theirs, n)
		WHERE ours IS DISTINCT FROM theirs ORDER BY n LIMIT 1);
END $$;

CREATE FUNCTION five_aggregates(argument text, suffix text = '') RETURNS text LANGUAGE sql IMMUTABLE RETURN (
	SELECT string_agg(format('gpu_%s(%s) %s', name, argument, suffix), ', ')
	FROM unnest('{mode, mode_count, modes, count_distinct, distinct}'::text[]) name);

CREATE FUNCTION error_of(statement text) RETURNS text LANGUAGE plpgsql AS $$
DECLARE
	hint text;
BEGIN
	EXECUTE statement;
	RETURN 'NO ERROR';
EXCEPTION WHEN OTHERS THEN
	GET STACKED DIAGNOSTICS hint = PG_EXCEPTION_HINT;
	RETURN concat_ws(' | ', SQLSTATE, SQLERRM, nullif(hint, ''));
END $$;
