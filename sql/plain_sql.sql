-- Unchanged SQL on the node, against stock PostgreSQL.
\i sql/include/connection.sql
LOAD 'gpucount';
SELECT col, compare(format('SELECT %1$s, count(*), count(%1$s), count(k) FROM samples GROUP BY 1', col), ordered => false),
	compare(format('SELECT DISTINCT %s FROM samples', col), ordered => false),
	compare(format('SELECT count(DISTINCT %1$s), mode() WITHIN GROUP (ORDER BY %1$s),
		mode() WITHIN GROUP (ORDER BY %1$s DESC) FROM samples', col))
FROM countable;
SELECT compare('SELECT k, count(DISTINCT i4), mode() WITHIN GROUP (ORDER BY i2), mode() WITHIN GROUP (ORDER BY i2 DESC)
	FROM samples GROUP BY k ORDER BY k');
SELECT pg_typeof(count(DISTINCT q)), pg_typeof(mode() WITHIN GROUP (ORDER BY q)) FROM samples;
SELECT compare('SELECT pg_typeof(q), pg_typeof(mode() WITHIN GROUP (ORDER BY m)) FROM samples GROUP BY q');

-- Orderings and limits. Every ordering is total, so that the rows have one right order.
SELECT tail, compare('SELECT i2, count(*) FROM samples GROUP BY i2 ' || tail) FROM unnest(ARRAY[
	'ORDER BY i2',
	'ORDER BY i2 DESC',
	'ORDER BY i2 NULLS FIRST LIMIT 3',
	'ORDER BY i2 DESC NULLS LAST LIMIT 3 OFFSET 2',
	'ORDER BY count(*) DESC, i2 LIMIT 5',
	'ORDER BY count(*) DESC, i2 DESC LIMIT 5 OFFSET 7',
	'ORDER BY count(*), i2 DESC LIMIT 5',
	'ORDER BY count(i2), i2 LIMIT 2',
	'ORDER BY count(DISTINCT k) DESC, i2 NULLS FIRST LIMIT 4',
	'ORDER BY count(*) DESC, i2 OFFSET 50',
	'ORDER BY count(*) DESC, i2 LIMIT 1000',
	'ORDER BY count(*) DESC, i2 LIMIT 9223372036854775807 OFFSET 9223372036854775807',
	'ORDER BY count(*) DESC, i2 LIMIT (SELECT 3)',
	'ORDER BY -count(*), abs(i2), i2 LIMIT 5',
	'HAVING count(*) < 100 ORDER BY count(*) DESC, i2 LIMIT 3']) tail;
SELECT compare('SELECT count(*) FROM samples GROUP BY i2 ORDER BY 1 DESC FETCH FIRST 2 ROWS WITH TIES');
SELECT compare('SELECT count(*) FROM samples GROUP BY i2 ORDER BY 1 DESC LIMIT 4');
SELECT compare('SELECT DISTINCT k, d FROM samples ORDER BY d DESC, k NULLS FIRST LIMIT 20');
-- A limit must not cut the groups that a later step needs.
SELECT compare('SELECT i2, sum(count(*)) OVER () FROM samples GROUP BY i2 ORDER BY i2 LIMIT 2');
SELECT compare('SELECT DISTINCT count(*) FROM samples GROUP BY i2 ORDER BY 1 LIMIT 3');
SELECT compare('SELECT k, generate_series(1, k) FROM samples GROUP BY k ORDER BY 1, 2 LIMIT 2');

SELECT compare('SELECT i4 % 7, count(*) FROM samples WHERE label LIKE ''%2'' AND xmin <> 0 GROUP BY 1 ORDER BY 1');

-- What the node does not support stays with PostgreSQL.
SELECT compare('SELECT string_agg(DISTINCT label, '''') FROM samples');
SELECT compare('SELECT DISTINCT ON (k) k, id FROM samples ORDER BY k, id');
