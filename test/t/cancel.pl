#!/usr/bin/perl
# Nothing that the service does keeps a query, or the server, from ending; and a job ends with its processes.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;
use Time::HiRes qw(sleep time);

# The promise is 300 ms. On a machine that other tests share, that would fail by chance.
my $PROMPT_SECONDS = FULL ? 0.3 : 5;

my $node = start_cluster('gpucount.memory_limit = 32MB', 'log_statement = none', 'synchronize_seqscans = off');
sql('CREATE TABLE t AS SELECT hashint8extended(n, 0) AS v FROM generate_series(1, 2000000) n; VACUUM t');
my $query = 'SELECT gpu_count_distinct(v), gpu_mode_count(v) FROM t';
my $reader = connection();
my $backend = sql('SELECT pg_backend_pid()', $reader);
my $service = service_pid();

# Returns whether the query was still running.
sub cancel {
	my ($name) = @_;
	my $start = time;

	kill 'INT', $backend;
	my $cancelled = $reader->query('') =~ /t/ || $reader->{stderr} =~ /canceling/;
	$reader->{stderr} = '';
	cmp_ok(time - $start, '<', $PROMPT_SECONDS, sprintf '%s: cancel takes %.0f ms', $name, 1000 * (time - $start));
	return $cancelled;
}

sub all_is_freed {
	my ($name) = @_;

	wait_until('NOT EXISTS (TABLE gpucount_activity)');
	sql(q{SELECT gpucount_evict('t')});
	wait_until('memory_used = 0 FROM gpucount_status');
	wait_until(sub { spill_files($service) + spill_files($backend) == 0 });
	return pass("$name: all is freed");
}

# At even steps through a query's time, so in every phase that lasts.
for my $min_rows (0, 1_000_000_000) {
	my $place = $min_rows ? 'in the backend' : 'in the service';
	my $steps = FULL ? 20 : 5;

	sql("SET gpucount.min_rows = $min_rows", $reader);
	my $start = time;
	is(sql($query, $reader), '2000000|1', "uncancelled $place");
	my $seconds = time - $start;
	for my $step (1 .. $steps) {
		send_statement($reader, "SELECT is_cancelled('$query')");
		sleep $seconds * $step / ($steps + 1);
		cancel("$place, step $step");
	}
	all_is_freed($place);
}
sql('RESET gpucount.min_rows', $reader);

start_paused($reader, 4, "SELECT error_of('$query')");
is(sql("SELECT phase, blocks_done > 0, blocks_total = pg_relation_size('t') / 8192 FROM gpucount_activity"),
	'reading|t|t', 'gpucount_activity shows progress');
resume($reader);

# A worker ends as it would by pg_terminate_backend; a worse end restarts any cluster.
my $stalled = q{SELECT gpu_mode(v + CASE WHEN ctid = '(6000,1)' THEN length(pg_sleep(600)::text) ELSE 0 END) FROM t};
for my $victim ('parallel worker', 'client backend') {
	my $doomed = connection();
	my $sleeper = "FROM pg_stat_activity WHERE backend_type = '$victim' AND wait_event = 'PgSleep'";

	sql('SET max_parallel_workers_per_gather = 2; SET parallel_setup_cost = 0', $doomed) if $victim =~ /worker/;
	sql('SET parallel_leader_participation = off', $doomed);
	send_statement($doomed, $stalled);
	wait_until("EXISTS (SELECT $sleeper) AND EXISTS (TABLE gpucount_activity)");
	sql("SELECT pg_terminate_backend(pid) $sleeper LIMIT 1");
	all_is_freed("a $victim that ends in mid-job");
}

my $event = sql('SHOW server_version_num') >= 170_000 ? 'GpuCountService' : 'Extension';
my $waits = "wait_event = '$event' FROM pg_stat_activity WHERE pid = $backend";
sql('SET gpucount.enable = off');
start_paused($reader, 3, "SELECT is_cancelled('$query')");
kill 'STOP', $service;
sql('SELECT pg_advisory_unlock_all()');
wait_until($waits);
ok(cancel('a stopped service, in mid-job'), 'it was waiting');
send_statement($reader, "SELECT is_cancelled('$query')");
wait_until($waits);
ok(cancel('a stopped service, on connecting'), 'it was waiting');
is(sql("SET statement_timeout = 100; SELECT is_cancelled('$query'); RESET statement_timeout", $reader), 't', 'statement_timeout');
kill 'CONT', $service;
is(sql($query, $reader), '2000000|1', 'the service goes on when it is continued');
is(service_pid(), $service, 'the same one');

for my $mode (qw(fast immediate)) {
	$service = service_pid();
	kill 'STOP', $service;
	send_statement(connection(), $query);
	$node->stop($mode);
	wait_for_exit($service);
	pass("a stopped service ends with a $mode shutdown");
	$node->start;
	use_connection(connection());
}

done_testing();
