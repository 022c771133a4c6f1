#!/usr/bin/perl
# Under gpucount.memory_limit, the least recently used columns go first, and those in steady use go last.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('gpucount.memory_limit = 32MB');
my $limit = 32 * 1024 * 1024;
my @columns = map { "c$_" } 1 .. 10;

# 4 MB a column: the values are too far apart to be stored in fewer than eight bytes.
my $values = join ', ', map { "(n + $_) % 3 * 4000000000000000001 AS c$_" } 1 .. 10;
my $rows = "SELECT $values FROM generate_series(1, 500000) n";
# A bulk load could leave unused blocks at the end, which are never cached.
sql("CREATE TABLE wide AS $rows WITH NO DATA; INSERT INTO wide $rows; VACUUM wide");
is(sql('SELECT memory_limit FROM gpucount_status'), $limit, 'the service knows the limit');

for my $column (@columns) {
	is(sql("SELECT gpucount_load('wide', '$column')"), 500_000, "$column is loaded");
	counted_from('SELECT gpu_count_distinct(c1) FROM wide', '*/0/0', 'c1 stays in use', stock => 'VALUES (3)');
	cmp_ok(sql('SELECT memory_used FROM gpucount_status'), '<=', $limit, 'the limit holds');
}
my @cached = split /\n/, sql('SELECT column_name FROM gpucount_cache ORDER BY substr(column_name, 2)::int');
cmp_ok(scalar @cached, '<', scalar @columns, 'some columns were evicted');
is_deeply(\@cached, [ 'c1', @columns[ @columns - $#cached .. $#columns ] ], 'c1 and the newest are left');
counted_from('SELECT c2, count(*) FROM wide GROUP BY 1 ORDER BY 1', '0/0/*', 'an evicted column is read again');

my $counts = 'SELECT ' . join(', ', map { "count($_)" } @columns) . ' FROM wide';
sql("SELECT gpucount_evict('wide')");
counted_from($counts, '0/0/*', 'columns that cannot fit together', note => qr/memory_limit/);
for my $round (1, 2) {
	counted_from($counts, '*/0/*', 'are still cached in part', note => qr/memory_limit/);
	is(sql('SELECT cached_blocks > (cached_blocks + heap_blocks) / 3 FROM gpucount_last_job'), 't', 'over a third of them');
}

# Its one column takes 32 MB, and counting it far more.
sql(q{
	CREATE TABLE huge (v bigint);
	INSERT INTO huge SELECT hashint8extended(generate_series(1, 4000000), 0);
	VACUUM huge;
	SELECT gpucount_evict('wide'), gpucount_load('wide', 'c1', 'c2', 'c3')});
my $steady = 'SELECT c1, c2, count(*) FROM wide GROUP BY 1, 2 ORDER BY 1, 2';
my $cached_of_wide = q{SELECT string_agg(column_name, ' ' ORDER BY column_name) FROM gpucount_cache WHERE relation = 'wide'::regclass};
my $scan = q{SELECT gpu_count_distinct(v) FROM huge};
counted_from($steady, '*/0/0', 'two columns are in steady use');
is(sql($scan), 4_000_000, 'a query over a huge column');
is(sql($cached_of_wide), 'c1 c2', 'evicts only the column that no query had used');
counted_from($steady, '*/0/0', 'the others are whole');
sql(q{SELECT gpucount_evict('huge'), gpucount_load('huge', 'v')}) for 1 .. 4;
is(sql($scan), 4_000_000, 'after several jobs that were short of memory');
is(sql($cached_of_wide), '', 'columns that are no longer used give way');

sql(q{SELECT gpucount_evict('huge'), gpucount_load('wide', 'c1', 'c2', 'c3'), gpucount_load('wide', 'c1', 'c2', 'c3')});
is(sql('SELECT count(*) FROM gpu_array_segment_bounds(array_fill(1, ARRAY[1300000]), array_fill(1, ARRAY[1300000]))'),
	1_300_000, 'and at once to a job that cannot be counted in parts');

# A job that waits for its client keeps its columns, but never so many that others have no room to count.
my $reader = connection();
sql("SELECT gpucount_evict('wide')");
sql("SELECT gpucount_load('wide', '$_')") for @columns[ 0 .. 6 ];
start_paused($reader, 3, 'SELECT ' . join(' + ', map { "gpu_count_distinct($_)" } @columns[ 0 .. 5 ]) . ' FROM wide');
counted_from('SELECT gpu_distinct(c1) FROM wide', '*/0/0', 'a column that is held already is shared');
counted_from('SELECT gpu_distinct(c7) FROM wide', '0/0/*', 'one more cannot be held', note => qr/memory_limit/);
agrees('SELECT gpu_count_distinct(hashint8extended(n, 0)) FROM (SELECT generate_series(1, 2000000) n) numbers',
	'child plan', 'a large count fits beside them', stock => 'VALUES (2000000)');
is(resume($reader), 18, 'the waiting job ends');
blocks_are('*/0/0', 'it kept its columns', on => $reader);

done_testing();
