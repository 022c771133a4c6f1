#!/usr/bin/perl
# Seeded random dashboard queries over awkward tables, each compared with gpucount.enable = off.
use strict;
use warnings;

use GpuCountTest qw(:all);
use RandomQueries qw(create_random_tables random_query random_time_zone);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_QUERIES} || 400;

srand SEED;
start_cluster('max_parallel_workers_per_gather = 2', 'min_parallel_table_scan_size = 64kB');
create_random_tables(3000);

my (%paths, $from_cache, $in_workers);

for my $number (1 .. $QUERIES) {
	my $through_child = $number % 8 == 0;
	my $source = $through_child ? 'plain JOIN generate_series(0, 5) n ON n = amount' : one_of(qw(plain plain parted parted parent empty));
	my $query = random_query($source);
	my $zone = random_time_zone();
	my $verdict = sql("SET TimeZone = '$zone'; SELECT compare(\$q\$$query\$q\$)");
	my ($path) = $verdict =~ /\Aagrees \(\d+ rows\): (heap reader|child plan)(?: with workers)?\z/;

	ok($path, "query $number") or diag "in $zone: $query\n$verdict";
	$paths{ $through_child ? 'joins' : 'tables' }{ $path // 'neither' }++;
	$in_workers += $verdict =~ /workers/;
	$from_cache += sql('SELECT cached_blocks > 0 FROM gpucount_last_job') eq 't';
}

# The planner answers a WHERE that it can prove false without reading the table, and so without the heap reader.
cmp_ok($paths{tables}{'heap reader'}, '>=', 0.8 * $QUERIES, 'the engine evaluated nearly all queries over tables');
is($paths{joins}{'child plan'}, int($QUERIES / 8), 'a child plan fed every join');
cmp_ok($from_cache, '>=', 0.5 * $QUERIES, 'most queries took rows from the cache');
cmp_ok($in_workers, '>', 0, 'some used workers');

done_testing();
