# Seeded random nested expressions, and the tables that they read: tame, and wild with the extremes of each type.
package RandomExpressions;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(SEED one_of sql);

our @EXPORT_OK = qw(create_expression_tables random_expression random_type);

my @ZONES = qw(UTC America/Sao_Paulo Australia/Lord_Howe Pacific/Apia Asia/Kathmandu Africa/Monrovia EST CEST MSK UTC+3:07);
my @CHANGES = ('2017-10-15 03:00', '2018-03-31 15:00', '2011-12-30 10:00', '1972-01-07 00:44', '2000-01-01 00:00');
my @FORMATS = ('YYYY-MM', 'Dy HH12 am', 'HH24:MI', 'SSSS', 'IW TZ', 'MS', 'J OF');
my @SHIFTS = ('1 day', '-1 month', '90 minutes', '1 year 7 seconds', '36 hours', '1 microsecond');

# In a form, <type> stands for an expression of that type, and {a|b} for one of the choices.
my $TRUNCATED = q{'{second|minute|hour|day|week|month|decade|milliseconds}'};
my $FIELD = q{'{hour|minute|second|dow|doy|day|week|year|epoch|julian}'};
my $ZONE = q('{) . join('|', @ZONES) . q(}');
my $SHIFT = q(interval '{) . join('|', @SHIFTS) . q(}');
my $FORMAT = q('{) . join('|', @FORMATS) . q(}');
my $COMPARED = '{=|<>|<|<=|>|>=|IS DISTINCT FROM}';
my %TYPES = (
	int => {
		columns   => [qw(k v q q::int)],
		constants => [qw(0 1 2 7 (-1) (-3) 1000 2147483647)],
		forms     => [
			'(<int> {+|-|*} <int>)', '(<int> {+|-|*|/|%} <int>)', '{abs|-}(<int>)', 'length(<text>)', 'ascii(<text>)', '<bool>::int',
			'{<numeric>|<float8>|<real>|<bigint>}::int', '(<date> - <date>)', 'digits::int', '(<int> # <int>)', '(<numeric> / <numeric>)::int',
			'width_bucket({<float8>|<numeric>}, {-2|0|9.5}, {3|7.25}, {1|7|40})' ] },
	bigint => {
		columns   => ['big'],
		constants => [qw(3::bigint 4294967296 (-9223372036854775807))],
		forms     => [ '(<bigint> {+|-|*|/|%} {<bigint>|<int>})', '{abs|-}(<bigint>)', '{<int>|<numeric>|<float8>}::bigint' ] },
	numeric => {
		columns   => [qw(price free)],
		constants => [qw(0.0 1.5 2.000 (-0.25) 100.0 1e-12 1e17)],
		forms     => [
			'(<numeric> {+|-|*} {<numeric>|<int>})', '(<numeric> {/|%} <numeric>)', '{abs|-|floor|ceil|round|trunc|sign}(<numeric>)',
			'{round|trunc}(<numeric>{| / <numeric>}, {-1|0|1|3})', '{floor|ceil}(<numeric> / <numeric>)', '{<int>|<bigint>|<real>}::numeric',
			'<numeric>::numeric({4, 1|12, 3|3, -1})', "pg_catalog.extract($FIELD, {<timestamp>|<timestamptz>})",
			'extract(epoch FROM <interval>)', 'extract(isodow FROM <date>)' ] },
	float8 => {
		columns   => ['x'],
		constants => [ map { "'$_'::float8" } qw(0 -0 0.1 2 -7.5 1e300 NaN) ],
		forms     => [
			'(<float8> {+|-|*|/} {<float8>|<real>|<int>})', '{abs|-|floor|ceil|round|trunc|atan}(<float8>)', 'sqrt({|abs}(<float8>))',
			'{<int>|<bigint>|<numeric>|<real>}::float8', "date_part($FIELD, {<timestamp>|<timestamptz>})", q{date_part('epoch', <interval>)} ] },
	real => {
		columns   => ['r'],
		constants => [ map { "'$_'::real" } qw(0 0.1 -3 1e30) ],
		forms     => [ '(<real> {+|-|*|/} <real>)', '{abs|-}(<real>)', '{<int>|<bigint>|<float8>}::real' ] },
	text => {
		columns   => [ 's', 'digits::text' ],
		constants => [ map { "'$_'::text" } '', qw(Oslo 12) ],
		forms     => [
			'{lower|upper|reverse}(<text>)', '(<text> || <text>)', 'left(<text>, <int>)', 'concat(<int>, <bool>)',
			'{<int>|<bool>|<numeric>|<date>|<interval>|<float8>}::text', "to_char({<timestamp>|<timestamptz>}, $FORMAT)" ] },
	bool => {
		columns   => ['flag'],
		constants => [ 'true', 'false', '(now() IS NULL)' ],
		forms     => [
			(map { "(<$_> $COMPARED <$_>)" } qw(int int numeric float8 text bool date timestamp timestamptz interval)),
			"({<int>|<bigint>|<real>} $COMPARED {<bigint>|<numeric>|<float8>})", '(<bool> {AND|OR} <bool>)', '(<bool> {AND|OR} <bool>)',
			'(NOT <bool>)', '(<bool> IS {|NOT} {TRUE|FALSE|UNKNOWN})', '({<int>|<numeric>|<text>|<interval>} IS {|NOT} NULL)',
			'({<int>|<numeric>|<float8>} {|NOT} IN (1, 2, {7|NULL}))', q{(<text> {LIKE|ILIKE|NOT LIKE} '{%o%|_2|O%}')},
			'(<int> BETWEEN <int> AND <int>)' ] },
	date => {
		columns   => ['day'],
		constants => [ q{date '2018-01-01'}, 'current_date' ],
		forms     => [ '(<date> {+|-} <int>)', '{<timestamp>|<timestamptz>}::date' ] },
	timestamp => {
		columns   => ['local'],
		constants => [q{timestamp '2017-10-15 00:30'}],
		forms     => [
			"(<timestamp> {+|-} $SHIFT)", "date_trunc($TRUNCATED, <timestamp>)", "(<timestamptz> AT TIME ZONE {$ZONE|interval '-3:30'})",
			'{<date>|<timestamptz>}::timestamp', q{date_bin('{15 minutes|7 hours|3 days}', <timestamp>, '2001-01-01 00:{00|07}')} ] },
	timestamptz => {
		columns   => [qw(at later)],
		constants => [q{timestamptz '2018-03-31 15:00Z'}],
		forms     => [
			"(<timestamptz> {+|-} $SHIFT)", "date_trunc($TRUNCATED, <timestamptz>{|, $ZONE})", "(<timestamp> AT TIME ZONE $ZONE)",
			'{<date>|<timestamp>}::timestamptz', q{date_bin('{10 minutes|1 day}', <timestamptz>, '2001-01-01 00:00:{00|30}Z')} ] },
	interval => {
		columns   => ['span'],
		constants => [ map { "interval '$_'" } '24 hours', '1 day', '-1 month' ],
		forms     => [ '(<timestamp> - <timestamp>)', '(<timestamptz> - <timestamptz>)', '(later - at)', '(<interval> * 2)' ] });
my @CHOICES = (
	'CASE WHEN <bool> THEN <same> {|ELSE <same>} END', 'CASE WHEN <bool> THEN <same> WHEN <bool> THEN NULL ELSE <same> END',
	'CASE <int> WHEN 1 THEN <same> WHEN <int> THEN <same> END', '{coalesce|nullif|least|greatest}(<same>, <same>)');

sub random_type { return one_of(sort(keys %TYPES), qw(int numeric numeric)) }

# Of that type, and nested at most that deep.
sub random_expression {
	my ($type, $depth) = @_;
	my $known = $TYPES{$type};

	if ($depth == 0 || rand() < 0.15) {
		my $constant = rand() < 0.1 ? "NULL::$type" : one_of(@{ $known->{constants} });

		return rand() < 0.8 ? one_of(@{ $known->{columns} }) : rand() < 0.2 ? "(SELECT $constant)" : $constant;
	}
	my $form = rand() < 0.25 ? one_of(@CHOICES) =~ s/<same>/<$type>/gr : one_of(@{ $known->{forms} });
	1 while $form =~ s/[{]([^{}]*)[}]/one_of(split m{[|]}, $1, -1)/e;
	return $form =~ s/<(\w+)>/'(' . random_expression($1, $depth - 1) . ')'/ger;
}

sub create_expression_tables {
	my ($rows) = @_;

	return sql(qq{
		SELECT setseed(@{[1 / (SEED + 1)]});
		CREATE FUNCTION pick(VARIADIC choices anycompatiblearray) RETURNS anycompatible LANGUAGE sql
			AS 'SELECT choices[1 + floor(random() * cardinality(choices))]';
		CREATE FUNCTION moment() RETURNS timestamp LANGUAGE sql RETURN pick(NULL, @{[join ', ', map { "timestamp '$_'" } @CHANGES]})
			+ floor(random() * 120 - 60) * pick(interval '15 min', '1 hour', '1 day') + pick(interval '0', '-1 us', '31.5 s');
		CREATE TABLE tame (id serial, k int, v int, q smallint, big bigint, price numeric(10, 2), free numeric, x float8, r real,
			s text, digits varchar(8), flag boolean, day date, local timestamp, at timestamptz, later timestamptz, span interval);
		INSERT INTO tame SELECT n, pick(NULL, 1, 2, 3), pick(NULL, n % 9 - 4, n % 30), 1 + n % 5, pick(NULL, n % 7, n * 1000003::bigint),
			pick(NULL, 0.5, n * 0.37), pick(NULL, 2, 2.0, 2.000, -7.5, 0.125, 31), pick(NULL, n / 4.0 - 9, random() - 0.5), n % 21 / 4.0 - 2.25,
			pick(NULL, 'Oslo', 'OSLO', 'Rome', '', '12'), n % 13, pick(NULL, true, false), moment(), moment(), at,
			at + n % 50 * interval '97 minutes', pick(NULL, interval '1 day', '24 hours', '1 month -3 hours', '0.5 s')
		FROM (SELECT n, moment() AT TIME ZONE 'UTC' FROM generate_series(1, $rows) n) drawn(n, at);
		CREATE TABLE wild AS TABLE tame;
		UPDATE wild SET v = pick(v, -2147483648, 2147483647), q = pick(q, 0, -32768, 32767),
			big = pick(big, -9223372036854775808, 9223372036854775807, 9007199254740993), price = pick(price, 'NaN', 99999999.99),
			free = pick(free, 'NaN', 'Infinity', '-Infinity', 1e-20, 9223372036854775807, 1e30),
			x = pick(x, '-0', 'NaN', 'Infinity', '-Infinity', 1e308, 5e-324, 2147483647.5), r = pick(r, '-0', 'NaN', '-Infinity', '3e38', '1e-45'),
			digits = pick(digits, 'n/a'), day = pick(day, 'infinity', '-infinity', '4713-01-01 BC', '5874897-12-31'),
			local = pick(local, 'infinity', '-infinity', '4714-11-24 BC', '294276-12-31 23:59:59', '0044-03-15 BC'),
			at = pick(at, 'infinity', '-infinity', '294276-12-31 23:59:59Z', '1883-11-18 17:00Z'), span = pick(span, '170000000 years')
		WHERE id % 16 = 0;
		VACUUM ANALYZE tame, wild});
}

1;
