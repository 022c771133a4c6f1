-- gpucount_explain() says, for each grouping, what would run and why.
\i sql/include/connection.sql
LOAD 'gpucount';
RESET gpucount.min_rows;
CREATE TABLE orders (id int PRIMARY KEY, day int, v int, w int, x float8, y float8);
INSERT INTO orders SELECT n, n / 100, n % 7, n % 5, n, n FROM generate_series(1, 60000) n;
CREATE INDEX ON orders (day);
CREATE UNLOGGED TABLE scratch AS SELECT v, x, y FROM orders LIMIT 20000;
VACUUM ANALYZE orders, scratch;
-- Without the figures, which depend on the engine and the release.
CREATE FUNCTION why(query text) RETURNS SETOF text LANGUAGE sql
	AS $$SELECT concat_ws(' | ', node, cache, cause, regexp_replace(reason, '\d+ (rows|against \d+)', 'N'), hint) FROM gpucount_explain(query)$$;

SELECT * FROM gpucount_explain('SELECT v, w, count(*), sum(id) FROM orders GROUP BY 1, 2 HAVING max(day) > 1');
SELECT source, keys, aggregates FROM gpucount_explain('
	WITH c AS MATERIALIZED (SELECT DISTINCT v FROM orders)
	SELECT v, (SELECT max(id + c.v) FROM orders), count(o.w) FROM c FULL JOIN orders o USING (v) GROUP BY v, c.v');
SELECT count(*) FROM gpucount_explain('TABLE orders');
SELECT count(*) AS jobs FROM gpucount_last_job;

-- What the node does not take.
SELECT why('SELECT count(*), array_agg(v) FROM orders');
SELECT why('SELECT id, ctid FROM orders GROUP BY id');
SELECT why('SELECT DISTINCT ON (v) v, w FROM orders');
SELECT why('SELECT count(*) FROM samples');
SELECT why('SELECT gpu_mode(k) FROM samples');
SET gpucount.enable = off;
SELECT why('SELECT count(*) FROM orders');
RESET gpucount.enable;

-- What the cache does not take. A generated column is advised only where it can be made, and helps.
SET work_mem = '64kB';
SELECT why('SELECT gpu_mode(atan2(x, y)) FROM orders');
SELECT why('SELECT gpu_mode(atan2(x, y)) FROM scratch');
SELECT why('SELECT gpu_mode(atan2(x, y)) FROM orders WHERE v > random()');
SELECT why('SELECT gpu_mode(atan2(x, y + (SELECT 1))) FROM orders');
SELECT why('SELECT gpu_mode(ctid) FROM orders');
SELECT why('SELECT count(*) FROM orders WHERE v > random()');
SELECT why('SELECT max(v) FILTER (WHERE atan2(x, y) > 0) FROM orders');
SELECT why('SELECT gpu_mode(v) FROM orders TABLESAMPLE SYSTEM (50)');
SELECT why('SELECT v, count(*) FROM scratch GROUP BY v');
ALTER TABLE orders ADD angle float8 GENERATED ALWAYS AS (atan2(x, y)) STORED;
VACUUM ANALYZE orders;
SELECT why('SELECT gpu_mode(angle) FROM orders');
RESET work_mem;

-- Costs. Each forecast is followed by what happens.
\set indexed 'SELECT sum(v) FROM orders WHERE day < 110'
SELECT why(:'indexed'), compare(:'indexed');
SELECT gpucount_load('orders', 'day', 'v');
SELECT why(:'indexed'), compare(:'indexed');
BEGIN ISOLATION LEVEL SERIALIZABLE;
SELECT why(:'indexed'), compare(:'indexed');
COMMIT;
SELECT why(query), compare(query) FROM unnest(ARRAY[
	'SELECT max(id) FROM orders',
	'SELECT id, count(*) FROM orders GROUP BY id ORDER BY id LIMIT 3',
	'WITH g AS MATERIALIZED (SELECT day, count(DISTINCT v) FROM orders GROUP BY 1 ORDER BY 1) SELECT * FROM g LIMIT 1',
	'SELECT sum(v) FROM orders WHERE day > (SELECT 10)']) query;

-- It changes nothing, and needs what EXPLAIN needs.
SELECT why('DELETE FROM orders WHERE v < (SELECT count(*) FROM orders)'), (SELECT count(*) FROM orders);
SELECT error_of(format('SELECT gpucount_explain(%L)', query))
FROM unnest(ARRAY['', 'SELECT 1; DROP TABLE orders', 'DROP TABLE orders', 'SELECT count(*) FROM orders WHERE v = $1']) query;
SELECT gpucount_explain('SELECT count(nothing) FROM orders');
CREATE ROLE regress_gpucount_curious;
GRANT SELECT (v) ON orders TO regress_gpucount_curious;
SET ROLE regress_gpucount_curious;
SELECT why('SELECT sum(v) FROM orders');
SELECT why('SELECT sum(w) FROM orders');
RESET ROLE;

DROP TABLE orders, scratch;
DROP FUNCTION why;
DROP ROLE regress_gpucount_curious;
