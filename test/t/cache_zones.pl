#!/usr/bin/perl
# A filter skips the cached zones that its ranges rule out, and never a row that it selects.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
# 185 rows a block, so a zone is 256 blocks, or 47,360 rows.
my ($zone_blocks, $zone_rows) = (256, 47_360);
my $rows = 10 * $zone_rows;
sql(qq{
	CREATE TABLE t (n int, v int, gaps int);
	INSERT INTO t SELECT n, n % 7, CASE WHEN n <> 5 * $zone_rows THEN n / $zone_rows * 100000 END FROM generate_series(0, $rows - 1) n;
	VACUUM t;
	SELECT gpucount_load('t', 'n'), gpucount_load('t', 'v', 'gaps')});

sub skips {
	my ($condition, $zones, $name, $blocks) = @_;
	my $query = "SELECT v, count(*), min(n), max(gaps) FROM t WHERE $condition GROUP BY v ORDER BY v";
	my $skipped = qq{coalesce(plan_of('$query', 'ANALYZE') #>> '{0, Plan, Skipped Blocks}', '0')};

	counted_from($query, $blocks // 10 * $zone_blocks . '/0/0', $name);
	return is(sql("SELECT $skipped"), $zones * $zone_blocks, "$name: skipped blocks");
}

skips('true',                                       0,  'no filter');
skips('v = 3',                                      0,  'a column in no order');
skips('n < 1000',                                   9,  'the first zone');
skips("n < $zone_rows",                             9,  'up to the edge of a zone');
skips("n <= $zone_rows",                            8,  'one row past it');
skips("n >= $rows - 1",                             9,  'the last row');
skips("n >= $rows",                                 10, 'no row');
skips('n BETWEEN 100000 AND 200000',                7,  'three neighbouring zones');
skips('n IN (5, 250000, 470000)',                   7,  'zones apart');
skips('n < 1000 OR gaps = 900000',                  8,  'either of two columns');
skips('n < 100000 AND gaps >= 100000',              8,  'both of two columns');
skips('gaps IS NULL',                               9,  'the one zone with a NULL');
skips('NOT gaps = 500000',                          1,  'a zone of one value and a NULL');

agrees('SELECT count(*) FILTER (WHERE n < 1000), count(v) FROM t', 'heap reader', 'an aggregate\'s FILTER skips nothing for others');

sql('DELETE FROM t WHERE n = 400000; VACUUM t; INSERT INTO t VALUES (-5, 3, 0)');
my $early = 'SELECT v, count(*), min(n) FROM t WHERE n < 1000 GROUP BY v ORDER BY v';
counted_from($early, '*/*/*', 'a value out of order, read from the heap');
sql('VACUUM t');
agrees($early, 'heap reader', 'as it is cached');
counted_from($early, '*/0/0', 'and from the cache');
sql('DELETE FROM t WHERE n = -5; VACUUM t');
agrees($early, 'heap reader', 'it is deleted');
skips('n < 1000', 9, 'and its zone is narrow again', '*/*/*');

done_testing();
