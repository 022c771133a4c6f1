#!/usr/bin/perl
# Seeded random queries where the node may choose its alternative, read in each way that a client has of reading them.
use strict;
use warnings;

use GpuCountTest qw(:all);
use RandomQueries qw(create_random_tables random_query);
use RandomShapes qw(random_shapes);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_QUERIES} || 200;

srand SEED;
start_cluster('gpucount.min_rows = 1', 'log_statement = none', 'plan_cache_mode = force_generic_plan');
require_icu();
create_random_tables(6000);
sql(q{
	CREATE INDEX ON plain (mid); CREATE INDEX ON plain (amount, small); CREATE INDEX ON plain (day); CREATE INDEX ON plain (big);
	CREATE INDEX ON parted (mid)});

# Each has an upper bound for `mid`, and gives the statements that read a query with that bound.
my @READERS = (
	[ '(SELECT N)', sub { return "@_" } ],
	[ '(SELECT N)', sub { return "BEGIN; DECLARE c CURSOR FOR @_; FETCH 1 c; FETCH ALL c; COMMIT" } ],
	[ '(SELECT N)', sub { return "BEGIN; DECLARE c SCROLL CURSOR FOR @_; FETCH 2 c; FETCH LAST c; FETCH BACKWARD ALL c; COMMIT" } ],
	[ '(SELECT N)', sub { return "BEGIN; DECLARE c CURSOR WITH HOLD FOR @_; FETCH 1 c; COMMIT; FETCH ALL c; CLOSE c" } ],
	[ '(SELECT N)', sub { return "WITH q AS MATERIALIZED (@_) (TABLE q LIMIT 1) UNION ALL TABLE q" } ],
	[ '$1', sub { return "PREPARE p(int) AS @_; EXECUTE p(0); EXECUTE p(49); EXECUTE p(-1); DEALLOCATE p" } ],
	[ 'bound', sub { return "SELECT q.* FROM unnest('{49,0,-1,30,1}'::int[]) bound, LATERAL (@_) q" } ]);
my %runs;

sub counted {
	my ($counter) = @_;

	return sql("SELECT count FROM gpucount_stats WHERE $counter ORDER BY kind");
}

for my $number (1 .. $QUERIES) {
	my ($bound, $reader) = @{ one_of(@READERS) };
	my $table = one_of(qw(plain plain parted));
	my $maker = $number % 4 ? \&random_query : one_of(random_shapes())->[1];
	my $statements = $reader->($maker->("(SELECT * FROM $table WHERE mid BETWEEN 0 AND " . $bound =~ s/N/one_of(-1, 0, 49)/er . ") $table"));
	my $settings = join '', map { "SET $_ = " . one_of(qw(on on off)) . ';' } qw(enable_hashagg enable_sort enable_bitmapscan);
	my %before = map { $_ => counted($_) } q{counter = 'jobs'}, q{kind IN ('cost', 'early_stop', 'not_cached')};

	sql("SELECT gpucount_evict('$table')") if $number % 10 == 0;
	is(sql("$settings $statements"), sql("SET gpucount.enable = off; $statements; RESET gpucount.enable"), "query $number")
	  or diag "$settings $statements";
	$runs{$_} += counted($_) ne $before{$_} for keys %before;
}
cmp_ok($runs{$_}, '>=', $QUERIES / 5, "many runs had $_") for sort keys %runs;

done_testing();
