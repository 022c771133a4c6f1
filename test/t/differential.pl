#!/usr/bin/perl
# Seeded random tables of every type, size and skew, against test/reference.sql.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('log_statement = none', 'work_mem = 64MB');
srand SEED;
note 'GPUCOUNT_SEED=' . SEED;

# Each type: the bits that a random number x may have, x as that type, and the type's least and greatest values.
my $instant = q{'2000-01-01' + x * interval '1 microsecond'};
my %types = (
	smallint    => [ 16, 'x',                          -32_768,                32_767 ],
	integer     => [ 32, 'x',                          -2_147_483_648,         2_147_483_647 ],
	bigint      => [ 64, 'x',                          '-9223372036854775808', '9223372036854775807' ],
	date        => [ 21, q{date '2000-01-01' + x::int}, '-infinity',           'infinity' ],
	timestamp   => [ 52, "timestamp $instant",         '-infinity',            'infinity' ],
	timestamptz => [ 52, "timestamptz $instant",       '-infinity',            'infinity' ]);

# x, from the row number n and a random bigint r. It wraps around to the type's bits.
my %shapes = (
	constant           => '-5',
	'mostly zero'      => 'CASE WHEN r % 10 = 0 THEN r / 10 % 10 ELSE 0 END',
	dense              => 'r % 500',
	wide               => 'r % 200000',
	skewed             => '100000 / (1 + abs(r % 100000))',
	sorted             => 'n / 3',
	scattered          => 'hashint8extended(r % 300, 0)',
	'nearly distinct'  => 'r',
	'multiples of 2^16' => 'r % 100 * 65536',
	'unlike its head'  => 'CASE WHEN n < 4000 THEN r % 3 ELSE r END');
my @keys = ('r2 % 3', 'r2 % 150', 'CASE WHEN r2 % 20 = 0 THEN n ELSE 0 END', 'hashint8extended(r2 % 4, 0)');

sub create_table {
	my ($type, $shape, $rows) = @_;
	my ($bits, $value, $least, $greatest) = @{ $types{$type} };
	my ($key, $salt, $nulls, $extremes) = (one_of(@keys), int rand 1e9, one_of(0, 0, 1, 50, 99), one_of(0, 0, 2));
	my $spare = 64 - $bits;

	sql(qq{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t AS
		SELECT CASE WHEN abs(r2 / 1000 % 100) >= $nulls THEN $key END AS k,
			CASE WHEN dice < $nulls THEN NULL WHEN dice >= 100 - $extremes THEN
				CASE WHEN r < 0 THEN '$least'::$type ELSE '$greatest' END ELSE ($value)::$type END AS v
		FROM generate_series(1, $rows) n, hashint8extended(n, $salt) r, hashint8extended(n, $salt + 1) r2,
			LATERAL (SELECT ($shapes{$shape})::bigint << $spare >> $spare, abs(r2 / 1000000 % 100)) drawn(x, dice);
		VACUUM t});
	return "$rows rows of $type, $shape, key $key, $nulls% NULL, $extremes% extreme";
}

sub check_aggregates {
	my ($name) = @_;
	my $five = sql(q{SELECT five_aggregates('v')});
	my $top = 1 + int rand 30;

	agrees("SELECT $five FROM t", 'heap reader', "$name: the aggregates");
	agrees("SELECT k, $five FROM t WHERE k % 7 IS DISTINCT FROM 1 AND xmin <> 0 GROUP BY k ORDER BY k LIMIT 50",
		'child plan', "$name: by key");
	agrees('SELECT k, count(DISTINCT v), mode() WITHIN GROUP (ORDER BY v DESC) FROM t GROUP BY k ORDER BY k DESC',
		'heap reader', "$name: plain SQL");
	return agrees("SELECT v, count(*) FROM t GROUP BY v ORDER BY 2 DESC, 1 LIMIT $top", 'heap reader', "$name: top $top");
}

sub check_functions {
	my ($name, $rows) = @_;
	my ($lo, $width, $top) = (int(rand 400) - 300, 1 + int rand 40, one_of('NULL', 1, 17));

	for my $call (
		"value_counts('t', 'v', ignore => 0, top => $top)",
		"histogram('t', 'v', $lo, $lo + 500, $width)",
		"histogram('t', 'v', width => $width, dense => false)",
		"grouped_distinct('t', 'k', 'v')",
		"segment_bounds('t', 'k', 'v')")
	{
		agrees("SELECT * FROM gpu_$call", $rows ? 'heap reader' : 'function', "$name: $call");
	}
	return agrees(
		'SELECT bounds.* FROM (SELECT array_agg(k), array_agg(v) FROM t) arrays(k, v), gpu_array_segment_bounds(k, v) bounds',
		'function', "$name: array_segment_bounds");
}

sub check_case {
	my ($type, $shape, $rows) = @_;
	my $name = create_table($type, $shape, $rows);

	check_aggregates($name);
	check_functions($name, $rows) if $type =~ /int/;
	return;
}

for my $type (sort keys %types) {
	check_case($type, $_, one_of(0, 1, 2, 31, 33, 255, 257, 1023, 1025, 4097, 5000 + int rand 1000)) for sort keys %shapes;
}
check_case(integer => 'wide',            40_000);
check_case(bigint  => 'unlike its head', 40_000);

# Several batches, from workers.
sql('SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 64; SET gpucount.cache = off');
my $name = create_table(integer => 'skewed', 600_000);
agrees('SELECT v, count(*), count(k) FROM t GROUP BY v ORDER BY v', 'heap reader with workers', $name);

done_testing();
