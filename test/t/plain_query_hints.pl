#!/usr/bin/perl
# A table function refuses a column that is not of integers, and its hint is a query that gives the same rows for it.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();

# Each column of the odd table spells the numbers of `plain` in another type, in the same order.
sql(<<'SQL');
CREATE TABLE plain AS
	SELECT nullif(n % 4, 3) AS k, nullif(n * n % 23 + 10, 19) AS v, ARRAY[10 + n % 5, NULL, 10 + n % 3] AS list
	FROM generate_series(1, 200) n;
CREATE SCHEMA "Odd ""schema""";
CREATE DOMAIN labels AS text[];
CREATE TABLE "Odd ""schema"""."it's; 100%s" AS
	SELECT k AS "select", k::text AS value, k::text::json AS document_key,
		v::text AS "Te""xt %d", v::numeric AS count, v::float8 AS key, v::real AS lo, v::text::json AS document,
		list::text[]::labels AS labels, list::numeric[] AS n
	FROM plain;
SQL
my $odd = q{'"Odd ""schema"""."it''s; 100%s"'};

sub hint_of {
	my ($call) = @_;
	my $error = sql("SELECT error_of(\$q\$SELECT * FROM $call\$q\$)");

	return $error =~ /\A42804 .* [|] Use this query instead: (SELECT .*)\z/ ? $1 : "SELECT \$q\$no hint in $error\$q\$";
}

# With a header, so that the columns' names are compared too.
sub rows_of {
	my ($query) = @_;

	return sql("COPY ($query) TO STDOUT (FORMAT csv, HEADER)");
}

sub hint_gives {
	my ($function, $columns, $plain_columns, $options) = @_;
	my $rest = $options ? ", $options" : '';

	return is(
		rows_of(hint_of("$function($odd, $columns$rest)")),
		rows_of("SELECT * FROM reference.$function('plain', $plain_columns$rest)"),
		"$function($columns$rest)");
}

my %numbers = (q{'count'} => q{'v'}, q{'key'} => q{'v'}, q{'lo'} => q{'v'}, q{'n'} => q{'list'});
my %others = (q{'Te"xt %d'} => q{'v'}, q{'document'} => q{'v'}, q{'labels'} => q{'list'});
my %all = (%numbers, %others);

for my $column (sort keys %all) {
	hint_gives('gpu_value_counts', $column, $all{$column}, $_) for '', 'ignore => 11', 'top => 3', 'ignore => -1, top => 0';
	for my $key (q{'select'}, q{'value'}, q{'document_key'}) {
		hint_gives('gpu_grouped_distinct', "$key, $column", "'k', $all{$column}");
		hint_gives('gpu_segment_bounds', "$key, $column", "'k', 'v'") if $all{$column} eq q{'v'};
	}
}
for my $column (sort keys %numbers) {
	hint_gives('gpu_histogram', $column, $all{$column}, $_)
	  for '', 'width => 4', 'lo => -3, hi => 20, width => 5, ignore => 12', 'lo => 12', 'hi => 13, dense => false',
	  'lo => 100, hi => 102', 'lo => 100', 'lo => -9223372036854775808, width => 9223372036854775807';
}
hint_gives('gpu_histogram', $_, $others{$_}, 'dense => false, ignore => 11') for sort keys %others;
hint_gives('gpu_grouped_distinct', q{'value', 'select'}, q{'k', 'k'});

sql(<<'SQL');
CREATE TYPE pair AS (a int, b int);
CREATE TABLE few (p pair, x numeric, list int[]);
INSERT INTO few VALUES ('(1,)', 0.5, '{1,2}'), ('(1,)', 1.49, '{1,2}'), (NULL, 2.5, '{3}');
SQL
is(sql(hint_of(q{gpu_value_counts('few', 'p')})), '(1,)|2', 'a composite value with a NULL field is a value');
is(sql(hint_of(q{gpu_histogram('few', 'x')})), "0.5|2|2\n1.5|0|2\n2.5|1|3", 'bins begin at the least value');
is(sql(hint_of(q{gpu_grouped_distinct('few', 'list', 'list')})), "{1,2}|1|2\n{1,2}|2|2\n{3}|3|1", 'an array as a key');
is(sql(hint_of(q{gpu_segment_bounds('few', 'p', 'list')})), "(1,)|{1,2}|2|2\n|{3}|3|3", 'an array as a value');

done_testing();
