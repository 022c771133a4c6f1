#!/usr/bin/perl
# HAVING and the top n run in the engine, and give what PostgreSQL's own operators give.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Groups qw(create_groups_table count_node);
use Test::More;

start_cluster('log_statement = none', q{timezone = 'Europe/Berlin'});
create_groups_table(2000);

my @operators = qw(< <= = <> >= >);
my $turn = SEED;

# In a quick run, each case gets the next two.
sub some_operators {
	return FULL ? @operators : map { $operators[ $turn++ % 7 % @operators ] } 1 .. 2;
}

sub grouped {
	my ($having, $key) = @_;

	return 'SELECT ' . ($key // 'k') . ", count(*) FROM t GROUP BY 1 HAVING $having ORDER BY 1";
}

sub in_engine {
	my ($having, $key) = @_;
	my $query = grouped($having, $key);

	agrees($query, 'heap reader', $having);
	return is(count_node($query)->{rejected}, 0, "$having: in the engine");
}

sub in_node {
	my ($having) = @_;

	agrees(grouped($having), 'heap reader', $having);
	return cmp_ok(count_node(grouped($having))->{rejected}, '>', 0, "$having: in the node");
}

sub stock {
	my ($query) = @_;

	return sql("SET gpucount.enable = off; $query; RESET gpucount.enable");
}

# Around a value that some group has, and far from all.
sub operands {
	my ($value) = @_;

	return $value, "$value + 1e-25", "$value - 0.5", "${value}::float8", "${value}::real", 0, '1e40', '-1e40', '9223372036854775807',
	  '-9223372036854775809', map { ("'$_'::numeric", "'$_'::float8") } qw(NaN Infinity -Infinity);
}

my @numbers = ('count(*)', 'count(big)', 'count(*) FILTER (WHERE flag)', 'count(DISTINCT tiny)', 'min(big)', 'max(small)',
	map { ("sum($_)", "avg($_)") } qw(small mid big));
for my $subject (@numbers) {
	my $value = stock("SELECT $subject FROM t WHERE k = 9");

	for my $operand (operands("($value)")) {
		in_engine($turn % 3 ? "$subject $_ $operand" : "$operand $_ $subject") for some_operators();
	}
	in_engine("$subject $_ ($value)") for @operators;
	in_engine($_) for "$subject IS NULL", "$subject IS NOT NULL", "($subject = ($value)) IS NOT TRUE", "($subject < ($value)) IS UNKNOWN",
	  "NOT ($subject BETWEEN 0 AND ($value)) OR k = 3", "$subject > NULL OR k < 9";
}
blocks_are('*/0/0', 'from the cache');
in_engine($_) for 'count(*) IN (54, 55, NULL)', 'count(*) NOT IN (54, 55)', 'max(small) < ALL (ARRAY[32000.5, 1e9])', q{min(day) > '2023-11-23'},
  q{max(at) < date '2024-04-30'}, 'k IS NULL OR k > 30 OR count(*) = 54';
in_engine("date_trunc('day', at) $_ '2024-03-31' OR count(*) < 41", q{date_trunc('day', at)}) for @operators;
in_engine("at::date $_ '2024-03-31' OR count(*) < 41", 'at::date') for @operators;
in_node($_) for 'sum(small) > sum(tiny)', 'count(*) % 2 = 0', 'avg(tiny) IN (0, 1)', 'count(*) > 50 AND sum(mid) / 2 > 0';

# An executor parameter stays in the node.
in_node('count(*) > (SELECT 54)');
agrees('SELECT bar, k FROM unnest(ARRAY[54, 1000, 0]) bar, LATERAL (SELECT k FROM t GROUP BY k HAVING count(*) > bar) heavy ORDER BY 1, 2',
	'heap reader', 'a bound that changes with each rescan');
agrees('SELECT k FROM t WHERE small > 40000 GROUP BY k HAVING count(*) > 1 / (SELECT count(*) FROM t WHERE false)',
	'heap reader', 'an operand that would fail, were there groups');

sql('SET plan_cache_mode = force_generic_plan');
for my $case ([ 'bigint', 'count(*)', 54 ], [ 'numeric', 'avg(small)', 0.5 ], [ 'numeric', 'sum(big)', '1e19' ], [ 'float8', 'sum(mid)', -1 ]) {
	my ($type, $subject, $middle) = @$case;

	for my $operator (@operators) {
		sql("PREPARE heavy($type) AS " . grouped("$subject $operator \$1"));
		for my $value ($middle, 'NULL', $type eq 'bigint' ? -1 : q{'NaN'}) {
			my $node = count_node("EXECUTE heavy($value)");

			is(sql("EXECUTE heavy($value)"), stock(grouped("$subject $operator ${value}::$type")), "$subject $operator \$1 = $value");
			ok($node->{is_there} && !$node->{rejected}, 'in the engine');
		}
		sql('DEALLOCATE heavy');
	}
}
sql('PREPARE computed(int) AS ' . grouped('count(*) > $1 + 1'));
is(sql('EXECUTE computed(53)'), stock(grouped('count(*) > 54')), 'an operand that is computed from a parameter');
cmp_ok(count_node('EXECUTE computed(53)')->{rejected}, '>', 0, 'could fail, and so stays in the node');
sql('RESET plan_cache_mode');

sub ranked_in_engine {
	my ($query, $name) = @_;

	agrees($query, 'heap reader', $name);
	return ok(!count_node($query)->{sorted_above}, "$name: in the engine");
}
for my $subject (@numbers, 'min(day)', 'max(at)') {
	ranked_in_engine("SELECT k, $subject FROM t GROUP BY k ORDER BY 2 $_->[0], 1 DESC $_->[1]", "the order of $subject @$_")
	  for [ '', '' ], [ 'DESC', 'LIMIT 5' ], [ 'NULLS FIRST', 'LIMIT 3 OFFSET 1' ], [ 'DESC NULLS LAST', 'LIMIT 1' ];
}
ranked_in_engine(q{SELECT date_trunc('day', at), avg(tiny) FROM t GROUP BY 1 HAVING count(*) > 41 ORDER BY 2, 1 LIMIT 4}, 'of buckets');
ranked_in_engine('SELECT k, sum(big) FROM t GROUP BY 1 HAVING count(*) % 2 = 0 ORDER BY 2, 1 LIMIT 4', 'after a HAVING in the node');

# avg() keeps more digits of a smaller sum's quotient, so equal fractions differ.
sql(q{
	CREATE TABLE thirds AS SELECT k, sign * (1 + (n % 3 = 0)::int) AS v
	FROM (VALUES (1, 12000, 1), (2, 3, 1), (3, 12000, -1), (4, 3, -1)) groups(k, rows, sign), generate_series(1, rows) n;
	VACUUM ANALYZE thirds});
is(stock('SELECT avg(v) FILTER (WHERE k = 2) < avg(v) FILTER (WHERE k = 1) FROM thirds'), 't', '4/3 is less than 16000/12000');
ranked_in_engine("SELECT k FROM thirds GROUP BY k ORDER BY avg(v) $_, k", "rounded averages $_") for qw(ASC DESC);
for my $operand (map { ($_, "-$_") } '4.0 / 3', '1.3333333333333333', '1.33333333333333333333') {
	agrees("SELECT k FROM thirds GROUP BY k HAVING avg(v) $_ $operand ORDER BY k", 'heap reader', "avg $_ $operand") for @operators;
}

# In WHERE, such an operand makes PostgreSQL cast the column.
for my $column (qw(small mid big)) {
	my $value = stock("SELECT $column FROM t WHERE k = 9 AND $column IS NOT NULL LIMIT 1");

	for my $operand (operands("($value)"), "ANY (ARRAY[$value, 0.5, NULL])", "ALL (ARRAY[$value, 'NaN']::float8[])") {
		counted_from("SELECT count(*), min($column), max($column) FROM t WHERE $column $_ $operand", '*/0/0', "$column $_ $operand")
		  for some_operators();
	}
}

done_testing();
