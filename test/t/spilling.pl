#!/usr/bin/perl
# More rows and more distinct values than the memory limit: exact answers, and no file left behind.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_cluster('gpucount.memory_limit = 32MB');
my $limit = 32 * 1024 * 1024;
my $service = service_pid();
my $reader = connection();
my $backend = sql('SELECT pg_backend_pid()', $reader);

# At eight bytes each, this many values are four times the limit.
my $rows = 4 * $limit / 8;

sub spread {
	my ($aggregates, $count, $distinct) = @_;

	return "SELECT $aggregates FROM (SELECT generate_series(0, $count - 1)::bigint % $distinct * 400000000001 AS v) numbers";
}

sub peak_kilobytes_after {
	my ($count) = @_;

	is(sql(spread('gpu_count_distinct(v)', $count, $count), $reader), $count, "$count distinct values");
	return slurp_file("/proc/$backend/status") =~ /^VmPeak:\s*(\d+)/m ? $1 : BAIL_OUT('no VmPeak');
}
my $peak = peak_kilobytes_after(400_000);
cmp_ok(peak_kilobytes_after(4_000_000), '<', $peak + 2048, 'ten times the rows take no more memory in the backend');

agrees(spread('gpu_count_distinct(v), gpu_mode(v), gpu_mode_count(v)', $rows + 2, $rows),
	'child plan', 'distinct values four times the limit', stock => "VALUES ($rows, 0, 2)");
strategy_is(qr/merge, spill/, 'they go through a file');
agrees(spread('gpu_count_distinct(v), gpu_mode_count(v)', $rows, 4), 'child plan', 'input four times the limit',
	stock => "VALUES (4, $rows / 4)");
strategy_is(qr/merge\z/, 'it needs none');

sql(q{
	CREATE TABLE t AS SELECT nullif(n % 5, 0) AS k, hashint8extended(nullif(n % 900000, 0), 0) AS v
	FROM generate_series(1, 1700000) n;
	VACUUM t});
my %stock_of = (
	'SELECT k, gpu_mode(v), gpu_count_distinct(v) FROM t GROUP BY k ORDER BY k' =>
	  'SELECT k, mode() WITHIN GROUP (ORDER BY v), count(DISTINCT v) FROM t GROUP BY k ORDER BY k',
	q{SELECT * FROM gpu_value_counts('t', 'v', top => 20)} =>
	  'SELECT v, count(*) FROM t WHERE v IS NOT NULL GROUP BY v ORDER BY 2 DESC, 1 LIMIT 20');

sub answers_spill {
	my ($path) = @_;

	for my $query (sort keys %stock_of) {
		agrees($query, $path, "$path: $query", stock => $stock_of{$query});
		strategy_is(qr/spill/, $path);
	}
	return;
}
answers_spill('heap reader');
sql('SET gpucount.min_rows = 1000000000');
answers_spill('heap reader in the backend');

# Each stops at a lock, with counts in a file.
sub start_spilling {
	my ($pid) = @_;

	sql('SELECT pg_advisory_lock(1)');
	send_statement($reader, q{
		SELECT error_of('SELECT gpu_mode(v) FROM (SELECT hashint8extended(generate_series(1, 2500000), 0) AS v
			UNION ALL SELECT 1 / (random() > 2)::int FROM pg_advisory_xact_lock(1)) numbers')});
	wait_until(q{EXISTS (SELECT FROM pg_locks WHERE NOT granted)});
	wait_until(sub { spill_files($pid) == 1 });
	return;
}

sub leaves_nothing {
	my ($pid, $sqlstate, $name) = @_;

	sql('SELECT pg_advisory_unlock_all()');
	like(result_of($reader), qr/\A$sqlstate /, $name);
	wait_until(sub { spill_files($pid) == 0 });
	return is_deeply([ glob $node->data_dir . '/base/pgsql_tmp/*' ], [], "$name leaves no file");
}

start_spilling($service);
cmp_ok(sql('SELECT memory_used FROM gpucount_status'), '<=', $limit, 'the limit holds');
leaves_nothing($service, 22012, 'an error');

start_spilling($service);
kill 'KILL', $service;
wait_for_exit($service);
leaves_nothing($service, 22012, 'an error after a crash of the service');

sql('SET gpucount.min_rows = 1000000000', $reader);
start_spilling($backend);
leaves_nothing($backend, 22012, 'an error in a job of the backend');

sql(q{SET temp_file_limit = '2MB'});
for my $min_rows (1_000_000_000, 0) {
	my $memory = $min_rows ? 'work_mem' : 'memory_limit';

	sql("SET gpucount.min_rows = $min_rows");
	like(sql(q{SELECT error_of('} . spread('gpu_mode(v)', 3e6, 3e6) . q{')}), qr/\A53400 . spilled counts.*$memory/,
		"temp_file_limit, with min_rows $min_rows");
}

done_testing();
