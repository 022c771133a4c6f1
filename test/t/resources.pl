#!/usr/bin/perl
# Cancelled queries leak nothing, and small groups have small states.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('log_statement = none');
sql('CREATE TABLE t AS SELECT n AS id, n % 1000 AS v FROM generate_series(1, 20000) n; VACUUM t');
my $query = 'SELECT gpu_modes(v) FROM t';
my $reader = connection();
my $backend = sql('SELECT pg_backend_pid()', $reader);
my $service = service_pid();

sub holdings {
	my $mappings = q{regexp_count(pg_read_file('/proc/self/maps'), 'memfd:')};
	my $contexts = q{SELECT count(*) FROM pg_backend_memory_contexts WHERE name LIKE 'gpucount%'};

	wait_until('NOT EXISTS (TABLE gpucount_activity)');
	return {
		engine_memory       => sql('SELECT memory_used FROM gpucount_status'),
		backend_mappings    => sql("SELECT $mappings", $reader),
		backend_contexts    => sql($contexts, $reader),
		backend_descriptors => scalar descriptors($backend),
	};
}

sub cancel_queries {
	my ($count) = @_;
	my $cancelled = 0;

	for my $round (1 .. $count) {
		# With the job open, or with its rows sent.
		start_paused($reader, 3 + $round % 2, "SELECT is_cancelled('$query')");
		sql("SELECT pg_cancel_backend($backend)");
		$cancelled++ if resume($reader) eq 't';
	}
	is($cancelled, $count, "$count queries are cancelled");
	counted_from($query, '0/0/*', 'they cached nothing, and the next one works', on => $reader);
	return sql(q{SELECT gpucount_evict('t')});
}

# The first round opens what a process keeps open for good.
holdings();
cancel_queries(2);
my $before = holdings();
my $service_descriptors = descriptors($service);
cancel_queries(200);
is_deeply(holdings(), $before, 'memory and descriptors are as before');
# The process that follows the WAL may have connected meanwhile.
wait_until(sub { descriptors($service) <= $service_descriptors + 1 });
is(service_pid(), $service, 'and in the service, which did not restart');

# A large state per group. array_agg needs a gigabyte for a million groups, so memory is compared on a tenth of them.
sql('SET gpucount.enable = off; SET gpucount.min_rows = 10000');

sub grouped {
	my ($aggregate, $groups) = @_;

	return "SELECT n / 2 AS k, $aggregate(n) AS result FROM (SELECT generate_series(0, 2 * $groups - 1) n) numbers GROUP BY 1";
}

sub peak_kilobytes {
	my ($aggregate) = @_;
	my $groups = grouped($aggregate, 100_000);

	return sql(qq{
		BEGIN; SET LOCAL work_mem = '1GB'; SET LOCAL enable_sort = off;
		SELECT plan_of('$groups', 'ANALYZE') #> '{0, Plan, Peak Memory Usage}';
		COMMIT});
}
my $peak = peak_kilobytes('gpu_mode');
ok($peak > 0 && $peak <= 1.5 * peak_kilobytes('array_agg'), "groups of two rows take about array_agg's memory");
agrees('SELECT count(*) FROM (' . grouped('gpu_mode', 1_000_000) . ') groups WHERE result = 2 * k',
	'no job', 'a million of them fit the default work_mem', stock => 'VALUES (1000000)');

done_testing();
