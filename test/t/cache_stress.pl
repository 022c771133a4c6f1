#!/usr/bin/perl
# Readers compare with stock PostgreSQL in one snapshot while others change the table in every way.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('deadlock_timeout = 20ms', 'log_statement = none');
sql(q{
	CREATE TABLE t (id int, a int, b bigint) WITH (fillfactor = 30);
	CREATE INDEX ON t (id);
	CREATE PROCEDURE fill(salt int) LANGUAGE sql AS
		'INSERT INTO t SELECT n, (n + salt) % 50, nullif(n % 11, 3) * 5000000000 FROM generate_series(1, 3000) n';
	CALL fill(0);
	VACUUM t;
	CREATE TABLE verdicts AS SELECT '' AS verdict, * FROM gpucount_last_job WITH NO DATA});

sub reader {
	my ($columns, $settings) = @_;

	return qq{
		BEGIN ISOLATION LEVEL REPEATABLE READ;
		$settings
		SELECT compare('SELECT $columns, count(*) FROM t GROUP BY $columns ORDER BY $columns') AS verdict \\gset
		INSERT INTO verdicts SELECT ':verdict', * FROM gpucount_last_job;
		COMMIT;};
}

my $pick = "\\set id random(1, 3000)\n\\set value random(0, 60)\n";
my $workers = 'SET LOCAL max_parallel_workers_per_gather = 2; SET LOCAL min_parallel_table_scan_size = 0;';
pgbench(
	'--client=6 --transactions=600',
	{
		'read_a@100'        => reader('a',    ''),
		'read_b@50'         => reader('b',    ''),
		'read_both@100'     => reader('a, b', ''),
		'read_in_workers@5' => reader('a, b', $workers),
		'insert@30'         => "$pick INSERT INTO t VALUES (:id, :value, NULL);",
		'update@100'        => "$pick UPDATE t SET a = :value, b = b + 1 WHERE id = :id;",
		'delete@30'         => "$pick DELETE FROM t WHERE id BETWEEN :id AND :id + 3;",
		'roll_back@30'      => "$pick BEGIN; UPDATE t SET a = -1 WHERE id = :id; INSERT INTO t VALUES (0, -2, 0); ROLLBACK;",
		'lock@20'           => "$pick SELECT FROM t WHERE id = :id FOR UPDATE;",
		'truncate@2'        => "$pick BEGIN; TRUNCATE t; CALL fill(:value); COMMIT;",
		'much_wal@5'        => q{SELECT pg_logical_emit_message(true, '', repeat('x', 3000000));},
		'evict@10'          => q{SELECT gpucount_evict('t');},
		'vacuum@80'         => 'VACUUM t;',
	},
	'the workload');

is(sql(q{SELECT verdict FROM verdicts WHERE verdict !~ '^agrees .*: heap reader( with workers)?$' LIMIT 5}),
	'', 'every reader agrees');
my %paths = (
	'without a recheck'         => 'cached_blocks > rechecked_blocks',
	'after a recheck'           => 'rechecked_blocks > 0',
	'beside blocks of the heap' => 'cached_blocks > 0 AND heap_blocks > 0');
cmp_ok(sql("SELECT count(*) FROM verdicts WHERE $paths{$_}"), '>=', 20, "cached blocks were used $_") for sort keys %paths;

done_testing();
