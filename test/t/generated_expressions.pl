#!/usr/bin/perl
# Seeded random nested expressions, whose rows and errors are compared with those of gpucount.enable = off.
use strict;
use warnings;

use GpuCountTest qw(:all);
use RandomExpressions qw(create_expression_tables random_expression random_type);
use RandomQueries qw(random_time_zone);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_QUERIES} || 1000;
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

	-- If rows raise different errors, any may be raised. One that another conjunct rejects need not raise.
	CREATE FUNCTION judge(query text, source text, may_spare boolean) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		no_job text := reset_last_job();
		ours text := outcome_of(format(query, source), true);
		path text := (SELECT CASE WHEN job::text = no_job THEN 'no job' ELSE last_path() END FROM gpucount_last_job job);
		theirs text := outcome_of(format(query, source), false);
	BEGIN
		RETURN CASE
			WHEN ours = theirs THEN CASE WHEN ours LIKE 'error%' THEN 'error' ELSE path END
			WHEN theirs LIKE 'error%' AND ours NOT LIKE 'error%' AND may_spare THEN 'spared'
			WHEN theirs LIKE 'error%' AND EXISTS (SELECT FROM tame WHERE
				ours = outcome_of(format(query, format('(SELECT * FROM %s WHERE id = %s OFFSET 0) one', source, id)), false)) THEN 'error'
			ELSE format('DIFFERS: %s against %s', left(ours, 2000), left(theirs, 2000))
		END;
	END $$});

# By id, each value must have stock's own spelling. Other groups may show any of their values'.
sub use_of {
	my ($type, $value) = @_;
	my $is_spelled = $type =~ /numeric|float8|real|interval/;
	my $greatest = $type eq 'bool' ? 'bool_or' : 'max';

	return one_of(
		("SELECT id, $value FROM %s WHERE GROUP BY 1, 2") x 2,
		"SELECT id, $greatest($value) FILTER FROM %s WHERE GROUP BY 1",
		"SELECT k, count(DISTINCT $value) FILTER FROM %s WHERE GROUP BY 1",
		$is_spelled ? "SELECT count(*), min(id) FROM %s WHERE GROUP BY $value" : "SELECT $value, count(*) FROM %s WHERE GROUP BY 1",
		$type =~ /int$|numeric/ ? map { "SELECT k, $_($value) FILTER FROM %s WHERE GROUP BY 1" } qw(sum avg stddev) : ());
}

my %outcomes;

for my $number (1 .. $QUERIES) {
	my $type = random_type();
	my $place = one_of(qw(WHERE FILTER none));
	my $condition = random_expression('bool', 1 + int rand 3) =~ s/%/%%/gr;
	my $query = use_of($type, '(' . random_expression($type, 1 + int rand 4) =~ s/%/%%/gr . ")::$type");
	my ($source, $zone) = (one_of(qw(tame tame wild)), random_time_zone());

	$query =~ s/ WHERE GROUP/$place eq 'WHERE' ? " WHERE $condition GROUP" : ' GROUP'/e;
	$query =~ s/ FILTER FROM/$place eq 'FILTER' ? " FILTER (WHERE $condition) FROM" : ' FROM'/e;
	my $may_spare = $place eq 'WHERE' && $condition =~ /AND|OR|BETWEEN|IN / ? 'true' : 'false';
	my $outcome = sql("SET TimeZone = '$zone'; SELECT judge(\$q\$$query\$q\$, '$source', $may_spare)");

	unlike($outcome, qr/DIFFERS/, "query $number") or diag "in $zone: " . sprintf $query, $source;
	$outcomes{ $outcome =~ s/:.*//sr }++;
}

note explain \%outcomes;
cmp_ok($outcomes{'heap reader'}, '>=', 0.6 * $QUERIES, 'the engine answered most');
cmp_ok($outcomes{error}, '>=', 0.05 * $QUERIES, 'some raised an error');

done_testing();
