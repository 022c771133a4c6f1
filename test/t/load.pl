#!/usr/bin/perl
# 100 clients under the least memory limit, beside jobs that wait for their clients all the while.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;
use Workload qw(create_workload);

start_cluster('gpucount.memory_limit = 32MB', 'max_connections = 120', 'log_statement = none',
	'max_parallel_workers_per_gather = 2', 'parallel_setup_cost = 0');
create_workload(FULL ? 1_000_000 : 300_000);
my $service = service_pid();
my $descriptors = descriptors($service);

sub run_clients {
	my ($round, $name) = @_;
	my %weights = (small => 3, map { $_ => 1 } qw(array nested cached distinct grouped child probed top));
	my %scripts = map { ("$_\@$weights{$_}" => "SELECT attempt('$_');") } keys %weights;

	$scripts{limit} = 'SELECT 1 / (memory_used <= memory_limit)::int FROM gpucount_status;';
	sql('TRUNCATE outcomes');
	pgbench('--client=100 ' . (FULL ? '--time=30' : '--transactions=2'), { map { ("$round-$_" => $scripts{$_}) } keys %scripts },
		"100 clients $name");
	note sql('SELECT name, outcome, strategy, count(*) FROM outcomes GROUP BY 1, 2, 3 ORDER BY 1, 2, 3');
	return is(sql('SELECT outcome, engine, count(DISTINCT name) FROM outcomes GROUP BY 1, 2'),
		join('|', 'right', ENGINE, scalar keys %weights), "$name: every answer is right");
}

run_clients(1, 'alone');

# Together they would keep more than the limit.
my @waiters = map { connection() } 1 .. 4;
sql('SELECT pg_advisory_lock(1)');
send_statement($_, q{
	SELECT gpu_count_distinct(v) FROM (SELECT hashint8extended(generate_series(1, 1400000), 0) AS v
		UNION ALL SELECT NULL FROM pg_advisory_xact_lock_shared(1)) numbers})
  for @waiters;
wait_until('count(*) = ' . @waiters . ' FROM pg_locks WHERE NOT granted');
my $cursor = connection();
is(sql('BEGIN; DECLARE idle CURSOR FOR SELECT k FROM big GROUP BY k ORDER BY k; FETCH idle', $cursor), 0, 'a cursor is open');

run_clients(2, 'beside waiting jobs');
is(sql(q{SELECT bool_or(strategy ~ 'spill') FROM outcomes}), 't', 'some had to spill');
is(sql('SELECT count(*) FROM gpucount_activity'), scalar @waiters, 'the jobs that wait on a lock are still there');
sql('SELECT pg_advisory_unlock_all()');
is(result_of($_), 1_400_000, 'and end well') for @waiters;
is(sql('FETCH idle; COMMIT', $cursor), 1, 'so does the cursor');

$_->quit for @waiters, $cursor;
sql(q{SELECT gpucount_evict('big'), gpucount_evict('little'), gpucount_evict('outcomes')});
# The process that follows the WAL may have connected meanwhile.
wait_until(sub { descriptors($service) <= $descriptors + 1 });
is(sql('SELECT memory_used FROM gpucount_status'), 0, 'memory and descriptors are back');
is(times_logged(qr/counting on/), 1, 'one service did it all');

done_testing();
