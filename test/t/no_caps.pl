#!/usr/bin/perl
# Queries with no columns, or with many keys and aggregates, run from the cache; past a limit they stay with PostgreSQL.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('log_statement = none', 'gpucount.memory_limit = 32MB');

sub list {
	my ($template, @numbers) = @_;

	return join ', ', map { $template =~ s/#/$_/gr } @numbers;
}

# Columns of each integer type in turn. Some have a few values, some many, and some the whole range; most have NULLs.
sub column {
	my ($number) = @_;
	my $hash = "hashint8extended(n, $number)";
	my @values = ("($hash % 3)::smallint", "nullif($hash % 50, 7)::int", "nullif(hashint8extended(n % 900, $number), 0)",
		"nullif($hash % 2, 0)::int", "nullif($hash % 30000, 1)::smallint");

	return "$values[$number % @values] AS c$number";
}

sub create_table {
	my ($name, $rows) = @_;

	sql("CREATE TABLE $name AS SELECT " . join(', ', map { column($_) } 1 .. 40) . " FROM generate_series(1, $rows) n; VACUUM ANALYZE $name");
	return sql("SELECT gpucount_load('$name', VARIADIC '{@{[ list('c#', 1 .. 40) ]}}')");
}

my $nine = list('c#', 1 .. 9);
my $twenty_four = list('c#', 1 .. 24);
my %aggregates = (
	'twenty count(DISTINCT)' => list('count(DISTINCT c#) d#', 1 .. 20),
	'a profile of 40 columns' => list('count(c#) n#, min(c#) l#, max(c#) h#, avg(c#) a#', 1 .. 40),
	'a profile with distinct counts' => list('count(DISTINCT c#) n#, min(c#) l#, max(c#) h#, sum(c#) s#', 1 .. 40),
	'a pivot of 100' => list('count(*) FILTER (WHERE c1 = # - 50) p#', 1 .. 100));
my %queries = (
	'nine keys' => "SELECT $nine, count(*), sum(c12) FROM t GROUP BY $nine ORDER BY $nine",
	'DISTINCT of 24 columns' => "SELECT DISTINCT $twenty_four FROM t ORDER BY $twenty_four",
	'the top of nine keys' => "SELECT $nine, max(c12) FROM t GROUP BY $nine HAVING sum(c11) > 0 ORDER BY 10 DESC, $nine LIMIT 9");
for my $name (keys %aggregates) {
	$queries{$name} = "SELECT $aggregates{$name} FROM t";
	$queries{"$name, by a key"} = "SELECT c6, $aggregates{$name} FROM t GROUP BY c6 ORDER BY c6";
}
# On a GPU, so many groups stay on the device, and the totals' columns take far more room than each distinct count's.
$queries{'several scans for thousands of groups'} =
  "SELECT c4, $aggregates{'a profile of 40 columns'}, count(DISTINCT c1) d1, count(DISTINCT c2) d2 FROM t GROUP BY c4 ORDER BY c4";

sub with_workers {
	my ($workers) = @_;

	return sql("SET max_parallel_workers_per_gather = $workers; SET min_parallel_table_scan_size = '8kB';
		SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0");
}

subtest 'many keys and aggregates' => sub {
	is(create_table('t', 5000), 5000, 'forty columns are loaded at once');
	counted_from($queries{$_}, '*/0/0', $_) for sort keys %queries;
	sql('SET gpucount.cache = off');
	with_workers(2);
	agrees($queries{$_}, 'heap reader with workers', "with workers: $_") for sort keys %queries;
	with_workers(0);
	sql('RESET gpucount.cache');
};

subtest 'a bare count(*)' => sub {
	my $blocks = sql(q{SELECT pg_relation_size('t') / 8192});

	counted_from('SELECT count(*) FROM t', "0/0/$blocks", 'the first');
	counted_from('SELECT count(*) FROM t', "$blocks/0/0", 'the second');
	counted_from("SELECT count(*) FROM t WHERE $_", "$blocks/0/0", "where $_")
	  for 'c1 > 10', 'c1 > 1000', 'c1 IS NULL OR c3 = 1', q{now() > '2000-01-01'};
	counted_from('SELECT count(*), count(*) + 1 AS more FROM t HAVING count(*) > 4999', "$blocks/0/0", 'with HAVING');
	sql(q{DELETE FROM t WHERE ctid < '(1,1)'});
	counted_from('SELECT count(*) FROM t', '*/*/1', 'after a DELETE');
	sql('VACUUM t');

	sql(q{
		CREATE TABLE parted (k int, v int) PARTITION BY RANGE (k);
		CREATE TABLE low PARTITION OF parted FOR VALUES FROM (0) TO (3000);
		CREATE TABLE high PARTITION OF parted FOR VALUES FROM (3000) TO (10000);
		CREATE TABLE empty PARTITION OF parted DEFAULT;
		INSERT INTO parted SELECT n, n % 7 FROM generate_series(1, 9000) n;
		CREATE TABLE no_columns ();
		INSERT INTO no_columns SELECT FROM generate_series(1, 3000);
		VACUUM ANALYZE parted, no_columns});
	for my $from ('parted', 'parted WHERE k > 3500', 'parted WHERE v = 3', 'no_columns') {
		agrees("SELECT count(*) FROM $from", 'heap reader', "$from, at first");
		counted_from("SELECT count(*) FROM $from", '*/0/0', "$from, again");
	}

	sql('SET gpucount.cache = off');
	with_workers(2);
	agrees("SELECT count(*) FROM $_", 'heap reader with workers', "with workers: $_") for 't', 'parted', 't WHERE c1 > 10';
	with_workers(0);
	# The planner judges by the estimate, and the executor by the setting of its time.
	sql('RESET gpucount.cache; PREPARE all_rows AS SELECT count(*) FROM parted; EXECUTE all_rows');
	is(sql('SET gpucount.min_rows = 1000000; EXECUTE all_rows; SELECT last_path(); RESET gpucount.min_rows'),
		"9000\nheap reader in the backend", 'in the backend');
};

# Each OR of ANDs takes two levels of MAX_NESTING.
sub nested {
	my ($levels) = @_;

	return $levels ? "(c1 = $levels OR c5 <> 1 AND c6 <> $levels AND " . nested($levels - 1) . ')' : 'c3 = 1';
}

subtest 'at and past the limits' => sub {
	sql('SELECT gpucount_load($$t$$, VARIADIC $${' . list('c#', 1 .. 40) . '}$$)');
	counted_from('SELECT gpu_mode(c1), count(*) FROM t WHERE ' . nested(16), '*/0/0', 'conditions 32 deep');
	counted_from('SELECT gpu_mode(c1), count(*) FROM t WHERE ' . nested(17), '*/0/0', 'deeper, as steps');
	counted_from('SELECT gpu_mode(c1), count(*) FILTER (WHERE ' . nested(17) . ') FROM t', '*/0/0', 'a deeper FILTER');
	counted_from('SELECT c1, count(*) FROM t GROUP BY c1 HAVING ' . nested(17) =~ s/c([356])/max(c$1)/gr . ' ORDER BY 1',
		'*/0/0', 'a deeper HAVING, which the node takes');

	# A test of another column than the one before takes two instructions.
	my $tests = sub { join ' OR ', map { 'c' . (1 + $_ % 2 * 3) . ' = ' . (7 * $_ - 70) } 1 .. shift };
	sql('CREATE TABLE few AS SELECT * FROM t LIMIT 100; VACUUM ANALYZE few');
	agrees('SELECT gpu_mode(c1) FROM few WHERE ' . $tests->(2000), 'heap reader', '2,000 tests');
	agrees('SELECT gpu_mode(c1) FROM few WHERE ' . $tests->(33_000), 'child plan', 'more than MAX_INSTRUCTIONS');

	my $counts = sub { join $_[0], map { "count(*) FILTER (WHERE c4 < $_ * 9)" } 1 .. $_[1] };
	agrees('SELECT ' . $counts->(', ', 1664) . ' FROM few', 'heap reader', 'the longest select list');
	agrees('SELECT ARRAY[' . $counts->(', ', 1665) . '] FROM few', 'no job', 'more aggregates than that, in one expression');
	agrees('SELECT c1, ARRAY[' . $counts->(', ', 1664) . '] FROM few GROUP BY 1 ORDER BY 1', 'no job', 'or with a key');
	my $lists = sub { 'SELECT ' . list('gpu_distinct(c5) FILTER (WHERE c4 < # * 9) l#', 1 .. shift) . ' FROM few' };
	agrees($lists->(1024), 'heap reader', '1,024 aggregates that return arrays');
	unlike(sql('SELECT compare($q$' . $lists->(1025) . '$q$)'), qr/DIFFERS|heap reader|child plan/, 'more are ordinary ones');
};

# The answers are too long to compare as text, and so are their states for 32 MB.
subtest 'spilling' => sub {
	my %long = (
		'nine keys' => "SELECT $nine, count(*), @{[ list('sum(c#) s#', 10 .. 17) ]} FROM big GROUP BY $nine",
		'DISTINCT of 24 columns' => "SELECT DISTINCT $twenty_four, @{[ list('c#', 27, 32, 37) ]} FROM big",
		'twenty count(DISTINCT)' => "SELECT c2, c4, c9, $aggregates{'twenty count(DISTINCT)'}, @{[ list('sum(c#) s#', 10 .. 17) ]} FROM big GROUP BY 1, 2, 3",
		'a profile of 40 columns' => "SELECT c4, $aggregates{'a profile of 40 columns'} FROM big GROUP BY 1",
		'a pivot of 100' => "SELECT c4, $aggregates{'a pivot of 100'} FROM big GROUP BY 1");

	cmp_ok(create_table('big', 150_000), '>', 75_000, 'columns that do not fit are all cached for the same blocks');
	for my $name (sort keys %long) {
		agrees("SELECT count(answer::text), bit_xor(hashtextextended(answer::text, 0)) FROM ($long{$name}) answer", 'heap reader', $name);
		strategy_is(qr/merge, spill/, $name);
	}
	agrees("$long{'a profile of 40 columns'} HAVING sum(c2) > 1e18 AND avg(c1) <> 0.5 ORDER BY avg(c7) DESC, 1 LIMIT 50", 'heap reader',
		'HAVING and the top n');
	strategy_is(qr/merge, spill/, 'HAVING and the top n');
};

done_testing();
