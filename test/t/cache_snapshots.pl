#!/usr/bin/perl
# Every reader gets the rows of its own snapshot, however it interleaves with writers, VACUUM and other readers.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
my $reader = connection();
my $writer = connection();
my $query;

sub pause_reader {
	my ($point) = @_;

	sql('BEGIN ISOLATION LEVEL REPEATABLE READ', $reader);
	return start_paused($reader, $point, "SELECT compare('$query')");
}

sub reader_counts_from {
	my ($blocks, $name) = @_;

	like(resume($reader), qr/\Aagrees .*: heap reader\z/, $name);
	blocks_are($blocks, $name, on => $reader);
	return sql('COMMIT', $reader);
}

# During the pause, block 0 changes, VACUUM sets the bit of block 5, and another reader publishes blocks 1 to 9.
# The counts are for a pause before the map is read, before entries are pinned, before visits and before publishing.
my %blocks = (
	cold => [ '9/0/1', '8/8/2', '0/0/10', '0/0/10' ],
	warm => [ '9/0/1', '8/8/2', '9/0/1',  '9/0/1' ]);
for my $cache (sort keys %blocks) {
	for my $point (1 .. 4) {
		my $name = "$cache cache, paused at point $point";

		$query = ten_blocks();
		sql('UPDATE t SET v = 100 WHERE id = 111');
		sql(q{SELECT gpucount_load('t', 'v')}) if $cache eq 'warm';
		pause_reader($point);
		sql('UPDATE t SET v = 200 WHERE id = 1; VACUUM t');
		counted_from($query, $cache eq 'warm' ? '8/8/2' : '0/0/10', "$name: the other reader");
		reader_counts_from($blocks{$cache}[ $point - 1 ], $name);

		sql('VACUUM t');
		agrees($query, 'heap reader', "$name: what the late publisher left");
		counted_from($query, '10/0/0', "$name: at rest");
	}
}

# The second reader restamps the entry with the LSN that the paused one holds, in whose map block 0 is all-visible.
# Were the block carried to that stamp unchecked, the paused reader would count its rows from before both updates.
$query = ten_blocks();
sql(q{SELECT gpucount_load('t', 'v'); UPDATE t SET v = 100 WHERE id = 1; VACUUM t});
pause_reader(2);
sql('UPDATE t SET v = 200 WHERE id = 1');
counted_from($query, '9/9/1', 'carried block: the second reader');
is(sql(q{SELECT rows FROM gpucount_cache WHERE relation = 't'::regclass}), 9 * 22, 'carried block: it leaves the entry');
reader_counts_from('9/*/1', 'carried block: the paused reader');

$query = ten_blocks();
sql(q{SELECT gpucount_load('t', 'v')});
pause_reader(3);
sql(q{SELECT gpucount_evict('t')});
reader_counts_from('10/0/0', 'pinned rows outlive eviction');

$query = ten_blocks();
my $old_rows = sql("SET gpucount.enable = off; $query; RESET gpucount.enable");
sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1', $reader);
sql("BEGIN; DECLARE early CURSOR FOR $query", $writer);
sql('UPDATE t SET v = 100 WHERE id = 1; INSERT INTO t SELECT n, n FROM generate_series(221, 242) n; VACUUM t');
counted_from($query, '0/0/11', 'a newer snapshot fills the cache');
counted_from($query, '9/0/2', 'an old snapshot uses it', on => $reader);
is(sql('FETCH ALL FROM early', $writer), $old_rows, 'so does a cursor that was declared before the writes');
blocks_are('9/0/2', 'the cursor', on => $writer);
sql('COMMIT', $_) for $reader, $writer;

$query = ten_blocks();
sql(q{SELECT gpucount_load('t', 'v'); BEGIN; UPDATE t SET v = 100 WHERE id = 1; DELETE FROM t WHERE id = 220}, $writer);
counted_from($query, '8/*/2', 'a transaction sees its own writes', on => $writer);
counted_from($query, '8/0/2', 'nobody else does');
sql('ROLLBACK; VACUUM t', $writer);
counted_from($query, '8/8/2', 'they are rolled back');

done_testing();
