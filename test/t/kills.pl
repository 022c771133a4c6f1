#!/usr/bin/perl
# Whatever ends the service under load, a query gets the right answer or SQLSTATE 58000, and the cluster stays up.
use strict;
use warnings;

use Cwd qw(abs_path);
use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);
use Workload qw(create_workload);

my $trigger = abs_path(PostgreSQL::Test::Utils::tempdir()) . '/fault';
local $ENV{GPUCOUNT_TEST_FAULT_FILE} = $trigger;
my $node = start_cluster('gpucount.memory_limit = 32MB', 'log_statement = none', 'max_worker_processes = 16',
	'max_parallel_workers_per_gather = 2', 'parallel_setup_cost = 0', 'min_parallel_table_scan_size = 0');
create_workload(100_000);
srand SEED;

sub start_client {
	my $loop = q{
		DO $$ BEGIN
			WHILE pg_try_advisory_xact_lock_shared(1) IS FALSE LOOP
				PERFORM attempt(name) FROM expected;
				COMMIT;
			END LOOP;
		END $$};
	my $client = connection();

	send_statement($client, $loop);
	return $client;
}

sub under_load {
	my ($name, $rounds, $end_service) = @_;

	sql('TRUNCATE outcomes; SELECT pg_advisory_lock(1)');
	my @clients = map { start_client() } 1 .. 3;
	for (1 .. $rounds) {
		my $service = service_pid();

		sleep rand 0.15;
		$end_service->($service);
		wait_for_exit($service);
	}
	sql('SELECT pg_advisory_unlock_all()');
	result_of($_) for @clients;
	note sql('SELECT outcome, count(*) FROM outcomes GROUP BY 1');
	is(sql(q{SELECT DISTINCT outcome, strategy FROM outcomes WHERE outcome NOT IN ('right', '58000')}),
		'', "$name: right answers or 58000");
	is(sql(q{SELECT bool_or(outcome = '58000') FROM outcomes}), 't', "$name: some queries were in flight");

	sql('TRUNCATE outcomes');
	sql('SELECT attempt(name) FROM expected', $_) for @clients;
	return is(sql('SELECT DISTINCT outcome, engine FROM outcomes'), 'right|' . ENGINE, "$name: the same connections go on");
}

under_load('kill -9', FULL ? 100 : 8, sub { kill 'KILL', @_ });

SKIP: {
	skip 'a sticky CUDA error needs a GPU', 4 if ENGINE ne 'gpu';
	under_load('a sticky CUDA error', FULL ? 10 : 2, sub { append_to_file("$trigger.kernel", '') });
	like(slurp_file($node->logfile), qr/gpucountd\[\d+\]: cuda/, 'the log names the CUDA call');
}
unlike(slurp_file($node->logfile), qr/reinitializing|terminating any other/, 'the cluster did not restart');

done_testing();
