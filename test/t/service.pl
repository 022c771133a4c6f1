#!/usr/bin/perl
# The service starts once, on first use, and comes back after whatever ends it.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

my $node = start_cluster(q{shared_preload_libraries = ''}, 'max_connections = 120', 'restart_after_crash = on');
ten_blocks();
my $query = 'SELECT gpu_modes(v) FROM t';

sub service_starts {
	return times_logged(qr/gpucountd\[\d+\]: counting on/);
}

sub kill_service {
	my $pid = service_pid();

	kill 'KILL', $pid;
	return wait_for_exit($pid);
}

# A CUDA context per connection: only the service may load the driver.
is(service_starts(), 0, 'nothing starts before the first use');
sql('CREATE TABLE answers (modes int[], engine text, service int, has_driver boolean)');
pgbench(
	'--client=100 --transactions=1',
	{   first_use => qq{$query \\gset
			INSERT INTO answers SELECT ':gpu_modes', job.engine, service_pid, pg_read_file('/proc/self/maps') ~ 'libcuda'
			FROM gpucount_last_job job, gpucount_status;}
	},
	'first use by 100 connections at once');
is( sql('SELECT *, count(*) FROM answers GROUP BY 1, 2, 3, 4'),
	join('|', '{1,2,3}', ENGINE, service_pid(), 'f', 100),
	'one service answers them all, and no backend loads the driver');
is(service_starts(), 1, 'it started once');
counted_from($query, '10/0/0', 'they filled the cache');

my $backend = sql('SELECT pg_backend_pid()');
kill_service();
counted_from($query, '0/0/10', 'after kill -9, the next query starts a service with an empty cache');

my $reader = connection();
start_paused($reader, 3, "SELECT error_of('$query')");
kill_service();
like(resume($reader), qr/\A58000 /, 'kill -9 in mid-query is an error');
counted_from($query, '0/0/10', 'the same connection goes on', on => $reader);
is(sql('SELECT pg_backend_pid()'), $backend, 'the cluster did not restart');

# LSNs can repeat after a crash, so the cache must not survive one.
my $service = service_pid();
my $log_size = -s $node->logfile;
kill 'KILL', $backend;
$node->wait_for_log(qr/ready to accept connections/, $log_size);
wait_for_exit($service);
use_connection(connection());
is(sql('SELECT count(*) FROM gpucount_cache'), 0, 'a crash restart empties the cache');
counted_from($query, '0/0/10', 'and the table is read again');

my $other_engine = ENGINE eq 'cpu' ? 'auto' : 'cpu';
$service = service_pid();
sql("ALTER SYSTEM SET gpucount.engine = $other_engine; SELECT pg_reload_conf()");
wait_for_exit($service);
wait_until("current_setting('gpucount.engine') = '$other_engine'");
counted_from($query, '0/0/10', 'another engine means another service');

$service = service_pid();
sql(q{ALTER SYSTEM SET gpucount.memory_limit = '77MB'; SELECT pg_reload_conf()});
wait_until('memory_limit = 77 * 1024 * 1024 FROM gpucount_status');
counted_from($query, '10/0/0', 'another memory limit keeps the cache');
fails_with(q{SELECT set_config('gpucount.device', '1', false)}, '55P02', 'a session cannot choose the device');

$node->stop;
ok(!readlink "/proc/$service/exe", 'the service ends with the server');

done_testing();
