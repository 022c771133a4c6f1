# Seeded random queries of the shapes in docs/groupings.md, over the tables of RandomQueries.
package RandomShapes;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(one_of);
use RandomQueries qw(aggregate chance condition group_key order_by several with_one_spelling);

our @EXPORT_OK = qw(random_shapes);

my @INTEGERS = qw(small mid big amount);

# Each of another column: above grouping sets, PostgreSQL sorts by the wrong one of two that differ only in collation.
sub keys_between {
	my ($fewest, $most) = @_;
	my %seen;

	return grep { !$seen{ $_->[0] =~ s/ COLLATE.*//r }++ } several($fewest, $most, \&group_key);
}

sub list_of { my @items = @_; return join ', ', map { $_->[0] } @items }

sub perhaps_where { return chance(0.5) ? 'WHERE ' . condition(1) : '' }

sub perhaps_filter { return chance(0.2) ? " FILTER (WHERE @{[condition(1)]})" : '' }

# `$from` is all that lies between the select list and GROUP BY.
sub grouped {
	my ($keys, $aggregates, $from) = @_;
	my @items = (@$keys, @$aggregates);
	my $rest = @$keys ? "GROUP BY @{[join ', ', 1 .. @$keys]} " . order_by(scalar @$keys, scalar @items) : '';

	return with_one_spelling("SELECT @{[list_of(@items)]} $from $rest", @items);
}

sub percentile_of {
	my ($kind, $value) = @_;
	my $fraction = one_of(0, 1, 0.5, sprintf('%.3f', rand), 'NULL::float8', '(SELECT 0.9::float8)');

	$fraction = "ARRAY[$fraction, 0.25, @{[sprintf '%.3f', rand]}]::float8[]" if chance(0.3) && $kind eq 'cont';
	return "percentile_$kind($fraction) WITHIN GROUP (ORDER BY $value @{[one_of('', 'DESC')]})";
}

sub percentiles {
	my ($source) = @_;
	my $maker = sub {
		my ($value, $canonical) = @{ chance(0.5) ? group_key() : [] };

		return [ percentile_of($value ? 'disc' : 'cont', $value // one_of(@INTEGERS)) . perhaps_filter(), $canonical ];
	};

	return grouped([ keys_between(0, 2) ], [ several(1, 3, $maker), several(0, 1, \&aggregate) ], "FROM $source " . perhaps_where());
}

sub distinct_aggregates {
	my ($source) = @_;
	my $maker = sub {
		my $call = chance(0.5)
		  ? "count(DISTINCT (@{[list_of(several(2, 3, \&group_key))]}))"
		  : one_of(qw(sum avg stddev bit_xor)) . "(DISTINCT @{[one_of(@INTEGERS)]})";

		return [ $call . perhaps_filter() ];
	};

	return grouped([ keys_between(0, 2) ], [ several(1, 3, $maker), several(0, 1, \&aggregate) ], "FROM $source " . perhaps_where());
}

# grouping() orders the rows too, since a total can have the keys of a group of NULLs.
sub grouping_sets {
	my ($source) = @_;
	my @keys = keys_between(1, 3);
	my $all = list_of(@keys);
	my @items = (@keys, (map { ["grouping($_->[0])"] } @keys), several(1, 3, \&aggregate));
	my $sets = one_of("ROLLUP ($all)", "CUBE ($all)", "GROUPING SETS (($all), (), ($keys[-1][0]))");

	return with_one_spelling(
		"SELECT @{[list_of(@items)]} FROM $source @{[perhaps_where()]} GROUP BY $sets @{[one_of('', 'HAVING count(*) > 2')]} "
		  . order_by(2 * @keys, scalar @items),
		@items);
}

sub over_subquery {
	my ($source) = @_;
	my @inner = keys_between(1, 3);
	my @columns = map { [ "k$_", $inner[$_][1] ] } 0 .. $#inner;
	my $total = one_of('sum(small)', 'max(mid)', 'count(DISTINCT day)', 'gpu_mode(amount)') . perhaps_filter();
	my $subquery = "SELECT @{[list_of(@inner)]}, count(*), $total FROM $source @{[perhaps_where()]} "
	  . "GROUP BY @{[join ', ', 1 .. @inner]} @{[one_of('', 'HAVING count(*) < 9')]}";
	my $maker = sub {
		my $number = one_of(qw(n total));
		my $call = one_of('count(*)', "count(DISTINCT @{[one_of(@columns)->[0]]})", percentile_of('cont', $number),
			map { "$_($number)" } qw(sum avg min gpu_mode gpu_distinct));

		return [ $call . one_of('', '', ' FILTER (WHERE n > 2 OR total IS NULL)') ];
	};

	return grouped([ grep { chance(0.3) } @columns, ['n'], ['total'] ], [ several(1, 3, $maker) ],
		"FROM ($subquery) groups (@{[list_of(@columns)]}, n, total)");
}

sub elements {
	my ($source) = @_;
	my $where = perhaps_where();
	my $from = one_of("FROM $source, unnest(list) e $where",
		"FROM (SELECT amount, flag, mood, city, unnest(list) AS e FROM $source $where) rows @{[one_of('', 'WHERE e IS NOT NULL')]}");
	my $maker = sub {
		my $call = one_of('count(*)', 'count(DISTINCT e)', 'gpu_mode_count(e)', 'max(e::text)', 'avg(amount)', 'gpu_mode(mood)');

		return [ $call . one_of('', '', ' FILTER (WHERE flag)') ];
	};

	return grouped([ map { [$_] } grep { chance(0.4) } qw(e::text amount city) ], [ several(1, 3, $maker) ], $from);
}

# Each is a name, what makes a query over a table, and a pattern for a plan that has the shape in the engine.
sub random_shapes {
	return (
		[ 'percentiles', \&percentiles, 'Aggregates.*percentile_' ],
		[ 'DISTINCT aggregates', \&distinct_aggregates, 'Aggregates.*DISTINCT' ],
		[ 'grouping sets', \&grouping_sets, '"Grouping Sets": \d' ],
		[ 'subqueries', \&over_subquery, 'Grouped Subqueries' ],
		[ 'elements', \&elements, 'GpuCountElements' ]);
}

1;
