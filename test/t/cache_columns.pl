#!/usr/bin/perl
# Each column is cached by itself: pages supply only what the cache lacks, and the rows of the two line up.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('gpucount.memory_limit = 48MB', 'parallel_setup_cost = 0', 'min_parallel_table_scan_size = 0');
my $pairs = 'SELECT id, v, count(*) FROM t GROUP BY id, v ORDER BY id, v';

# A column's hits rise only when a query takes its values from the cache.
sub hits_are {
	my ($table, $hits, $name) = @_;
	my $list = q{string_agg(column_name || '=' || hits, ' ' ORDER BY column_name)};

	return is(sql("SELECT $list FROM gpucount_cache WHERE relation = '$table'::regclass"), $hits, "$name: hits");
}

ten_blocks();
sql(q{SELECT gpucount_load('t', 'v')});
counted_from($pairs, '0/0/10', 'a query adds a column');
hits_are('t', 'id=0 v=1', 'only that one is read');
counted_from($pairs, '10/0/0', 'then both are cached');

# Block 0 has changed and is all-visible again, block 4 is not, and block 10 is new.
ten_blocks();
sql(q{
	SELECT gpucount_load('t', 'v');
	UPDATE t SET v = 100 WHERE id = 1; DELETE FROM t WHERE id = 2; INSERT INTO t SELECT n, NULL FROM generate_series(221, 242) n;
	VACUUM t; DELETE FROM t WHERE id = 100});
agrees($pairs, 'heap reader', 'changed pages supply both columns, beside pages that supply one');
hits_are('t', 'id=0 v=1', 'changed pages');
counted_from($pairs, '11/0/0', 'all are then cached');

# The page changes after the service has offered its cached rows.
my $reader = connection();
ten_blocks();
sql(q{SELECT gpucount_load('t', 'v')});
sql('BEGIN ISOLATION LEVEL REPEATABLE READ', $reader);
start_paused($reader, 3, "SELECT compare('$pairs')");
sql('UPDATE t SET v = 100 WHERE id = 30; DELETE FROM t WHERE id = 100');
like(resume($reader), qr/\Aagrees/, 'a write between the offer and the visit');
sql('COMMIT', $reader);
agrees($pairs, 'heap reader', 'and what that reader cached');

# The entry that is kept has the map's present LSN in one run, and an older one in the other.
for my $stale (0, 1) {
	ten_blocks();
	sql(q{SELECT gpucount_load('t', 'v')});
	sql('UPDATE t SET v = 100 WHERE id = 1; VACUUM t') if $stale;
	is(sql(q{SELECT gpucount_load('t', 'id', 'v')}), 220, 'gpucount_load adds a column');
	counted_from('SELECT gpu_modes(v) FROM t', '10/0/0', 'the first one needs no recheck');
}

# b, c and d take 7.6 MB each, so together they are counted in parts. The limit has room to cache them beside the
# batches that workers have on their way.
my $far = '4000000000000000001';
sql(qq{
	CREATE TABLE big (a int, b bigint, c bigint, d bigint) WITH (fillfactor = 95);
	INSERT INTO big SELECT nullif(n % 13, 5), n % 3 * $far, n / 7 % 3 * $far, n / 1000 % 3 * $far FROM generate_series(1, 950000) n;
	VACUUM big});
my $tuples = 'SELECT a, b, c, d, count(*) FROM big GROUP BY 1, 2, 3, 4 ORDER BY 1, 2, 3, 4';
for my $workers (0, 2) {
	my $path = $workers ? 'heap reader with workers' : 'heap reader';

	sql(qq{
		SET max_parallel_workers_per_gather = 0; SELECT gpucount_evict('big'), gpucount_load('big', 'a');
		UPDATE big SET a = a + 1 WHERE (ctid::text::point)[0]::int % 7 = $workers AND (ctid::text::point)[1] = 1;
		VACUUM big; SET max_parallel_workers_per_gather = $workers});
	counted_from($tuples, '0/0/*', "$workers workers: cached and fresh values in a job that folds", path => $path);
	strategy_is(qr/merge/, 'it folded');
	hits_are('big', 'a=1 b=0 c=0 d=0', 'it folded');
	counted_from($tuples, '*/0/0', 'what it cached as it went is whole');
}

done_testing();
