#!/usr/bin/perl
# Seeded random nested expressions, whose rows and errors are compared with those of gpucount.enable = off.
use strict;
use warnings;

use GpuCountTest qw(:all);
use RandomExpressions qw(create_expression_tables random_expression random_type);
use RandomQueries qw(random_time_zone);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_QUERIES} || 800;
my $ROWS = 160;

srand SEED;
start_cluster('log_statement = none');
create_expression_tables($ROWS);
sql(q{
	CREATE FUNCTION outcome_of(query text, on_node boolean) RETURNS text LANGUAGE plpgsql AS $$
	BEGIN
		RETURN CASE WHEN on_node THEN rows_of(query, false) ELSE stock_rows_of(query, false) END;
	EXCEPTION WHEN data_exception OR feature_not_supported THEN
		RETURN 'error ' || SQLSTATE;
	END $$;

	-- If rows, or a row's keys and arguments, raise different errors, any may be raised. A row that another conjunct rejects need not raise.
	CREATE FUNCTION judge(query text, source text, may_spare boolean, has_several boolean) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		no_job text := reset_last_job();
		ours text := outcome_of(format(query, source), true);
		path text := (SELECT CASE WHEN job::text = no_job THEN 'no job' ELSE last_path() END FROM gpucount_last_job job);
		theirs text := outcome_of(format(query, source), false);
	BEGIN
		RETURN CASE
			WHEN ours = theirs THEN CASE WHEN ours LIKE 'error%' THEN 'error' ELSE path END
			WHEN theirs LIKE 'error%' AND ours NOT LIKE 'error%' AND may_spare THEN 'spared'
			WHEN theirs LIKE 'error%' AND ours LIKE 'error%' AND has_several THEN 'error'
			WHEN theirs LIKE 'error%' AND EXISTS (SELECT FROM tame WHERE
				ours = outcome_of(format(query, format('(SELECT * FROM %s WHERE id = %s OFFSET 0) one', source, id)), false)) THEN 'error'
			ELSE format('DIFFERS: %s against %s', left(ours, 2000), left(theirs, 2000))
		END;
	END $$});

sub expression_of {
	my ($type, $depth) = @_;

	return '(' . random_expression($type, 1 + int rand $depth) =~ s/%/%%/gr . ")::$type";
}

sub aggregate_of {
	my ($type, $value, $is_by_row) = @_;
	my @calls = ("count(DISTINCT $value)", $type =~ /int$|numeric/ ? map { "$_($value)" } qw(sum avg stddev) : ());

	return $is_by_row && rand() < 0.7 ? ($type eq 'bool' ? 'bool_or' : 'max') . "($value)" : one_of(@calls);
}

# Grouped by row, each value must have stock's own spelling. Another group may show that of any of its rows.
# Returns the query without its WHERE clause, and how many expressions it has.
sub random_grouping {
	my $is_by_row = rand() < 0.6;
	my @keys = $is_by_row ? 'id' : 'k';
	my @columns = (@keys, 'min(id)');
	my $expressions = one_of(1, 1, 1, 3);

	for my $type (map { random_type() } 1 .. $expressions) {
		my $value = expression_of($type, 4);

		if (rand() < 0.4) {
			push @keys, $value;
			push @columns, $value if $is_by_row || $type !~ /numeric|float8|real|interval/;
		} else {
			push @columns, aggregate_of($type, $value, $is_by_row) . (rand() < 0.4 ? ' FILTER (WHERE ' . expression_of('bool', 3) . ')' : '');
		}
	}
	my $top = $columns[-1] ne $keys[-1] && rand() < 0.3 ? ' ORDER BY ' . @columns . one_of('', ' DESC') . ', 2 LIMIT 3' : '';

	return ('SELECT ' . join(', ', @columns) . ' FROM %s WHERE_CLAUSE GROUP BY ' . join(', ', @keys) . $top, $expressions);
}

my %outcomes;

for my $number (1 .. $QUERIES) {
	my ($query, $expressions) = random_grouping();
	my $where = rand() < 0.4 ? 'WHERE ' . expression_of('bool', 3) : '';
	my ($source, $zone) = (one_of(qw(tame tame wild)), random_time_zone());
	my $may_spare = $where =~ /AND|OR|IN / ? 'true' : 'false';

	$query =~ s/WHERE_CLAUSE/$where/;
	my $outcome = sql("SET TimeZone = '$zone'; SELECT judge(\$q\$$query\$q\$, '$source', $may_spare, $expressions > 1)");

	unlike($outcome, qr/DIFFERS/, "query $number") or diag "in $zone: " . sprintf $query, $source;
	$outcomes{ $outcome =~ s/:.*//sr }++;
}

note explain \%outcomes;
cmp_ok($outcomes{'heap reader'}, '>=', 0.6 * $QUERIES, 'the engine answered most');
cmp_ok($outcomes{error}, '>=', 0.05 * $QUERIES, 'some raised an error');

done_testing();
