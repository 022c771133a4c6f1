#!/usr/bin/perl
# A page of 1,600 columns goes through the staging slots, whatever its mix of short and long tuples.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('log_statement = none');
my @columns = map { "c$_" } 1 .. 1600;

# Tuples from before the columns were added are short. One long tuple among them widens hundreds of columns.
sub add_rows_around {
	my ($stored) = @_;

	return sql('INSERT INTO wide (' . join(', ', @columns[ 0 .. $stored - 1 ]) . ') VALUES ('
		  . join(', ', map { "hashint8extended($_, $stored)" } 1 .. $stored) . ')');
}
sql('CREATE TABLE wide (c1 bigint) WITH (fillfactor = 50); INSERT INTO wide SELECT generate_series(1, 1000)');
sql('ALTER TABLE wide SET (fillfactor = 100), ' . join(', ', map { "ADD $_ bigint" } @columns[ 1 .. $#columns ]));
sql('VACUUM wide');
add_rows_around($_) for 1, 100, 300, 450, 460, 470, 900;
sql('VACUUM wide');

is(sql(q{SELECT gpucount_load('wide', 'c1', 'c700')}), 1007, 'two columns are loaded');
is(sql("SELECT gpucount_load('wide', VARIADIC '{" . join(',', reverse @columns) . "}')"), 1007, 'and then all');
is(sql('SELECT count(*), sum(hits) FROM gpucount_cache'), '1600|2', 'of which those two were not read again');
for my $keys ('c1, c2', 'c100, c101, c450', 'c700, c900, c901, c1600') {
	counted_from("SELECT $keys, count(*) FROM wide GROUP BY $keys ORDER BY $keys", '*/0/0', $keys);
}

done_testing();
