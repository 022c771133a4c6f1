#!/usr/bin/perl
# At default settings the node chooses, as it runs, between a job and PostgreSQL's plan.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(wait_for_follower);
use Test::More;

start_cluster('gpucount.min_rows = 10000');
sql(q{
	CREATE TABLE t AS SELECT id, id % 2 AS tenant, id * 7919::bigint % 2000 AS v, id / 2 AS pair FROM generate_series(1, 100000) id;
	CREATE INDEX ON t (tenant, v);
	CREATE INDEX ON t (pair);
	CREATE UNLOGGED TABLE unlogged AS SELECT *, repeat('x', 200) AS filler FROM t WHERE id <= 30000;
	CREATE INDEX ON unlogged (id);
	CREATE TABLE hashed (LIKE t) PARTITION BY HASH (pair);
	CREATE TABLE hashed_0 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE hashed_1 PARTITION OF hashed FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	INSERT INTO hashed SELECT id, tenant, v, id % 3 FROM t WHERE id <= 40000;
	CREATE TABLE once_empty (v int);
	VACUUM ANALYZE});

sub jobs { return sql('SELECT jobs FROM gpucount_status') }

# Runs the statements with and without the node, and checks that they print the same, after that many jobs.
sub takes_jobs {
	my ($statements, $jobs, $name) = @_;
	my $before = jobs();
	my $got = sql($statements);
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	is(jobs() - $before, $jobs, "$name: jobs");
	return is($got, sql("SET gpucount.enable = off; $statements; RESET gpucount.enable"), "$name: rows");
}

sub node_says {
	my ($query, $property) = @_;

	return sql(qq{SELECT jsonb_path_query_first(plan_of(\$q\$$query\$q\$, 'ANALYZE'), '\$.**."$property"') #>> '{}'});
}

sub load_all { return sql(q{SELECT gpucount_load('t', 'id', 'tenant', 'v', 'pair')}) }

# The values of parameters
load_all();
my $per_tenant = 'SELECT (SELECT sum(id) FROM t WHERE tenant = n) FROM generate_series(%d, %d) n';
takes_jobs(sprintf($per_tenant, 100, 200), 0, 'tenants without rows are looked up');
is(node_says(sprintf($per_tenant, 100, 200), 'Alternative Runs'), 101, 'by the alternative');
takes_jobs(sprintf($per_tenant, 0, 9), 2, 'and those with many are counted from the cache');

sql(q{SET plan_cache_mode = force_generic_plan; PREPARE ranged(int, int) AS SELECT count(*), sum(v) FROM t WHERE pair BETWEEN $1 AND $2});
for my $case ([ 0, 40_000, 1 ], [ 10, 20, 0 ], [ 5000, 50_000, 1 ], [ 'NULL', 9, 0 ]) {
	my ($low, $high, $jobs) = @$case;
	my $before = jobs();

	is(sql("EXECUTE ranged($low, $high)"),
		sql("SELECT count(*), sum(v) FROM (SELECT * FROM t OFFSET 0) t WHERE pair + 0 BETWEEN $low AND $high"),
		"a generic plan from $low to $high: rows");
	is(jobs() - $before, $jobs, "a generic plan from $low to $high: jobs");
}
sql('RESET plan_cache_mode');
takes_jobs('SELECT sum(v) FROM t WHERE pair > (SELECT 49990)', 0, "a subquery's narrow range");
takes_jobs('SELECT sum(v) FROM t WHERE pair > (SELECT 10)', 1, "a subquery's wide range");
takes_jobs('SELECT count(*) FROM (SELECT DISTINCT v FROM t WHERE pair > (SELECT 49990)) d', 0, 'a count of the few groups');
takes_jobs('SELECT count(*) FROM (SELECT DISTINCT v FROM t WHERE pair > (SELECT 10)) d', 1, 'a count of the many groups');
takes_jobs('SELECT v, count(*) FROM t WHERE pair > (SELECT 49990) GROUP BY v ORDER BY 2, 1 DESC LIMIT 3', 0, 'the alternative sorts');
takes_jobs('BEGIN; DECLARE c SCROLL CURSOR FOR SELECT v, count(*) FROM t WHERE pair > (SELECT 49990) GROUP BY v ORDER BY 2, 1 LIMIT 3 OFFSET 1;
	FETCH ALL c; FETCH BACKWARD ALL c; COMMIT', 0, 'only as far as the LIMIT, for a scrollable cursor too');
takes_jobs('SELECT (SELECT sum(v) FROM t WHERE n <> 0 AND pair > 49990 / n) FROM generate_series(0, 1) n', 0, 'a guarded division');
sql(q{SELECT gpucount_load('hashed', 'v', 'pair')});
takes_jobs('SELECT sum(v) FROM hashed WHERE pair = (SELECT 1)', 1, 'a partition with many such rows');
takes_jobs('SELECT sum(v) FROM hashed WHERE pair = (SELECT 7)', 0, 'a partition with none');

# Consumers that may stop early
my $grouping = 'SELECT pair, count(DISTINCT v) FROM t GROUP BY 1';
sql(qq{
	CREATE FUNCTION select_into() RETURNS text LANGUAGE plpgsql AS \$\$
	DECLARE first record;
	BEGIN $grouping ORDER BY 1 INTO first; RETURN first; END \$\$});
takes_jobs("SELECT * FROM (VALUES (1), (2), (3), (4), (5)) five (pair) JOIN ($grouping) g USING (pair) ORDER BY 1", 0, 'a merge join');
takes_jobs('SELECT select_into()', 0, 'SELECT INTO');
takes_jobs("WITH g AS MATERIALIZED ($grouping ORDER BY 1) SELECT * FROM g LIMIT 1", 0, 'a materialized CTE');
takes_jobs("BEGIN; DECLARE c CURSOR FOR $grouping ORDER BY 1; FETCH 3 c; COMMIT", 0, 'a cursor');
takes_jobs("SELECT md5(string_agg(g::text, '')) FROM ($grouping ORDER BY 1) g", 1, 'an aggregate reads all groups');
is(node_says("$grouping ORDER BY 1", 'Alternative Runs'), '', 'and so does a client');

sql(q{CREATE SEQUENCE numbers; CREATE INDEX ON t (v DESC, tenant); SET enable_hashagg = off; SET enable_sort = off});
for my $order ('tenant, v', 'tenant DESC, v DESC', 'v DESC, tenant', 'v') {
	my $all = "WITH g AS MATERIALIZED (SELECT tenant, v, count(*), nextval('numbers') FROM t WHERE v <> 7 GROUP BY 1, 2
		HAVING (count(*) + v) % 3 > 0 ORDER BY $order) SELECT md5(string_agg(g::text, '')) FROM g";

	takes_jobs("SELECT setval('numbers', 1); $all", 1, "a job takes over by $order");
	is(node_says($all, 'Alternative Runs'), 1, "from the alternative, by $order");
}
sql('DROP INDEX t_v_tenant_idx; RESET enable_hashagg; RESET enable_sort');

# Rescans
my $rescanned = 'SELECT (SELECT sum(v) FROM (SELECT v FROM t %s GROUP BY v HAVING sum(id) > n * 25000) g) FROM generate_series(98, 102) n';
takes_jobs(sprintf($rescanned, ''), 1, 'the groups outlast a change in HAVING');
takes_jobs(sprintf($rescanned, 'WHERE id > n'), 5, 'but not one in WHERE');
takes_jobs(sprintf($rescanned, 'WHERE id % 3 > 0'), 1, 'likewise with another filter');
takes_jobs(sprintf($rescanned, 'WHERE id % 3 > n % 2'), 5, 'and its change');
takes_jobs(sprintf($rescanned, 'WHERE random() < 2'), 5, 'a volatile filter runs again');
sql('SET work_mem = 64');
takes_jobs('SELECT (SELECT count(*) FROM (SELECT id % 9000 + 0 * id, count(DISTINCT v) FROM t WHERE id < 30000 GROUP BY 1 HAVING count(*) > n) g) FROM generate_series(2, 4) n',
	1, 'groups in a temporary file');
sql('RESET work_mem');

# What is cached
my $indexed = 'SELECT count(*), sum(v) FROM t WHERE pair < 7500';
sql(q{SELECT gpucount_evict('t')});
takes_jobs($indexed, 0, 'an index beats a cold cache');
like(node_says($indexed, 'Plan Note'), qr/not cached; .* repeating/, 'the note says so');
my $before = jobs();
my $runs = 0;
sql($indexed, connection()) while jobs() == $before && ++$runs < 10;
cmp_ok($runs, '<', 10, 'the runs of several connections fill the cache');
takes_jobs($indexed, 1, 'a warm cache beats the index');
is(sql('SELECT heap_blocks FROM gpucount_last_job'), 0, 'with no block to read');

sql(q{SELECT gpucount_evict('t'); ALTER SYSTEM SET gpucount.prewarm = on; SELECT pg_reload_conf()});
wait_until(q{current_setting('gpucount.prewarm')::bool});
sql(q{
	CREATE TABLE worded (LIKE t, word text) PARTITION BY LIST (tenant);
	CREATE TABLE worded_0 PARTITION OF worded FOR VALUES IN (0);
	CREATE TABLE worded_1 PARTITION OF worded FOR VALUES IN (1);
	INSERT INTO worded SELECT *, 'w' || v % 9 FROM t;
	CREATE INDEX ON worded (pair);
	VACUUM ANALYZE worded});
for my $case ([ $indexed, 't.pair t.v' ],
	[ 'SELECT count(DISTINCT word) FROM worded WHERE pair < 5000 AND tenant = 1', 'worded_1.pair worded_1.tenant worded_1.word' ])
{
	my ($query, $columns) = @$case;
	my $cached = q{SELECT string_agg(name, ' ' ORDER BY name) FROM gpucount_cache, format('%s.%s', relation, column_name) name};
	my $reader = connection();

	sql(q{SELECT gpucount_evict('t'), gpucount_evict('hashed')});
	wait_until(sub { sql($query, $reader); sql($cached) eq $columns });
	is(sql('SELECT count(*) FROM gpucount_last_job WHERE heap_blocks > 0', $reader), 0, "a worker loads $columns");
	takes_jobs($query, 1, "$columns then serve the query");
	is(sql('SELECT heap_blocks FROM gpucount_last_job'), 0, "$columns are whole");
}
sql(q{ALTER SYSTEM RESET gpucount.prewarm; SELECT pg_reload_conf(); SELECT gpucount_load('t', 'pair', 'v')});
wait_until(q{NOT current_setting('gpucount.prewarm')::bool});

my $writer = connection();
sql('BEGIN; DELETE FROM t WHERE id % 100 = 0', $writer);
$before = jobs();
sql("$indexed;" x 30);
like(jobs() - $before, qr/\A[1-4]\z/, 'blocks that stay uncached are read ever more rarely');
sql('ROLLBACK', $writer);

sql('CREATE TABLE unvacuumed AS TABLE t; CREATE INDEX ON unvacuumed (pair); ANALYZE unvacuumed');
sql(q{SELECT gpucount_load('unvacuumed', 'pair', 'v'); UPDATE unvacuumed SET v = 0 WHERE id IN (1, 5000, 90000)});
my $of_unvacuumed = $indexed =~ s/FROM t/FROM unvacuumed/r;
wait_for_follower();
takes_jobs($of_unvacuumed, 1, 'a few changed blocks of a table that was never vacuumed');
is(sql('SELECT heap_blocks FROM gpucount_last_job'), 4, 'are all that is read');
sql('UPDATE unvacuumed SET v = 1 WHERE id % 100 = 0');
wait_for_follower();
takes_jobs($of_unvacuumed, 0, 'when all have changed, the index is cheaper');
sql(q{DROP TABLE unvacuumed});

sql(q{SELECT gpucount_evict('t'); SET gpucount.min_rows = 0});
takes_jobs('SELECT count(*), sum(v) FROM t WHERE pair = 7', 1, 'min_rows = 0 ignores the index');
takes_jobs('SELECT count(*), sum(v) FROM t WHERE pair > (SELECT 49990)', 1, 'and an unknown bound');
is(sql('SELECT cached_blocks > 0 AND heap_blocks = 0 FROM gpucount_last_job'), 't', 'and its first run filled the cache');
sql('RESET gpucount.min_rows');

sql(q{
	CREATE TABLE documents AS SELECT n % 100 AS k, repeat(md5(n::text), 80) AS body FROM generate_series(1, 12000) n;
	VACUUM ANALYZE documents});
takes_jobs('SELECT count(DISTINCT body) FROM documents WHERE k = 3', 0, 'a scan that leaves most values compressed');
takes_jobs('SELECT k, count(body) FROM documents GROUP BY 1 ORDER BY 1', 1, 'a count of wide values');
is(sql(q{SELECT column_name FROM gpucount_cache WHERE relation = 'documents'::regclass}), 'k', 'builds no dictionary of them');

sql(q{
	ALTER TABLE t SET (parallel_workers = 64); SELECT gpucount_load('t', 'id', 'v');
	SET max_parallel_workers_per_gather = 64; SET parallel_setup_cost = 100; SET parallel_tuple_cost = 0});
takes_jobs('SELECT sum(id) FROM t WHERE v > 7', 1, 'the engine has as many cores as a parallel scan');
sql('ALTER TABLE t RESET (parallel_workers); SET max_parallel_workers_per_gather = 0; RESET parallel_setup_cost; RESET parallel_tuple_cost');

# Expressions
takes_jobs('SELECT sum(ln(id + v)::int) FROM t', 0, 'a look-up of nearly every row');
load_all();
takes_jobs('SELECT sum(ln(id % 7 + 1)::int) FROM t', 1, 'a look-up of seven values');
sql(q{
	CREATE TABLE misjudged AS SELECT id / 7.0 AS long FROM t WHERE id <= 30000;
	ALTER TABLE misjudged ALTER long SET (n_distinct = 5);
	ANALYZE misjudged;
	SET work_mem = 64});
takes_jobs('SELECT sum(long) FROM misjudged;' x 5, 1, 'a job that gives up is not tried again at once');
takes_jobs('SELECT sum(long) FROM misjudged;' x 13, 1, 'but later');
sql(q{SET work_mem = '64MB'});
takes_jobs('SELECT sum(long) FROM misjudged;' x 2, 2, 'or with more memory');
sql('RESET work_mem');

# Joins
sql(q{
	CREATE TABLE names AS SELECT id, md5(id::text) || md5((-id)::text) AS name FROM t;
	ALTER TABLE names ADD PRIMARY KEY (id);
	CREATE INDEX ON names (name);
	VACUUM ANALYZE names});
my $joined = q{SELECT sum(v) FROM t JOIN names USING (id) WHERE name < '1'};
is(sql("SELECT cause FROM gpucount_explain(\$\$$joined\$\$)"), 'not_cached', 'a large joined table is not cached');
like(node_says($joined, 'Plan Note'), qr/not cached/, "so PostgreSQL's plan runs");
is(sql($joined), sql("SET gpucount.enable = off; $joined; RESET gpucount.enable"), 'with the same answer');
wait_until(sub { node_says($joined, 'Plan Note') eq '' });
takes_jobs($joined, 2, 'until repeats have cached it');

# Without the cache
takes_jobs('SELECT count(*) FROM unlogged WHERE id > 5000', 0, 'an index-only scan of an unlogged table');
takes_jobs('SELECT v, count(*) FROM unlogged GROUP BY 1 ORDER BY 1 LIMIT 2', 1, 'but not a sequential one');
sql("PREPARE indexed AS $indexed; EXECUTE indexed");
is(node_says('EXECUTE indexed', 'Heap Blocks'), 0, 'a prepared statement uses the cache');
sql('BEGIN ISOLATION LEVEL SERIALIZABLE');
like(node_says('EXECUTE indexed', 'Cache Note'), qr/SERIALIZABLE/, 'until the cache is bypassed');
is(node_says('EXECUTE indexed', 'Jobs'), 0, 'and then the index');
sql('COMMIT');

sql('PREPARE early AS SELECT gpu_mode(v) FROM once_empty; EXECUTE early; INSERT INTO once_empty SELECT v FROM t');
is(sql('EXECUTE early') . sql('SELECT engine FROM gpucount_last_job'), '0' . ENGINE, 'a statement prepared on an empty table');

done_testing();
