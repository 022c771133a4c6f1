#!/usr/bin/perl
# Random queries with many keys and aggregates, HAVING and ORDER BY, against stock PostgreSQL.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Groups qw(create_groups_table count_node);
use List::Util qw(shuffle);
use Test::More;

start_cluster('log_statement = none', q{timezone = 'America/New_York'});
create_groups_table(3000);
srand SEED;

my @keys = ('k', 'j', 'far', 'flag', 'tiny', 'day', q{date_trunc('week', at)}, 'at::date', q{date_trunc('hour', at)});

sub random_aggregate {
	my $value = one_of(qw(small mid big tiny far));
	my $call = one_of('count(*)', "count($value)", "count(DISTINCT $value)", "min($value)", "max($value)", ("sum($value)", "avg($value)") x 2,
		"mode() WITHIN GROUP (ORDER BY $value " . one_of('ASC', 'DESC') . ')', 'min(day)', 'max(at)');

	return $call . one_of('', '', '', ' FILTER (WHERE flag)', ' FILTER (WHERE tiny > 1 OR j = 2)');
}

# The operand is a value that a group has, so that the test falls on an edge.
sub random_test {
	my ($subject, $groups) = @_;
	my ($type, $value) = split /[|]/,
	  sql("SET gpucount.enable = off; SELECT pg_typeof(v), quote_nullable(v) FROM (SELECT $subject AS v $groups) groups
		ORDER BY hashtext(v::text || @{[ int rand 1000 ]}) LIMIT 1; RESET gpucount.enable");

	return "$subject IS " . one_of('NULL', 'NOT NULL') if !$type || rand() < 0.1;
	$type = one_of($type, 'numeric', 'float8') if $type =~ /int|numeric/;
	return "$subject " . one_of(qw(< <= = <> >= >)) . " ${value}::$type";
}

sub random_condition {
	my ($subjects, $groups, $depth) = @_;

	# PostgreSQL moves a test of keys alone into WHERE, which takes no time buckets; the count keeps it in HAVING.
	if ($depth == 0 || rand() < 0.3) {
		my $subject = one_of(@$subjects);
		my $test = random_test($subject, $groups);

		return $subject =~ /\A(?:date_trunc|at::)/ ? "(($test OR count(*) < 0) IS TRUE)" : $test;
	}
	my @parts = map { random_condition($subjects, $groups, $depth - 1) } 0 .. 1 + rand 2;
	my $list = '(' . join(one_of(' AND ', ' OR ', ' OR '), @parts) . ')';

	return one_of($list, $list, "NOT $list", "($list IS " . one_of('NOT TRUE', 'FALSE', 'NOT FALSE', 'UNKNOWN') . ')');
}

sub random_direction {
	return one_of('', ' DESC') . one_of('', ' NULLS FIRST', ' NULLS LAST');
}

my $with_rows = 0;
my $queries = FULL ? 1500 : 150;
for (1 .. $queries) {
	my @grouped = (shuffle @keys)[ 0 .. one_of(0, 0, 1, 2, rand @keys) ];
	my @aggregates = map { random_aggregate() } 0 .. one_of(1, 4, 40);
	my $groups = 'FROM t ' . one_of('', 'WHERE small > -9000', 'WHERE tiny <> 0') . ' GROUP BY ' . join ', ', @grouped;
	my $having = rand() < 0.8 ? 'HAVING ' . random_condition([ @grouped, @aggregates, random_aggregate() ], $groups, 2) : '';
	# With every key in it, the order leaves no ties.
	my @order = ((shuffle @aggregates)[ 0 .. rand 2 ], shuffle @grouped);
	my $query = sprintf 'SELECT %s %s %s ORDER BY %s %s', join(', ', @grouped, @aggregates), $groups, $having,
	  join(', ', map { $_ . random_direction() } rand() < 0.3 ? shuffle @order : @order),
	  one_of('', 'LIMIT 1', 'LIMIT 7', 'LIMIT 20 OFFSET 3');
	my $verdict = sql("SELECT compare(\$q\$$query\$q\$)");

	like($verdict, qr/\Aagrees \(\d+ rows\): heap reader\z/, 'agrees') or diag $query;
	$with_rows++ if $verdict !~ /\(0 rows/;
	is_deeply(count_node($query), { is_there => 1, rejected => 0, sorted_above => '' }, 'in the engine') or diag $query;
	blocks_are('*/0/0', 'from the cache') or diag $query;
}
cmp_ok($with_rows, '>', $queries / 2, 'most queries have an answer');

done_testing();
