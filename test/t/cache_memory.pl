#!/usr/bin/perl
# The cache's own bookkeeping counts against the limit, dropped tables are forgotten, and an idle service is small.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_cluster('gpucount.memory_limit = 32MB', 'allow_in_place_tablespaces = on', 'log_statement = none',
	'max_locks_per_transaction = 512');
my $megabyte = 1024 * 1024;
my $used = '(SELECT memory_used FROM gpucount_status)';

# One row of one byte in each block.
sql(q{
	CREATE TABLE sparse (v int, pad char(900)) WITH (fillfactor = 10);
	INSERT INTO sparse SELECT 1, '' FROM generate_series(1, 2000);
	VACUUM sparse;
	SELECT gpucount_load('sparse', 'v')});
my $bytes = sql('SELECT bytes FROM gpucount_cache');
ok($bytes > 2000 * 30 && $bytes < 2000 * 30 + 2560, 'a block costs 29 bytes besides its values') or diag $bytes;
is(sql("SELECT $used"), $bytes, 'which count against the limit');
sql('DROP TABLE sparse');
wait_until("$used = 0");

sql(q{CREATE TABLESPACE elsewhere LOCATION ''});
for my $change ('DROP TABLE t', 'TRUNCATE t', 'VACUUM FULL t', 'ALTER TABLE t SET TABLESPACE elsewhere', 'DELETE FROM t; VACUUM t') {
	ten_blocks();
	is(sql(q{SELECT gpucount_load('t', 'id', 'v')}), 220, 'a table is cached');
	sql($change);
	wait_until("$used = 0");
	pass("and forgotten after $change");
}

# Once the other database's table has been found gone, the service has looked at this one's too.
my $query = ten_blocks();
sql(q{ALTER TABLE t SET TABLESPACE elsewhere; VACUUM t; SELECT gpucount_load('t', 'v'); CREATE DATABASE other});
$bytes = sql("SELECT $used");
sql('BEGIN; TRUNCATE t');
$node->safe_psql('other', q{
	CREATE EXTENSION gpucount; CREATE TABLE t AS SELECT generate_series(1, 100) AS v; VACUUM t; SELECT gpucount_load('t', 'v')});
cmp_ok(sql("SELECT $used"), '>', $bytes, 'another database has a cached table');
$node->safe_psql('postgres', 'DROP DATABASE other');
wait_until("$used = $bytes");
sql('ROLLBACK');
counted_from($query, '10/0/0', 'a table in a tablespace outlasts it, and a TRUNCATE that is rolled back');
sql('DROP TABLE t');

# Enough columns for the indexes to grow and shrink several times.
my @columns = map { "c$_" } 1 .. 16;
my $sums = 'SELECT ' . join(', ', map { "count(DISTINCT $_)" } @columns) . ' FROM parted';
for my $round (1 .. 2) {
	sql('CREATE TABLE parted (' . join(', ', map { "$_ int" } @columns) . ') PARTITION BY LIST (c1);'
		  . join('', map { "CREATE TABLE part$_ PARTITION OF parted FOR VALUES IN ($_);" } 1 .. 200)
		  . 'INSERT INTO parted SELECT ' . join(', ', map { "n % (201 - $_) + $_" } 1 .. 16) . ' FROM generate_series(1, 2000) n;'
		  . 'VACUUM parted');
	counted_from($sums, '0/0/200', "round $round: 200 partitions of 16 columns");
	counted_from($sums, '200/0/0', 'all are found again');
	cmp_ok(sql("SELECT $used"), '<', 4 * $megabyte, 'a small table has a small entry');
	sql('DROP TABLE parted');
	wait_until("$used = 0");
}

SKIP: {
	skip "the bound on host memory is the CPU engine's", 6 if ENGINE ne 'cpu';
	my $status = '/proc/' . service_pid() . '/status';
	my $anonymous = sub { 1024 * (slurp_file($status) =~ /RssAnon:\s*(\d+)/)[0] };
	my $large = 'SELECT gpu_count_distinct(hashint8extended(n, 0)) FROM (SELECT generate_series(1, 1500000) n) numbers';
	my @clients = map { connection() } 1 .. 4;

	# What the service keeps for reuse under a high limit is too much under a low one.
	sql(q{ALTER SYSTEM SET gpucount.memory_limit = '1GB'; SELECT pg_reload_conf()});
	wait_until('memory_limit > 1e9 FROM gpucount_status');
	send_statement($_, $large) for @clients;
	is(result_of($_), 1_500_000, 'a large job') for @clients;
	# The columns are copied out of the batches, and so keep malloc from simply shortening its heap.
	sql('CREATE TABLE wide AS SELECT ' . join(', ', map { "hashint8extended(n, $_) AS c$_" } 1 .. 16) . ' FROM generate_series(1, 400000) n');
	sql(q{VACUUM wide; SELECT gpucount_load('wide', } . join(', ', map { "'$_'" } @columns) . ')');
	cmp_ok($anonymous->(), '>', $megabyte * 80, 'freed memory is kept for reuse');
	sql('ALTER SYSTEM RESET gpucount.memory_limit; SELECT pg_reload_conf()');
	wait_until(sub { $anonymous->() <= 64 * $megabyte });
	pass('an idle service is within the limit and 32 MB');
}

done_testing();
