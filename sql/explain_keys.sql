-- EXPLAIN shows the node's keys, aggregates and filters, as it does for PostgreSQL's own nodes.
\i sql/include/connection.sql
LOAD 'gpucount';
\set top 'SELECT k, date_trunc(''day'', ts), avg(i4) FROM samples WHERE i2 > 3 AND (d IS NULL OR id < 100.5) GROUP BY 1, 2 HAVING count(*) FILTER (WHERE q > 0) > 1 ORDER BY 3 DESC LIMIT 5'
EXPLAIN (COSTS OFF) :top;
EXPLAIN (COSTS OFF, VERBOSE) :top;
SELECT node -> 'Group Key', node -> 'Aggregates', node -> 'Filter', node #> '{Plans, 0, Filter}'
FROM jsonb_extract_path(plan_of(:'top'), '0', 'Plan', 'Plans', '0') node;
EXPLAIN (COSTS OFF) SELECT count(*) FROM samples;
EXPLAIN (COSTS OFF) SELECT DISTINCT k, i2 FROM samples;
EXPLAIN (COSTS OFF) SELECT a.k, gpu_mode(b.v) FROM samples a, generate_series(1, 1) b(v) GROUP BY 1 \g | grep -E 'Key|Aggregates'

-- Parameters, of a generic plan and of the executor.
SET plan_cache_mode = force_generic_plan;
PREPARE heavy(int, numeric) AS SELECT k FROM samples WHERE i2 > $1 GROUP BY k HAVING sum(i8) > $2;
EXPLAIN (COSTS OFF) EXECUTE heavy(1, 2);
EXPLAIN (COSTS OFF) SELECT (SELECT gpu_mode(i4) FROM samples WHERE i2 > bar) FROM (VALUES (1), (2)) bars(bar) \g | grep Filter

-- Partitions are named by their parent, and workers put a Gather between the nodes.
CREATE TABLE explained (k int, v int) PARTITION BY LIST (k);
CREATE TABLE explained_1 PARTITION OF explained FOR VALUES IN (1);
CREATE TABLE explained_2 (v int, k int);
ALTER TABLE explained ATTACH PARTITION explained_2 DEFAULT;
INSERT INTO explained SELECT n % 3, n FROM generate_series(1, 3000) n;
ANALYZE explained;
\i sql/include/parallel.sql
EXPLAIN (COSTS OFF, VERBOSE) SELECT k, gpu_mode(v) FROM explained WHERE v > 5 GROUP BY k;
DROP TABLE explained;
