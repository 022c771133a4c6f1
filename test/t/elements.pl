#!/usr/bin/perl
# The elements of array columns, counted from the cache.
use strict;
use warnings;

use FromCache qw(agrees_from_cache gives_from_cache);
use GpuCountTest qw(:all);
use Test::More;

start_cluster();
sql(q{
	CREATE TYPE pair AS (a int, b text);
	CREATE DOMAIN shorts AS smallint[];
	CREATE TABLE t AS SELECT n AS id, nullif(n % 4, 0) AS k, (ARRAY['b', 'A', NULL])[1 + n % 3] AS s, n % 3 / 2::float8 AS x,
		CASE n % 11 WHEN 0 THEN NULL WHEN 1 THEN '{}' WHEN 2 THEN '[0:1][5:6]={{1,2},{2,NULL}}' ELSE ARRAY[n % 7, n % 5, nullif(n % 13, 3)] END AS a,
		ARRAY[n % 3, 9]::shorts AS shorts, string_to_array(repeat('tag ' || n % 6 || ',', n % 4) || 'Z', ',') AS tags,
		(ARRAY['{2,1.5}', '{2.0,1.5}', '{7}'])[1 + n % 3]::numeric[] AS amounts, (ARRAY[2, 2.0])[1 + n % 2] AS amount,
		ARRAY[(n % 2, 'p')::pair, NULL] AS pairs, ARRAY[to_json(n % 3)] AS documents
	FROM generate_series(1, 6000) n;
	UPDATE t SET a = ARRAY(SELECT hashint4(n) % 500 FROM generate_series(1, 9000) n) WHERE id <= 2;
	CREATE TABLE parts (LIKE t) PARTITION BY RANGE (id);
	CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (2000);
	CREATE TABLE high PARTITION OF parts DEFAULT;
	INSERT INTO parts SELECT * FROM t;
	CREATE VIEW tagged AS SELECT k, unnest(tags) AS tag FROM t WHERE id > 9;
	VACUUM ANALYZE});

sub takes_arrays_apart {
	my ($query) = @_;

	return sql("SELECT plan_of(\$q\$$query\$q\$, 'VERBOSE')::text LIKE '%GpuCountElements%'") eq 't';
}

my @queries = map {
	(   "SELECT e, count(*) FROM $_, unnest(a) e GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 20",
		"SELECT k, unnest(a), count(*), max(s) FROM $_ WHERE id > 1 GROUP BY 1, 2 ORDER BY 1, 2",
		"SELECT k, count(DISTINCT e), sum(e), gpu_mode(e) FROM (SELECT k, unnest(a) AS e FROM $_ WHERE id <> 7) rows WHERE e > k GROUP BY 1 ORDER BY 1",
		"SELECT DISTINCT unnest(tags) FROM $_ ORDER BY 1 DESC LIMIT 5")
} qw(t parts);
push @queries,
  'SELECT s, avg(e), percentile_disc(0.3) WITHIN GROUP (ORDER BY e), count(*) FILTER (WHERE e > k) '
  . 'FROM t CROSS JOIN LATERAL unnest(a) e WHERE e % 2 = 0 AND k < 3 GROUP BY ROLLUP (s) ORDER BY 1, 4',
  'SELECT lower(tag), count(*) FROM tagged GROUP BY 1 ORDER BY 1',
  'SELECT tag, k, count(*) FROM tagged GROUP BY CUBE (tag, k) ORDER BY 1, 2, 3',
  'SELECT upper(unnest(tags)), count(*) FROM t GROUP BY 1 ORDER BY 1',
  'SELECT k, count(*) FROM t, unnest(a) GROUP BY 1 ORDER BY 1',
  'SELECT cardinality(a), max(e) FROM t, unnest(a) e GROUP BY 1 ORDER BY 1',
  'SELECT e::text, amount::text, count(*) FROM t, unnest(amounts) e GROUP BY 1, 2 ORDER BY 1, 2',
  'SELECT k, sum(e), avg(e * amount), var_pop(e), sum(e::float8) FROM t, unnest(amounts) e GROUP BY 1 ORDER BY 1',
  q{SELECT max(e) FROM (SELECT unnest(a) AS e FROM t WHERE lower(s) LIKE 'a%' AND id % 7 = 2) rows},
  'SELECT unnest(pairs), count(*) FROM t GROUP BY 1 ORDER BY 1',
  'SELECT e::text, count(*) FROM t, unnest(documents) e GROUP BY 1 ORDER BY 1',
  'SELECT gpu_distinct(e) FROM (SELECT unnest(shorts) AS e FROM t WHERE k > (SELECT 1)) rows',
  'SELECT count(e), max(e) FROM t, unnest(a) e WHERE id < 0',
  'SELECT o, (SELECT sum(e) FROM t, unnest(a) e WHERE k = o) FROM generate_series(0, 3) o',
  'SELECT o, (SELECT sum(e) FROM (SELECT unnest(a) AS e FROM t WHERE k = o) rows WHERE e <> o) FROM generate_series(0, 3) o',
  'SELECT o, (SELECT sum(e) FROM t, unnest(a) e WHERE e > o) FROM generate_series(0, 3) o';
for my $query (@queries) {
	ok(takes_arrays_apart($query), "by whole arrays: $query");
	agrees_from_cache($query, $query);
}
agrees_from_cache("SELECT * FROM $_", $_)
  for (q{gpu_value_counts('t', 'a', ignore => 2, top => 9)}, q{gpu_histogram('parts', 'a', width => 50)},
	q{gpu_grouped_distinct('t', 'id', 'a')});

my %child_plans = (
	'an outer join' => 'SELECT e, count(*) FROM t LEFT JOIN unnest(a) e ON true GROUP BY 1 ORDER BY 1',
	'a join condition' => 'SELECT count(e) FROM t, unnest(a) e WHERE e = k',
	'ordinality' => 'SELECT max(n) FROM t, unnest(a) WITH ORDINALITY rows(e, n)',
	'two arrays in step' => 'SELECT unnest(a), unnest(tags), count(*) FROM t GROUP BY 1, 2 ORDER BY 1, 2',
	'fields of elements' => 'SELECT e.a, count(*) FROM t, unnest(pairs) e GROUP BY 1 ORDER BY 1',
	'a float beside them' => 'SELECT x, sum(e) FROM t, unnest(a) e GROUP BY 1 ORDER BY 1',
	'a volatile function' => 'SELECT count(*) FILTER (WHERE random() < 2) FROM t, unnest(a)',
	'a LIMIT inside' => 'SELECT count(e) FROM (SELECT unnest(shorts) AS e FROM t LIMIT 5) rows',
	'a false condition' => 'SELECT count(e) FROM t, unnest(a) e WHERE (SELECT false)',
	'no rows at all' => 'SELECT count(e) FROM (SELECT unnest(a) AS e FROM t WHERE k < NULL) rows',
	'a whole row' => 'SELECT count(DISTINCT rows::text) FROM (SELECT k, unnest(a) FROM t) rows');
for my $name (sort keys %child_plans) {
	ok(!takes_arrays_apart($child_plans{$name}), "$name: not by whole arrays");
	like(sql("SELECT compare(\$q\$$child_plans{$name}\$q\$)"), qr/\Aagrees/, $name);
}

sql(q{UPDATE t SET shorts = '{4}' WHERE id = 5; DELETE FROM t WHERE id > 6; VACUUM (TRUNCATE false) t});
gives_from_cache(q{SELECT * FROM gpu_value_counts('t', 'shorts')}, '0|2 1|2 2|1 4|1 9|5', 'after writes');

my $in_subquery = 'SELECT count(e) FROM (SELECT unnest(a) AS e FROM parts) rows';
sql('CREATE ROLE reader; GRANT SELECT (k) ON parts TO reader; SET ROLE reader');
fails_with($in_subquery, 42501, 'the array column');
sql('RESET ROLE; GRANT SELECT ON parts TO reader; REVOKE EXECUTE ON FUNCTION unnest(anyarray) FROM PUBLIC; SET ROLE reader');
fails_with($in_subquery, 42501, 'unnest() itself');
sql(q{
	RESET ROLE; GRANT EXECUTE ON FUNCTION unnest(anyarray) TO PUBLIC; GRANT SELECT ON t TO reader;
	ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY first_two ON t USING (id <= 2); SET ROLE reader});
is(sql('SELECT count(e), sum(e) FROM t, unnest(shorts) e'), '4|21', 'row security');
sql('RESET ROLE');

# By cost, where arrays repeat, and with workers in PostgreSQL's own plans.
sql(q{
	INSERT INTO parts (id, k, a, tags) SELECT n % 4000, n % 3, ARRAY[n % 5, n % 7], '{a,b}' FROM generate_series(1, 60000) n;
	VACUUM ANALYZE parts; SELECT gpucount_load('parts', 'id', 'k', 's', 'a', 'tags');
	SET gpucount.min_rows = 10000; SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0; SET min_parallel_table_scan_size = 0});
for my $query (@queries[4 .. 7]) {
	agrees_from_cache($query, "by cost: $query");
	is(sql("SELECT node AND cache FROM gpucount_explain(\$q\$$query\$q\$)"), 't', 'and gpucount_explain() says so');
}

sql(q{
	CREATE INDEX ON parts (id); SET plan_cache_mode = force_generic_plan;
	PREPARE below(int) AS SELECT count(e), sum(e) FROM (SELECT unnest(a) AS e FROM parts WHERE id < $1) rows});
for my $bound (1, 5000) {
	is(sql("EXECUTE below($bound)"),
		sql("SELECT count(e), sum(e) FROM (SELECT unnest(a) AS e FROM parts WHERE id < $bound OFFSET 0) rows"), "a generic plan below $bound");
}
like(sql('EXPLAIN (ANALYZE, VERBOSE) EXECUTE below(1)'), qr/GpuCountElements.*Alternative Runs: 1/s, 'an index finds a few arrays');

# Workers take apart arrays that all differ sooner than one backend would.
sql(q{
	CREATE TABLE differing WITH (parallel_workers = 8) AS SELECT ARRAY[n, 1] AS a FROM generate_series(1, 20000) n;
	ANALYZE differing; SET max_parallel_workers_per_gather = 8});
is(sql(q{SELECT cache, cause FROM gpucount_explain('SELECT unnest(a), count(*) FROM differing GROUP BY 1')}),
	'f|cost', 'a plan that is cheaper');


sql(q{
	SET gpucount.min_rows = 0; CREATE TABLE long (a bigint[]); ALTER TABLE long ALTER a SET STORAGE EXTERNAL;
	INSERT INTO long SELECT array_fill(n, '{100000}') FROM generate_series(1, 12) n; ANALYZE long});
my $of_long = 'SELECT max(e) FROM long, unnest(a) e';
ok(takes_arrays_apart($of_long), 'arrays that fit the cache');
restart_cluster('gpucount.memory_limit = 32MB');
ok(!takes_arrays_apart($of_long), 'arrays that would crowd it');

done_testing();
