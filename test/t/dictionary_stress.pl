#!/usr/bin/perl
# Readers compare with stock PostgreSQL in one snapshot, while dictionaries grow, are ranked, retired and evicted.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('gpucount.memory_limit = 32MB', 'deadlock_timeout = 20ms', 'log_statement = none');
sql(q{
	CREATE TABLE t (id int, s text, x numeric) PARTITION BY HASH (id);
	CREATE TABLE t0 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 0);
	CREATE TABLE t1 PARTITION OF t FOR VALUES WITH (MODULUS 2, REMAINDER 1);
	CREATE FUNCTION word(n bigint) RETURNS text IMMUTABLE RETURN translate(md5(n::text), 'ace', 'ACE');
	CREATE PROCEDURE fill(salt int) LANGUAGE sql AS
		'INSERT INTO t SELECT n, word(salt + n % 400), round(n % 30, n % 3) FROM generate_series(1, 1000) n';
	CALL fill(0);
	-- Its dictionary pushes out the others, and then moves to disk.
	CREATE TABLE bulky AS SELECT repeat(word(n % 160), 3200) COLLATE "C" AS s FROM generate_series(1, 200) n;
	VACUUM ANALYZE t, bulky;
	CREATE TABLE verdicts AS SELECT '' AS verdict, * FROM gpucount_last_job WITH NO DATA});
my $service = service_pid();
my $other = sql(q{SELECT coalesce(min(collname), 'POSIX') FROM pg_collation
	WHERE collname = 'en-x-icu' AND getdatabaseencoding() <> 'SQL_ASCII'});

sub reader {
	my ($query, $settings) = @_;

	return qq{
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		@{[ $settings // '' ]}
		LOCK t IN ACCESS SHARE MODE;
		SELECT compare('$query') AS verdict \\gset
		INSERT INTO verdicts SELECT \$v\$ :verdict\$v\$, * FROM gpucount_last_job;
		COMMIT;};
}

sub top {
	my ($table, $collation) = @_;

	return qq{SELECT s, count(*) FROM $table GROUP BY s ORDER BY 2 DESC, s COLLATE "$collation" LIMIT 40};
}

my $pick = "\\set id random(1, 1000)\n\\set value random(0, 1000000000)\n";
my $workers = 'SET LOCAL max_parallel_workers_per_gather = 2; SET LOCAL min_parallel_table_scan_size = 0; SET LOCAL parallel_setup_cost = 0;';
pgbench(
	'--client=6 --transactions=' . (FULL ? 3000 : 300),
	{
		'top@60'          => reader(top('t', 'C')),
		'top_other@60'    => reader(top('t', $other)),
		'partition@30'    => reader(top('t1', 'C')),
		'in_workers@5'    => reader(top('t', $other), $workers),
		'both_orders@40'  => reader(qq{SELECT min(s COLLATE "C"), max(s COLLATE "$other"), count(DISTINCT s), count(DISTINCT x) FROM t}),
		'unranked@40'     => reader('SELECT sum(hashtext(s) * n) FROM (SELECT s, count(*) n FROM t GROUP BY s) groups'),
		'bulky@2'         => reader('SELECT count(DISTINCT s), md5(max(s)) FROM bulky'),
		'insert@30'       => "$pick INSERT INTO t VALUES (:id, word(:value), round(:value % 40, :value % 5));",
		'update@60'       => "$pick BEGIN; LOCK t IN SHARE ROW EXCLUSIVE MODE; UPDATE t SET s = word(:value + id) WHERE id % 10 = :id % 10; COMMIT;",
		'roll_back@10'    => "$pick BEGIN; INSERT INTO t VALUES (0, '', -1); SELECT min(s), min(x) FROM t; ROLLBACK;",
		'truncate@1'      => "$pick BEGIN; TRUNCATE t; CALL fill(:value); COMMIT;",
		'load@10'         => q{SELECT gpucount_load('t', 's', 'x');},
		'evict@4'         => q{SELECT gpucount_evict('t');},
		'evict_part@6'    => q{SELECT gpucount_evict('t0');},
		'list@10'         => q{SELECT 1 / (memory_used <= memory_limit)::int, (SELECT sum(bytes) FROM gpucount_cache) FROM gpucount_status;},
		'vacuum@20'       => 'VACUUM t;',
	},
	'the workload');

is(sql(q{SELECT verdict FROM verdicts WHERE verdict !~ '^ agrees .*: heap reader( with workers)?$' LIMIT 5}), '', 'every reader agrees');
cmp_ok(sql('SELECT count(*) FROM verdicts WHERE cached_blocks > 0 AND heap_blocks > 0'), '>=', 20, 'cached ids were mixed with new ones');
cmp_ok(sql(q{SELECT count(*) FROM verdicts WHERE cache_note ~ 'distinct values'}), '>=', 1, 'dictionaries moved to disk');
is(service_pid(), $service, 'the service never restarted');
sql('SELECT gpucount_evict(relation) FROM gpucount_cache');
wait_until('memory_used = 0 FROM gpucount_status');
wait_until(sub { !grep { /gpucount dictionary|pgsql_tmp/ } descriptors($service) });
pass('all is freed');

done_testing();
