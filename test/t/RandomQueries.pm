# Seeded random dashboard queries, and the awkward tables that they read: plain, parted, parent and empty.
package RandomQueries;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(SEED one_of sql);
use RandomValues qw(VALUE_TYPES random_value value_columns value_fillers);

our @EXPORT_OK = qw(create_random_tables random_query random_time_zone
  aggregate chance condition group_key order_by several with_one_spelling);

# Clocks that change at midnight, by half an hour, by a whole day, and not at all.
my @ZONES = qw(UTC America/Sao_Paulo Australia/Lord_Howe Pacific/Apia Europe/Berlin America/Havana Asia/Kathmandu);
my @CHANGES = ('2017-10-15 03:00', '2018-02-18 02:00', '2018-03-31 15:00', '2011-12-30 10:00', '2018-03-25 01:00',
	'2018-11-04 05:00', '1985-12-31 18:30');

my @INTEGERS = qw(small mid big amount);
my @TIMES = qw(day local instant);
my @UNITS = qw(minute hour day week month quarter year century);
my @ARRAYS = ("'{}'", "'{1,2,30}'", "'{3,NULL}'");

# Each table but the empty one gets about that many rows.
sub create_random_tables {
	my ($rows) = @_;

	sql(qq{
		SELECT setseed(@{[1 / (SEED + 1)]});
		@{[VALUE_TYPES]};
		CREATE TYPE mood AS ENUM ('sad', 'fine');
		ALTER TYPE mood ADD VALUE 'glad' BEFORE 'sad';
		CREATE DOMAIN quantity AS int CHECK (VALUE >= 0);
		CREATE FUNCTION pick(VARIADIC choices anycompatiblearray) RETURNS anycompatible LANGUAGE sql
			AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';
		CREATE FUNCTION moment() RETURNS timestamp LANGUAGE sql RETURN CASE WHEN random() < 0.03
			THEN pick(NULL::timestamp, 'infinity', '-infinity', '0044-03-15 BC', '9999-12-31 23:59:59.999999')
			ELSE pick(@{[join ', ', map { "timestamp '$_'" } @CHANGES]})
				+ floor(random() * 120 - 60) * pick(interval '15 min', '1 hour', '1 day') + pick(interval '0', '-1 us')
		END});
	return sql(qq{
		CREATE TABLE plain (note text, small smallint, gone int, mid int, big bigint, amount quantity, day date,
			local timestamp, instant timestamptz, flag boolean, mood mood, @{[join ', ', value_columns()]});
		ALTER TABLE plain DROP gone;
		INSERT INTO plain SELECT repeat('x', n % 40), pick(NULL, -32768, 32767, 0, 0, 1, n % 7),
			pick(NULL, -2147483648, 2147483647, n % 50, n % 50, n % 50),
			pick(NULL, -9223372036854775808, 9223372036854775807, 9223372036854775807, n % 30, hashint8extended(n % 20, 0)),
			n % 11, moment(), moment(), moment() AT TIME ZONE 'UTC', pick(NULL, true, false), pick(NULL::mood, 'sad', 'fine', 'glad'),
			@{[join ', ', value_fillers('n % 2 = 0')]}
		FROM generate_series(1, $rows) n;
		ALTER TABLE plain ADD late int DEFAULT 7;
		UPDATE plain SET late = small WHERE mid = 3;

		CREATE TABLE parted (LIKE plain) PARTITION BY RANGE (day);
		CREATE TABLE early PARTITION OF parted FOR VALUES FROM (MINVALUE) TO ('2017-10-15');
		CREATE TABLE middle PARTITION OF parted FOR VALUES FROM ('2017-10-15') TO ('2018-03-25') PARTITION BY LIST (amount);
		CREATE TABLE middle_low PARTITION OF middle FOR VALUES IN (0, 1, 2, 5);
		CREATE TABLE middle_rest PARTITION OF middle DEFAULT;
		CREATE TABLE rest (late int, @{[join ', ', reverse value_columns()]}, mood mood, flag boolean,
			instant timestamptz, local timestamp, day date, amount quantity, big bigint, mid int, small smallint, note text);
		ALTER TABLE parted ATTACH PARTITION rest DEFAULT;
		INSERT INTO parted TABLE plain;

		CREATE TABLE parent AS SELECT * FROM plain WHERE flag;
		CREATE TABLE child (extra int) INHERITS (parent);
		INSERT INTO child SELECT * FROM plain WHERE NOT flag;
		CREATE TABLE empty (LIKE plain);
		VACUUM ANALYZE;
		DELETE FROM plain WHERE mid = 4 AND small = 1});
}

sub random_time_zone { return one_of(@ZONES) }

sub chance { my ($probability) = @_; return rand() < $probability }

sub several {
	my ($fewest, $most, $maker) = @_;

	return map { $maker->() } 1 .. $fewest + int rand($most - $fewest + 1);
}

sub integer_operand {
	return one_of(int rand 8, int rand 50, '-32768', '32767::smallint', '2147483647', '2147483648', '-9223372036854775808',
		'9223372036854775807', 'NULL::int', '(SELECT 5)', "length(current_user)", '2.5', '3::float8');
}

sub time_operand {
	my $type = one_of(qw(date timestamp timestamptz));
	my $moment = one_of(@CHANGES);
	my $shift = 30 * int(rand 60) - 900;

	return one_of("'infinity'::$type", "'-infinity'::$type", "now() - interval '7 days'", "date '300000-01-01'") if chance(0.15);
	return "(timestamp '$moment' + interval '$shift min')::$type";
}

sub value_comparison {
	my ($column, $operand) = @{ random_value() }{qw(expression operand)};
	my $operator = one_of(qw(= = <> < <= > >=));
	my $list = join ', ', several(1, 4, $operand);

	return one_of(
		"$column $operator " . $operand->(), $operand->() . " $operator $column",
		"$column @{[one_of('', 'NOT')]} BETWEEN @{[$operand->()]} AND @{[$operand->()]}",
		"$column @{[one_of('', 'NOT')]} IN ($list)", "$column IS @{[one_of('', 'NOT')]} NULL",
		$column eq 'list' ? () : "$column $operator @{[one_of(qw(ANY ALL))]} (ARRAY[$list])");
}

sub comparison {
	return value_comparison() if chance(0.4);
	my $is_time = chance(0.5);
	my $column = $is_time ? one_of(@TIMES) : one_of(@INTEGERS, 'late');
	my $operand = $is_time ? \&time_operand : \&integer_operand;
	my $operator = one_of(qw(= <> < <= > >=));
	my $list = join ', ', several(1, 4, $operand);

	return one_of(
		"$column $operator " . $operand->(), $operand->() . " $operator $column",
		"$column @{[one_of('', 'NOT')]} BETWEEN @{[$operand->()]} AND @{[$operand->()]}",
		$is_time ? "$column $operator " . $operand->() : "$column @{[one_of('', 'NOT')]} IN ($list)",
		"@{[one_of(@INTEGERS)]} $operator @{[one_of(qw(ANY ALL))]} (@{[one_of(@ARRAYS)]}::bigint[])",
		"$column IS @{[one_of('', 'NOT')]} NULL",
		one_of('flag', 'flag = false', "mood = 'sad'", "mood NOT IN ('glad', 'fine')", 'now() IS NULL'));
}

sub condition {
	my ($depth) = @_;

	return comparison() if $depth == 0 || chance(0.3);
	return 'NOT (' . condition($depth - 1) . ')' if chance(0.2);
	return '(' . comparison() . ') IS ' . one_of('', 'NOT ') . one_of(qw(TRUE FALSE UNKNOWN)) if chance(0.2);
	return '(' . condition($depth - 1) . one_of(' AND ', ' OR ', ' OR ') . condition($depth - 1) . ')';
}

sub bucket {
	my $unit = one_of(@UNITS);

	return one_of('local::date', 'date(instant)', "date_trunc('$unit', @{[one_of(@TIMES)]})", "date_trunc('$unit', instant)::date");
}

# An item of a select list is its expression and, if equal values can be spelled differently, a format that makes
# them one.
sub group_key {
	return [ @{ random_value() }{qw(expression canonical)} ] if chance(0.4);
	return [ chance(0.35) ? bucket() : one_of(@INTEGERS, @TIMES, qw(flag mood late note)) ];
}

sub value_aggregate {
	my ($value, $canonical, $lacks) = @{ random_value() }{qw(expression canonical lacks)};
	my $of_elements = $canonical && "ARRAY(SELECT @{[sprintf $canonical, 'e']} FROM unnest(%s) e)";
	my @calls = (
		(map { [$_] } "count($value)", "count(DISTINCT $value)", "gpu_mode_count($value)", "gpu_count_distinct($value)"),
		(map { [ "$_($value)", $canonical ] } qw(min max gpu_mode)),
		(map { [ "mode() WITHIN GROUP (ORDER BY $value $_)", $canonical ] } qw(ASC DESC)),
		(map { [ "$_($value)", $of_elements ] } qw(gpu_modes gpu_distinct)));

	return one_of(grep { index($lacks, $_->[0] =~ s/(?<=gpu_).*|[(].*//r) < 0 } @calls);
}

sub integer_aggregate {
	my $integer = one_of(@INTEGERS);
	my $ordered = one_of(@INTEGERS, @TIMES);

	return one_of(
		'count(*)', 'count(*)', "count($ordered)", "count(DISTINCT @{[one_of($ordered, 'mood', 'flag')]})",
		"sum($integer)", "avg($integer)", "min($ordered)", "max($ordered)", 'bool_or(flag)',
		"mode() WITHIN GROUP (ORDER BY $ordered @{[one_of('', 'DESC')]})",
		"gpu_@{[one_of(qw(mode mode_count modes count_distinct distinct))]}($ordered)");
}

sub aggregate {
	my $item = chance(0.4) ? value_aggregate() : [ integer_aggregate() ];

	$item->[0] .= " FILTER (WHERE @{[condition(1)]})" if chance(0.2);
	return $item;
}

sub having {
	my $value = random_value()->{expression};

	return 'HAVING ' . one_of('count(*) > 2', "count(DISTINCT $value) > 1", "count($value) < 9 OR max(city) >= 'Rome'");
}

# By every key, so that a LIMIT has one right answer.
sub order_by {
	my ($keys, $columns) = @_;
	my @positions = chance(0.5) ? 1 .. $keys : reverse 1 .. $keys;

	unshift @positions, $keys + 1 + int rand($columns - $keys) if $columns > $keys && chance(0.5);
	return 'ORDER BY ' . join(', ', map { $_ . one_of('', ' DESC', ' NULLS FIRST', ' DESC NULLS LAST') } @positions)
	  . one_of('', ' LIMIT 5', ' LIMIT 3 OFFSET 2');
}

sub with_one_spelling {
	my ($query, @items) = @_;
	my @names = map { "c$_" } 0 .. $#items;

	return $query if !grep { $_->[1] } @items;
	return sprintf 'SELECT %s FROM (%s) spelled (%s)', join(', ', map { sprintf $items[$_][1] // '%s', $names[$_] } 0 .. $#items),
	  $query, join ', ', @names;
}

# It has the given aggregates beside its random ones.
sub random_query {
	my ($source, @wanted) = @_;
	my %seen;
	my @keys = grep { !$seen{ $_->[0] }++ } several(0, one_of(1, 2, 4), \&group_key);
	my @aggregates = (several(@keys ? 0 : 1, 3, \&aggregate), map { [$_] } @wanted, @keys ? () : 'count(mid)');
	my $rows = "FROM $source" . (chance(0.7) ? ' WHERE ' . condition(2) : '');

	push @aggregates, [ one_of('count(DISTINCT local::date)', 'max(date(instant))') ] if chance(0.1) && @keys < 4;
	my $columns = join ', ', map { $_->[0] } @keys, @aggregates;
	my $order = @keys ? order_by(scalar @keys, @keys + @aggregates) : '';
	my $groups = @keys ? "GROUP BY @{[join ', ', 1 .. @keys]} @{[chance(0.2) ? having() : '']}" : '';

	return "SELECT count(*) FROM (SELECT DISTINCT $columns $rows) d" if !@aggregates && chance(0.5);
	return with_one_spelling(@aggregates ? "SELECT $columns $rows $groups $order" : "SELECT DISTINCT $columns $rows $order",
		@keys, @aggregates);
}

1;
