#!/usr/bin/perl
# Seeded random dashboard queries over awkward tables, each compared with gpucount.enable = off.
use strict;
use warnings;

use GpuCountTest qw(:all);
use RandomQueries qw(create_random_tables random_query random_time_zone);
use RandomShapes qw(random_shapes);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_QUERIES} || 600;

srand SEED;
start_cluster('max_parallel_workers_per_gather = 2', 'min_parallel_table_scan_size = 64kB');
require_icu();
create_random_tables(3000);

my (%paths, $from_cache, $in_workers);

for my $number (1 .. $QUERIES) {
	my $through_child = $number % 8 == 0;
	my $source = $through_child ? 'plain JOIN generate_series(0, 5) n ON amount BETWEEN n AND n' : one_of(qw(plain plain parted parted parent empty));
	# Only our own aggregates bring so small an input to the node, and only if all groups are wanted.
	my $in_backend = $number % 7 == 0;
	my $query = $in_backend ? random_query($source, 'gpu_mode_count(amount)') =~ s/ LIMIT \d( OFFSET \d)?//r : random_query($source);
	my ($min_rows, $place) = $in_backend ? (100_000, ' in the backend') : (0, '(?: with workers)?');
	my $zone = random_time_zone();
	my $verdict = sql("SET TimeZone = '$zone'; SET gpucount.min_rows = $min_rows; SELECT compare(\$q\$$query\$q\$)");
	my ($path) = $verdict =~ /\Aagrees \(\d+ rows\): (heap reader|child plan)$place\z/;

	ok($path, "query $number") or diag "in $zone: $query\n$verdict";
	$paths{ $through_child ? 'joins' : $in_backend ? 'by cost' : 'tables' }{ $path // 'neither' }++;
	$in_workers += $verdict =~ /workers/;
	$from_cache += sql('SELECT cached_blocks > 0 FROM gpucount_last_job') eq 't';
}

# The planner answers a WHERE that it can prove false without reading the table, and so without the heap reader.
cmp_ok($paths{tables}{'heap reader'}, '>=', 0.7 * $QUERIES, 'the engine evaluated nearly all queries over tables');
is($paths{joins}{'child plan'}, int($QUERIES / 8), 'a child plan fed every join');
cmp_ok($from_cache, '>=', 0.5 * $QUERIES, 'most queries took rows from the cache');
cmp_ok($in_workers, '>', 0, 'some used workers');

sql('SET gpucount.min_rows = 0');
for my $shape (random_shapes()) {
	my ($name, $maker, $sign) = @$shape;
	my $rounds = int($QUERIES / 20);
	my $as_meant = 0;

	for my $number (1 .. $rounds) {
		my $query = $maker->(one_of(qw(plain plain parted parted parent empty)));
		my $zone = random_time_zone();
		my $verdict = sql("SET TimeZone = '$zone'; SELECT compare(\$q\$$query\$q\$), plan_of(\$q\$$query\$q\$)::text ~ '$sign'");

		like($verdict, qr/\Aagrees/, "$name $number") or diag "in $zone: $query";
		$as_meant += $verdict =~ /heap reader.*[|]t\z/;
	}
	cmp_ok($as_meant, '>=', $rounds / 2, "$name: most ran in the engine");
}

done_testing();
