\echo Use "ALTER EXTENSION gpucount UPDATE TO '1.1'" to load this file. \quit

-- CREATE EXTENSION runs the script of 1.0 and then this one, so a new database and an updated one are alike.

-- Aggregates for any type

CREATE FUNCTION gpucount_combine_multisets(internal, internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
CREATE FUNCTION gpucount_serialize_multiset(internal) RETURNS bytea
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;
CREATE FUNCTION gpucount_deserialize_multiset(bytea, internal) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE STRICT PARALLEL SAFE;

COMMENT ON FUNCTION gpucount_combine_multisets(internal, internal) IS 'combine function of the gpucount aggregates';
COMMENT ON FUNCTION gpucount_serialize_multiset(internal) IS 'serialization function of the gpucount aggregates';
COMMENT ON FUNCTION gpucount_deserialize_multiset(bytea, internal) IS 'deserialization function of the gpucount aggregates';

-- Every function is declared for its exact types, so that no function of another owner can be a better match.
-- An array has no array type, so anyelement gets three of the aggregates, and anynonarray the two that return arrays.
CREATE PROCEDURE gpucount_declare_aggregates(type regtype) LANGUAGE plpgsql SET search_path = pg_catalog, pg_temp AS $$
DECLARE
	home regnamespace := (SELECT extnamespace FROM pg_extension WHERE extname = 'gpucount');
	array_type regtype := (SELECT nullif(typarray, 0) FROM pg_type WHERE oid = type);
	step record;
	aggregate record;
BEGIN
	IF type = 'anynonarray'::regtype THEN
		array_type := 'anyarray';
	ELSIF type IS DISTINCT FROM 'anyelement'::regtype AND NOT EXISTS (SELECT FROM pg_type WHERE oid = type AND typtype <> 'p') THEN
		RAISE invalid_parameter_value USING MESSAGE = 'type must be one that a column can have';
	END IF;

	FOR step IN SELECT * FROM (VALUES ('add', 'transition'), ('remove', 'inverse transition')) steps(name, role) LOOP
		EXECUTE format($sql$
			CREATE FUNCTION %1$s.gpucount_%2$s(internal, %3$s) RETURNS internal
				AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE SUPPORT %1$s.gpucount_load_library;
			COMMENT ON FUNCTION %1$s.gpucount_%2$s(internal, %3$s) IS '%4$s function of the gpucount aggregates'
		$sql$, home, step.name, type, step.role);
	END LOOP;

	FOR aggregate IN SELECT * FROM (VALUES
		('mode', type, 'the most frequent value; of tied values, the smallest'),
		('mode_count', 'bigint', 'how often the most frequent value occurs'),
		('modes', array_type, 'all values tied for most frequent, ascending'),
		('count_distinct', 'bigint', 'the number of distinct values'),
		('distinct', array_type, 'the distinct values, ascending')
	) aggregates(name, result, description)
	WHERE result IS NOT NULL AND (type <> 'anynonarray'::regtype OR result = array_type) LOOP
		EXECUTE format($sql$
			CREATE FUNCTION %1$s.gpucount_%2$s_final(internal, %3$s) RETURNS %4$s
				AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
			COMMENT ON FUNCTION %1$s.gpucount_%2$s_final(internal, %3$s) IS 'final function of gpu_%2$s';
			CREATE AGGREGATE %1$s.gpu_%2$s(%3$s) (
				SFUNC = %1$s.gpucount_add, STYPE = internal, SSPACE = 512,
				FINALFUNC = %1$s.gpucount_%2$s_final, FINALFUNC_EXTRA, FINALFUNC_MODIFY = READ_ONLY,
				COMBINEFUNC = %1$s.gpucount_combine_multisets,
				SERIALFUNC = %1$s.gpucount_serialize_multiset, DESERIALFUNC = %1$s.gpucount_deserialize_multiset,
				MSFUNC = %1$s.gpucount_add, MINVFUNC = %1$s.gpucount_remove, MSTYPE = internal,
				MFINALFUNC = %1$s.gpucount_%2$s_final, MFINALFUNC_EXTRA, MFINALFUNC_MODIFY = READ_ONLY,
				PARALLEL = SAFE);
			COMMENT ON AGGREGATE %1$s.gpu_%2$s(%3$s) IS %5$L
		$sql$, home, aggregate.name, type, aggregate.result, aggregate.description);
	END LOOP;
END $$;

COMMENT ON PROCEDURE gpucount_declare_aggregates(regtype) IS 'gives a type exact overloads of the five aggregates';

-- Citus needs exact overloads. So does every built-in type that casts implicitly to one that has them, such as name
-- or cidr: its calls would be ambiguous, or return the other type.
DO $$
DECLARE
	type pg_catalog.text;
BEGIN
	FOREACH type IN ARRAY '{anyelement, anynonarray, bool, text, varchar, bpchar, name, char, bytea, uuid, numeric, float4,
		float8, money, inet, cidr, macaddr, macaddr8, interval, time, timetz, jsonb}'::pg_catalog.text[]
	LOOP
		CALL gpucount_declare_aggregates(pg_catalog.format('pg_catalog.%I', type)::pg_catalog.regtype);
	END LOOP;
END $$;

-- PostgreSQL cannot choose between a polymorphic overload and one that an implicit cast reaches. No built-in type is
-- in that position, and stored views are bound already, but a query over a type with a user's own cast may be.
DO $$
DECLARE
	source pg_catalog.regtype;
	target pg_catalog.regtype;
BEGIN
	FOR source, target IN
		SELECT castsource, casttarget FROM pg_catalog.pg_cast, CAST('{int2, int4, int8, date, timestamp, timestamptz}' AS pg_catalog.regtype[]) types
		WHERE castcontext OPERATOR(pg_catalog.=) 'i' AND casttarget OPERATOR(pg_catalog.=) ANY (types::pg_catalog.oid[])
			AND castsource OPERATOR(pg_catalog.<>) ALL (types::pg_catalog.oid[])
	LOOP
		RAISE WARNING 'the gpu_ aggregates may no longer apply the implicit cast from % to %', source, target
			USING HINT = 'Write the cast in queries that rely on it. Views keep it.';
	END LOOP;
END $$;

-- The same five over values with their counts, which merge what Citus's workers have counted

CREATE FUNCTION gpucount_add_counted(internal, anyelement, bigint) RETURNS internal
	AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;

COMMENT ON FUNCTION gpucount_add_counted(internal, anyelement, bigint) IS 'transition function of the merging aggregates';

DO $$
DECLARE
	aggregate record;
BEGIN
	FOR aggregate IN SELECT * FROM (VALUES
		('mode', 'anyelement'), ('mode_count', 'bigint'), ('modes', 'anyarray'), ('count_distinct', 'bigint'), ('distinct', 'anyarray')
	) aggregates(name, result) LOOP
		EXECUTE pg_catalog.format($sql$
			CREATE FUNCTION gpucount_%1$s_final(internal, anyelement, bigint) RETURNS %2$s
				AS 'MODULE_PATHNAME' LANGUAGE c IMMUTABLE PARALLEL SAFE;
			COMMENT ON FUNCTION gpucount_%1$s_final(internal, anyelement, bigint) IS 'final function of gpucount_merge_%1$s';
			CREATE AGGREGATE gpucount_merge_%1$s(value anyelement, count bigint) (
				SFUNC = gpucount_add_counted, STYPE = internal, SSPACE = 512,
				FINALFUNC = gpucount_%1$s_final, FINALFUNC_EXTRA, FINALFUNC_MODIFY = READ_ONLY, PARALLEL = SAFE);
			COMMENT ON AGGREGATE gpucount_merge_%1$s(anyelement, bigint) IS 'gpu_%1$s of values that come with their counts'
		$sql$, aggregate.name, aggregate.result);
	END LOOP;
END $$;

-- The cache

COMMENT ON FUNCTION gpucount_load IS 'caches columns, and returns the rows cached';

-- Cumulative counts

CREATE FUNCTION gpucount_stats_rows() RETURNS TABLE (counter text, kind text, count bigint)
	AS 'MODULE_PATHNAME' LANGUAGE c ROWS 20;
CREATE VIEW gpucount_stats AS SELECT * FROM gpucount_stats_rows();
GRANT SELECT ON gpucount_stats TO PUBLIC;

COMMENT ON FUNCTION gpucount_stats_rows IS 'the rows of gpucount_stats';
COMMENT ON VIEW gpucount_stats IS 'what gpucount has done for the server since it started';

-- Saying why

CREATE FUNCTION gpucount_explain(query text)
	RETURNS TABLE (source text, keys text, aggregates text, node boolean, cache boolean, cause text, reason text, hint text)
	AS 'MODULE_PATHNAME' LANGUAGE c STRICT ROWS 1;

COMMENT ON FUNCTION gpucount_explain IS 'for each grouping of a query, whether the node and the cache would be used, and why not';
