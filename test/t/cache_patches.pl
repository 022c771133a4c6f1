#!/usr/bin/perl
# A few changed blocks go into a patch beside an entry's base, and more are folded into a new base.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
my $pairs = 'SELECT a, b, count(*) FROM t GROUP BY a, b ORDER BY a, b';
# 1,000 blocks of 18 rows. A row's block is id / 18.
sql(q{
	CREATE TABLE t (a bigint, b int, id int) WITH (fillfactor = 10);
	INSERT INTO t SELECT n % 100, n % 97, n FROM generate_series(0, 17999) n;
	SELECT gpucount_load('t', 'a', 'b')});

sub change_blocks {
	my ($blocks, $assignment) = @_;

	return sql("UPDATE t SET $assignment WHERE id % 18 = 0 AND id / 18 IN ($blocks)");
}

sub bytes_of {
	my ($column) = @_;

	return sql("SELECT bytes FROM gpucount_cache WHERE column_name = '$column'");
}

sub column_counts_from {
	my ($column, $blocks, $name) = @_;

	return counted_from("SELECT $column, count(*) FROM t GROUP BY 1 ORDER BY 1", $blocks, $name);
}

my $narrow = bytes_of('a');
change_blocks('5, 6, 500', 'a = -9223372036854775807, b = NULL');
counted_from($pairs, '997/0/3',  'values outside the range of the base');
counted_from($pairs, '1000/0/0', 'come from the patch');
counted_from('SELECT count(*), min(b) FROM t WHERE a < 0 OR b IS NULL', '1000/0/0', 'and a filter finds them');
ok(bytes_of('a') > $narrow && bytes_of('a') < $narrow + 18_000, 'the base is as narrow as it was');

change_blocks('6, 7, 999', 'a = a + 1, b = 3');
sql('DELETE FROM t WHERE id / 18 = 8 OR id = 91');
column_counts_from('a', '995/0/5', 'one column is patched again');
change_blocks('7, 100', 'a = 4, b = 4');
column_counts_from('b', '994/0/6', 'and the other later');
counted_from($pairs, '998/0/2',  'columns with different patches');
counted_from($pairs, '1000/0/0', 'line up');
counted_from('SELECT a, id, count(*) FROM t GROUP BY a, id ORDER BY a, id', '0/0/1000', 'pages supply a column beside a patched one');
counted_from('SELECT a, id, count(*) FROM t GROUP BY a, id ORDER BY a, id', '1000/0/0', 'of which only one has a patch');

# Column b takes these in one step, and column a in three, of which the second folds.
for my $step (0 .. 2) {
	change_blocks("SELECT generate_series(200 + $step, 499, 3)", "a = $step, b = $step");
	column_counts_from('a', '900/0/100', "a hundred more blocks, step $step");
	is(bytes_of('a') > $narrow + 7 * 17_000 ? 1 : 0, $step > 0 ? 1 : 0, "step $step: whether the wide value is in the base");
}
column_counts_from('b', '700/0/300', 'three hundred at once');
counted_from($pairs, '1000/0/0', 'the columns line up across a fold');

sql('INSERT INTO t SELECT 7, 7, n FROM generate_series(18000, 18179) n');
counted_from($pairs, '*/0/10',   'appended blocks');
counted_from($pairs, '1010/0/0', 'lie in a patch beyond the base');

done_testing();
