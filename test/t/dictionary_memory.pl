#!/usr/bin/perl
# Dictionaries count against gpucount.memory_limit, go away with their columns, and do not collect dead values.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_cluster('gpucount.memory_limit = 32MB', 'log_statement = none');
my $MB = 1024 * 1024;
my $service = service_pid();

sub used { return sql('SELECT memory_used FROM gpucount_status') }
sub listed { return sql('SELECT coalesce(sum(bytes), 0) FROM gpucount_cache') }
sub cached_tables { return sql(q{SELECT string_agg(DISTINCT relation::text, ' ') FROM gpucount_cache}) }
sub dictionary_files { return scalar grep { /gpucount dictionary/ } descriptors($service) }
sub summary { return "SELECT count(DISTINCT s), min(s), max(s) FROM $_[0]" }

# Values of 96 bytes, one for each number.
sub rows {
	my ($first, $count) = @_;

	return "SELECT n, repeat(md5(n::text), 3) AS s FROM generate_series($first, $first + $count - 1) n";
}

sub create_table {
	my ($name, $rows) = @_;

	return sql("CREATE TABLE $name (n int, s text); INSERT INTO $name @{[ rows(1, $rows) ]}; VACUUM ANALYZE $name");
}

sub all_is_freed {
	my ($name) = @_;

	wait_until('memory_used = 0 FROM gpucount_status');
	wait_until(sub { dictionary_files() == 0 });
	return pass("$name frees the memory and the files");
}

sub set_limit {
	my ($megabytes) = @_;

	sql("ALTER SYSTEM SET gpucount.memory_limit = '${megabytes}MB'; SELECT pg_reload_conf()");
	return wait_until("memory_limit = $megabytes * $MB FROM gpucount_status");
}

subtest 'what a dictionary counts as' => sub {
	create_table('t', 20_000);
	is(sql(q{SELECT gpucount_load('t', 's')}), 20_000, 'the column is loaded');
	my $unranked = listed();
	cmp_ok($unranked, '>', 20_000 * 96, 'its bytes include the values');
	cmp_ok($unranked, '<', 20_000 * 200, 'and not much more');
	is(used(), $unranked, 'as does the memory in use');
	counted_from(summary('t'), '*/0/0', 'a query ranks it');
	is(listed() - $unranked, 20_000 * (ENGINE eq 'gpu' ? 12 : 8), 'the ranking counts too');
	is(used(), listed(), 'in both views');
	sql(q{SELECT gpucount_evict('t')});
	all_is_freed('gpucount_evict');

	sql('SET gpucount.cache = off');
	agrees(summary('t'), 'heap reader', 'without the cache');
	sql('RESET gpucount.cache');
	agrees(summary('(SELECT s || n AS s FROM t OFFSET 0) longer'), 'child plan', 'from a child plan');
	all_is_freed('the end of such jobs');

	for my $statement ('TRUNCATE t', 'DROP TABLE t') {
		sql('INSERT INTO t ' . rows(1, 100));
		counted_from(summary('t'), '0/0/*', "before $statement");
		sql($statement);
		all_is_freed($statement);
	}
};

subtest 'partitions' => sub {
	sql(q{CREATE TABLE parted (n int, s text) PARTITION BY HASH (n)});
	sql("CREATE TABLE part$_ PARTITION OF parted FOR VALUES WITH (MODULUS 4, REMAINDER $_)") for 0 .. 3;
	sql('INSERT INTO parted SELECT n, repeat(md5((n % 5000)::text), 10) FROM generate_series(1, 40000) n; VACUUM ANALYZE parted');
	counted_from(summary('parted'), '0/0/*', 'the parent');
	counted_from(summary('part2'), '*/0/0', 'a partition by itself');
	is(dictionary_files(), 2, 'they share one dictionary and its ranking');
	is(sql('SELECT count(*), max(bytes) < 1.1 * min(bytes) FROM gpucount_cache'), '4|t', 'and divide its bytes');
	cmp_ok(abs(used() - listed()), '<', 4, 'which add up');
	sql('DROP TABLE part0');
	wait_until('count(*) = 3 FROM gpucount_cache');
	counted_from(summary('parted'), '*/0/0', 'the others keep it');
	sql(q{SELECT gpucount_evict('parted')});
	all_is_freed('evicting the last');
};

subtest 'making room' => sub {
	create_table($_, 40_000) for qw(a b c);
	counted_from(summary($_), '0/0/*', "table $_") for qw(a b);
	counted_from(summary('a'), '*/0/0', 'a again');
	counted_from(summary('c'), '0/0/*', 'a third dictionary');
	is(cached_tables(), 'a c', 'takes the place of the least recently used');

	sql('CREATE TABLE huge AS SELECT hashint8extended(generate_series(1, 1800000), 0) AS v; VACUUM huge');
	for (1 .. 5) {
		sql(summary('c'));
		is(sql('SELECT gpu_count_distinct(v) FROM huge'), 1_800_000, 'a job that is short of memory');
	}
	unlike(cached_tables(), qr/\ba\b/, 'a dictionary that is no longer used gives way');
	counted_from(summary('c'), '*/0/0', 'one in steady use does not');
	sql('DROP TABLE huge');
	sql(summary('a'));
	is(sql('SELECT count(*) FROM gpu_array_segment_bounds(array_fill(1, ARRAY[1300000]), array_fill(1, ARRAY[1300000]))'),
		1_300_000, 'all do for a job that cannot be counted in parts');
	sql('DROP TABLE a, b, c');
	all_is_freed('DROP');
};

subtest 'a huge column beside steady ones' => sub {
	my $dashboard = 'SELECT count(DISTINCT label), count(DISTINCT n) FROM dashboard';

	sql(q{
		CREATE TABLE dashboard AS SELECT md5((n % 30000)::text) AS label, n::bigint << 32 AS n FROM generate_series(1, 200000) n;
		CREATE TABLE vast AS SELECT repeat(md5(n::text), 30) AS v FROM generate_series(1, 40000) n});
	sql($dashboard) for 1 .. 2;
	is(sql('SELECT count(DISTINCT v) FROM vast'), 40000, 'is counted');
	like(sql('SELECT cache_note FROM gpucount_last_job'), qr/distinct values of a column do not fit/, 'from a file');
	is(sql("$dashboard; SELECT heap_blocks FROM gpucount_last_job"), "30000|200000\n0", 'and leaves them in the cache');
	sql('DROP TABLE dashboard, vast');
};

subtest 'a lowered limit' => sub {
	create_table('t', 180_000);
	set_limit(128);
	counted_from(summary('t'), '0/0/*', 'under a large limit');
	cmp_ok(used(), '>', 20 * $MB, 'it would take most of the small one');
	cmp_ok(used(), '<', 32 * $MB, 'and yet fit');
	set_limit(32);
	all_is_freed('lowering the limit');

	my $reader = connection();
	set_limit(128);
	sql(q{SELECT gpucount_load('t', 's')});
	start_paused($reader, 3, q{SELECT error_of('SELECT count(s) FROM t')});
	set_limit(32);
	like(resume($reader), qr/\A(NO ERROR|53200 )/, 'a job that has the dictionary meanwhile may fail');
	all_is_freed('its end');
	sql('DROP TABLE t');
};

subtest 'values that turn over' => sub {
	my $reader = connection();

	create_table('t', 2000);
	sql(summary('t'));
	my $at_first = listed();
	for my $is_always_in_use (0, 1) {
		my $most = 0;

		start_paused($reader, 3, 'SELECT count(s) FROM t') if $is_always_in_use;
		for my $round (1 .. 12) {
			sql("UPDATE t SET s = repeat(md5(s), 3) WHERE n % 2 = $round % 2; VACUUM (TRUNCATE false) t");
			agrees(summary('t'), 'heap reader', "round $round");
			$most = listed() if listed() > $most;
		}
		cmp_ok($most, '<', 3.5 * $at_first, 'the dictionary stays within a few times its live size');
	}
	is(resume($reader), 2000, 'even while some job always has it');

	sql('TRUNCATE t; INSERT INTO t ' . rows(100_000, 20_000));
	sql(q{SELECT gpucount_load('t', 's')});
	my $full = listed();
	sql('TRUNCATE t; INSERT INTO t ' . rows(200_000, 20_000) . q{; SELECT gpucount_load('t', 's')});
	is(listed(), $full, 'a table that is filled anew starts a new dictionary');
	counted_from(summary('t'), '*/0/0', 'and that load is not wasted');

	sql('DELETE FROM t WHERE n % 100 <> 0');
	agrees(summary('t'), 'heap reader', 'after most rows are deleted') for 1, 2;
	cmp_ok(listed(), '<', $full / 10, 'their values go');
	sql('DROP TABLE t');
};

subtest 'a table that only grows' => sub {
	my $rows = 100;

	create_table('t', $rows);
	sql(summary('t'));
	# With small steps, each query reads more old rows than new ones, in the last block.
	for my $step ((10) x 40, (1000) x 6) {
		my $full_blocks = sql('SELECT max((ctid::text::point)[0]) FROM t');

		sql('INSERT INTO t ' . rows($rows + 1, $step));
		$rows += $step;
		agrees(summary('t'), 'heap reader', "$rows rows");
		cmp_ok(sql('SELECT cached_blocks FROM gpucount_last_job'), '>=', $full_blocks, 'it is not reloaded');
	}
	sql('DROP TABLE t');
	all_is_freed('DROP');
};

subtest 'many columns' => sub {
	my @numbers = 1 .. 1600;
	my $extremes = 'SELECT ' . join(', ', map { "max(c$_) m$_" } @numbers) . ' FROM wide';

	sql('CREATE TABLE wide AS SELECT ' . join(', ', map { "((n * $_) % 97)::text c$_" } @numbers)
		  . ' FROM generate_series(1, 300) n; VACUUM ANALYZE wide');
	set_limit(128);
	counted_from($extremes, '0/0/*', '1,600 of text');
	counted_from($extremes, '*/0/0', 'from the cache') if sql('SELECT count(*) FROM gpucount_cache') == 1600;
	sql('SET gpucount.min_rows = 1000000; SET enable_seqscan = off');
	agrees($extremes =~ s/max\(c1\)/gpu_mode(c1)/r, 'heap reader in the backend', 'in the backend');
	sql(q{RESET gpucount.min_rows; RESET enable_seqscan; SELECT gpucount_evict('wide')});
	all_is_freed('gpucount_evict');

	system_or_bail('prlimit', "--pid=$service", '--nofile=200');
	for my $tens (0 .. 29) {
		agrees('SELECT ' . join(', ', map { "min(c$_) m$_" } 10 * $tens + 1 .. 10 * $tens + 10) . ' FROM wide',
			'heap reader', 'more dictionaries than the service has descriptors');
	}
};

is(service_pid(), $service, 'the service never restarted');
done_testing();
