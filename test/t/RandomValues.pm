# The random tables' columns whose values are not integers to the engine: how to fill, compare and judge each.
package RandomValues;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(one_of);

our @EXPORT_OK = qw(VALUE_TYPES value_columns value_fillers random_value);

# ICU collations need a cluster in UTF-8.
$ENV{LC_ALL} = 'C.UTF-8';    ## no critic (RequireLocalizedPunctuationVars)

sub VALUE_TYPES {
	return q{
		CREATE EXTENSION citext;
		CALL gpucount_declare_aggregates('citext');
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
		CREATE DOMAIN label AS varchar(20)};
}

my @WORDS = ('Oslo', 'OSLO', 'oslo', 'Oslo ', 'Rome', 'b', 'A', 'a', 'Z', '', 'é', 'E', 'zebra');
my @FLOATS = qw(0 -0 NaN -NaN -1 Infinity -Infinity 0.1 0.5 2 1e-40);
my $CASELESS = 'lower(%s COLLATE "C")';

# `values` fill the column, and with `absent` they are its operands, which may be of the `others` types too.
# `canonical` gives equal values one spelling. `lacks` names the aggregates that do not take the type.
my %COLUMNS = (
	city => { type => 'text COLLATE "en-x-icu"', values => \@WORDS, absent => 'M', others => ['varchar'] },
	nick => { type => 'text COLLATE caseless', values => \@WORDS, absent => 'ROME', canonical => $CASELESS },
	tag => { type => 'label', values => \@WORDS, absent => 'zz', others => [qw(text bpchar)] },
	code => { type => 'bpchar', values => \@WORDS, absent => 'a  ', others => [qw(text varchar)], canonical => '%s::text' },
	mail => { type => 'citext', values => \@WORDS, absent => 'ROME', others => ['text'], canonical => $CASELESS },
	raw => { type => 'bytea', values => [ '', '\x00', '\x0000', '\xff', 'abc' ], absent => '\x01', lacks => 'min max' },
	token => {
		type => 'uuid', values => [ map { $_ x 32 } qw(0 1 7 8 f) ], absent => '9' x 32, lacks => 'min max' },
	price => {
		type => 'numeric', values => [qw(2 2.0 2.000 0 0.00 -1.5 -1.50 NaN Infinity 0.1 1e30)], absent => '1',
		others => ['float8'], canonical => 'trim_scale(%s)' },
	ratio => { type => 'float8', values => \@FLOATS, absent => '1', others => [qw(float4 numeric)], canonical => '%s + 0' },
	score => { type => 'float4', values => \@FLOATS, absent => '1', others => [qw(float8 numeric)], canonical => '%s + 0' },
	span => {
		type => 'interval', values => [ '1 day', '24 hours', '1 mon', '30 days', '-1 sec', '0' ], absent => '720 hours',
		canonical => 'justify_interval(%s)' },
	alarm => { type => 'time', values => [qw(00:00 07:30 23:59:59.999999 24:00)], absent => '12:00' },
	host => { type => 'inet', values => [qw(10.0.0.0/8 10.0.0.0 10.0.0.9 ::1)], absent => '10.0.0.2', others => ['cidr'] },
	doc => {
		type => 'jsonb', values => [ '{"a": 1}', '{"a": 1.0}', '{"a": [2]}', '[]', 'null', '"a"' ], absent => '{"a": 1.00}',
		canonical => q{replace(%s::text, '.0', '')}, lacks => 'min max' },
	list => {
		type => 'int[]', values => [ '{}', '{1}', '{1,NULL}', '{1,2}', '[0:1]={1,2}', '{{1},{2}}' ], absent => '{0}',
		lacks => 'gpu_' });

sub with_expression {
	my ($column, $expression) = @_;
	my %value = (%{ $COLUMNS{$column} }, expression => $expression);

	return \%value;
}

my @NAMES = sort keys %COLUMNS;
my @VALUES = (
	(map { +{ expression => $_, %{ $COLUMNS{$_} } } } @NAMES, qw(city nick tag)),
	(map { with_expression(city => $_) } 'city COLLATE "C"', 'nick COLLATE "en-x-icu"', 'tag COLLATE "sv-x-icu"'),
	(map { with_expression(nick => "$_ COLLATE caseless") } qw(city tag)),
	{ expression => 'mood', type => 'mood', values => [qw(sad fine)], absent => 'glad' });

sub bare_type { my ($value) = @_; return $value->{type} =~ s/ COLLATE.*//r }

sub value_columns {
	return map { "$_ $COLUMNS{$_}{type}" } @NAMES;
}

# An expression for each of value_columns(). Only the rows that meet the condition get NULLs.
sub value_fillers {
	my ($may_be_null) = @_;

	return map {
		sprintf 'CASE WHEN NOT (%s AND random() < 0.2) THEN pick(%s)::%s END', $may_be_null,
		  join(', ', map { "'$_'" } @{ $_->{values} }), bare_type($_)
	} @COLUMNS{@NAMES};
}

# Adds `operand`, a function that makes them: all of one type, as a list needs.
sub random_value {
	my $value = one_of(@VALUES);
	my $type = one_of(bare_type($value), bare_type($value), @{ $value->{others} // [] });

	return {
		lacks => '', %$value,
		operand => sub {
			my $literal = "'@{[one_of(@{ $value->{values} }, $value->{absent})]}'" =~ s/-NaN/NaN/r;

			return rand() < 0.05 ? "NULL::$type" : one_of(("${literal}::$type") x 3, "(SELECT ${literal}::$type)");
		} };
}

1;
