#!/usr/bin/perl
# A dictionary that does not fit goes on in a temporary file: the answer is right, and nothing is left behind.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

start_cluster('gpucount.memory_limit = 32MB', 'log_statement = none', 'synchronize_seqscans = off',
	'parallel_setup_cost = 0', 'parallel_tuple_cost = 0');
my $session = use_connection(connection());
my $service = service_pid();
my $backend = sql('SELECT pg_backend_pid()');
my $NOTE = qr/distinct values of a column do not fit/;

# 24 MB of values, each of which comes again after the dictionary has moved.
sql(q{
	CREATE TABLE t (n int, s text COLLATE "C");
	INSERT INTO t SELECT n, repeat(md5((n % 60000)::text), 12) FROM generate_series(1, 100000) n;
	VACUUM ANALYZE t});

sub digest { return "SELECT count(answer::text), bit_xor(hashtextextended(answer::text, 0)) FROM ($_[0]) answer" }

my $summary = 'SELECT count(DISTINCT s), min(s), max(s) FROM t';
my $ours = 'SELECT gpu_count_distinct(s), min(s), max(s) FROM t';
my $locking = 'SELECT gpu_count_distinct(s) FROM t WHERE n < 90000 OR pg_advisory_xact_lock_shared(1) IS NOT NULL';
my $IS_WAITING = q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)};
my %queries = (
	'a key'       => digest('SELECT s, count(*) FROM t GROUP BY s'),
	'a summary'   => $summary,
	'the top ten' => 'SELECT s, count(*) FROM t GROUP BY s ORDER BY 2 DESC, s LIMIT 10');

sub leftovers {
	my ($pid) = @_;

	return grep { /gpucount dictionary|pgsql_tmp[.]gpucount/ } descriptors($pid), split /\n/, slurp_file("/proc/$pid/maps");
}

sub all_is_freed {
	my ($name) = @_;

	wait_until('NOT EXISTS (TABLE gpucount_activity)');
	sql(q{SELECT gpucount_evict(relation) FROM gpucount_cache});
	wait_until('memory_used = 0 FROM gpucount_status');
	wait_until(sub { !leftovers($service) });
	return is(join("\n", leftovers($backend)), '', "$name: all is freed");
}

subtest 'in the service' => sub {
	counted_from($queries{$_}, '0/0/*', $_, note => $NOTE) for sort keys %queries;
	is(sql('SELECT memory_used FROM gpucount_status'), 0, 'nothing of it is cached');
	is(sql(q{SELECT gpucount_load('t', 's')}), 0, 'gpucount_load says so');
	sql('SET max_parallel_workers_per_gather = 3');
	counted_from($queries{$_}, '0/0/*', "with workers: $_", note => $NOTE, path => 'heap reader with workers') for sort keys %queries;
	sql('RESET max_parallel_workers_per_gather');
	all_is_freed('after these');

	my $reader = connection();
	sql('SELECT pg_advisory_lock(1)');
	send_statement($reader, $locking);
	wait_until($IS_WAITING);
	is(spill_files($service), 1, 'in mid-job the values are in a file');
	is(scalar(grep { /gpucount dictionary/ } leftovers($service)), 0, 'and no longer in memory');
	sql('SELECT pg_advisory_unlock_all()');
	is(result_of($reader), 60_000, 'that job ends well');
};

subtest 'in a job that spills' => sub {
	my $sums = join ', ', map { "sum(n) FILTER (WHERE n > $_) s$_" } 1 .. 24;

	counted_from(digest("SELECT s, n, min(s) m, $sums FROM t GROUP BY s, n ORDER BY s, n"), '0/0/*', 'many aggregates', note => $NOTE);
	strategy_is(qr/merge, spill/, 'many aggregates');
	all_is_freed('after it');
};

subtest 'in the backend' => sub {
	sql(q{SET gpucount.min_rows = 1000000; SET work_mem = '1MB'});
	agrees($ours, 'heap reader in the backend', 'a summary', stock => $summary);
	sql(q{SET temp_file_limit = '10MB'});
	fails_with($ours, '53400', 'temp_file_limit');
	sql('RESET ALL');
	all_is_freed('after these');
};

subtest 'a node that runs many times' => sub {
	my $mappings = q{regexp_count(pg_read_file('/proc/self/maps'), 'gpucount dictionary')};

	sql('CREATE TABLE few AS SELECT n, md5(n::text) AS s FROM generate_series(1, 300) n; VACUUM ANALYZE few');
	like(sql("SELECT sum(found), max(mappings) FROM generate_series(1, 200) most,
		LATERAL (SELECT gpu_count_distinct(s) AS found, min(s), $mappings AS mappings FROM few WHERE n <= most) counted"),
		qr/\A20100\|[12]\z/, 'keeps only its latest dictionary and ranking mapped');
	all_is_freed('after it');
};

subtest 'temp_file_limit' => sub {
	# The first stops the move, and the second the file's growth.
	for my $limit (qw(1MB 20MB)) {
		for my $workers (0, 2) {
			sql("SET temp_file_limit = '$limit'; SET max_parallel_workers_per_gather = $workers");
			fails_with($summary, '53400', "$limit, with $workers workers");
		}
	}
	sql('RESET ALL');
	all_is_freed('after these');
};

subtest 'a value larger than the limit' => sub {
	my $size = FULL ? 100_000_000 : 34_000_000;
	my $query = 'SELECT length(s), md5(s), count(*), gpu_mode(s) = s FROM large GROUP BY s ORDER BY s';

	sql("CREATE TABLE large AS SELECT repeat(letter, CASE letter WHEN 'm' THEN $size ELSE 3 END) COLLATE \"C\" AS s
		FROM unnest('{a, m, z, m, a}'::text[]) letter");
	counted_from($query, '0/0/1', 'as a key', note => $NOTE);
	sql('DROP TABLE large');
	all_is_freed('after it');
};

# Ever later, so in every phase that lasts, until the query ends by itself.
subtest 'cancelling' => sub {
	for my $place ('', ' in the backend') {
		my $timeout = 5;

		sql('SET gpucount.min_rows = 1000000') if $place;
		$timeout = int($timeout * 1.4)
		  while $session->query("SET statement_timeout = $timeout; $ours") !~ /^60000/;
		# A timeout that comes as a statement ends can cancel the next.
		$session->query('SELECT; RESET statement_timeout');
		like($session->{stderr}, qr/statement timeout/, "statement_timeout$place");
		unlike($session->{stderr}, qr/ERROR:  (?!canceling)/, 'and no other error');
		$session->{stderr} = '';
		agrees($ours, "heap reader$place", 'the next query', stock => $summary);
		all_is_freed('after these');
	}
	sql('RESET ALL');
};

subtest 'processes that end in mid-job' => sub {
	my $stalled = q{SELECT gpu_mode(s || CASE WHEN n = 90000 THEN pg_sleep(600)::text ELSE '' END) FROM t};
	my $sleeper = q{FROM pg_stat_activity WHERE wait_event = 'PgSleep'};
	my $doomed = connection();

	sql('SET max_parallel_workers_per_gather = 2; SET parallel_leader_participation = off', $doomed);
	send_statement($doomed, $stalled);
	wait_until("EXISTS (SELECT $sleeper AND backend_type = 'parallel worker')");
	ok(spill_files($service), 'the dictionary is on disk');
	sql("SELECT pg_terminate_backend(pid) $sleeper");
	all_is_freed('a worker');

	my $holder = connection();
	sql('SELECT pg_advisory_lock(1)', $holder);
	send_statement($session, "SELECT error_of('$locking')");
	wait_until(sub { sql("SELECT $IS_WAITING", $holder) eq 't' });
	kill 'KILL', $service;
	wait_for_exit($service);
	sql('SELECT pg_advisory_unlock_all()', $holder);
	like(result_of($session), qr/\A58000 /, 'the service');
	$service = service_pid();
	agrees($summary, 'heap reader', 'the next query');
	all_is_freed('the service');
};

done_testing();
