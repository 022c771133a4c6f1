#!/usr/bin/perl
# The five aggregates over types other than integers, as ordinary, parallel and window aggregates.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

local $ENV{LC_ALL} = 'C.UTF-8';
start_cluster('gpucount.enable = off');
require_icu();
my $parallel = 'SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0; '
  . 'SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0';
my $serial = 'SET max_parallel_workers_per_gather = 0';

sql(<<'SQL');
CREATE EXTENSION citext;
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE COLLATION libc (provider = libc, locale = 'C.UTF-8');
CREATE TYPE size AS ENUM ('medium', 'large');
ALTER TYPE size ADD VALUE 'small' BEFORE 'medium';
CREATE TYPE pair AS (amount numeric, name text COLLATE caseless);
CREATE DOMAIN code AS varchar(20) COLLATE "en-x-icu";
CREATE DOMAIN fit AS size;
CREATE DOMAIN address AS citext;
CREATE DOMAIN numbers AS int[];
CREATE FUNCTION word(n int) RETURNS text LANGUAGE sql IMMUTABLE
	RETURN (ARRAY['Oslo', 'OSLO', 'oslo', 'Rome', 'b', 'A', 'a', 'Z', '', 'é', 'E', 'zebra'])[n % 12 + 1];
CREATE FUNCTION spelled(n int) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN round(n / 3 - 4, n % 3);
SQL

# Each turns n, from 0 to 36, into a value.
my %types = (
	(map { $_ => "word(n)::$_" } qw(text varchar name code citext address), '"char"'),
	(map { ("text COLLATE $_" => 'word(n)') } qw("C" libc "en-x-icu" caseless)),
	(map { $_ => "('{0, -0, NaN, -NaN, -1, Infinity, -Infinity, 0.5}'::${_}[])[n % 8 + 1]" } qw(float4 float8)),
	(map { $_ => "(enum_range(NULL::size))[n % 3 + 1]" } qw(size fit)),
	(map { $_ => "('10.0.0.' || n)::$_" } qw(inet cidr)),
	(map { $_ => "('08:00:2b:01:02:' || n + 10)::$_" } qw(macaddr macaddr8)),
	(map { $_ => "time '12:00' + n * interval '1 hour'" } qw(time timetz)),
	(map { $_ => 'n' } qw(oid money)),
	bpchar => q{word(n) || repeat(' ', n / 12)},
	bool => 'n % 2 = 0',
	bytea => q{convert_to(word(n), 'UTF8')},
	uuid => 'md5(n::text)::uuid',
	numeric => 'spelled(n)',
	interval => q{CASE WHEN n % 2 = 0 THEN n / 2 * interval '1 day' ELSE n / 2 * interval '24 hours' END},
	jsonb => q{jsonb_build_object('a', spelled(n))},
	varbit => 'n::bit(6)',
	tsvector => q{to_tsvector('simple', word(n))},
	numrange => 'numrange(spelled(n), 20)',
	pair => 'ROW(nullif(spelled(n), 0), word(n))::pair',
	'numeric[]' => 'ARRAY[spelled(n), NULL]',
	'text[] COLLATE caseless' => 'ARRAY[word(n)]',
	'money[]' => 'ARRAY[n::money]',
	numbers => 'ARRAY[[n % 2], [n % 5]]');

# Stock's answers for the rows of t that meet a condition, to be compared with ours by the type's own equality.
# Each value of ours must also be spelled as one of those rows.
sub judgement {
	my ($type, $condition) = @_;
	my $rows = "FROM t WHERE $condition";
	my $groups = "SELECT v, count(*) AS n $rows AND v IS DISTINCT FROM NULL GROUP BY v";
	my $spellings = "ARRAY(SELECT format('%s', v) COLLATE \"C\" $rows)";
	my @checks = (
		# In an array, since a domain over an enum has no = of its own.
		"ARRAY[mode] = (SELECT ARRAY[mode() WITHIN GROUP (ORDER BY v)] $rows)",
		"mode_count = (SELECT coalesce(max(n), 0) FROM ($groups) g)",
		"count_distinct = (SELECT count(DISTINCT v) $rows)",
		"(mode_count = 0 OR format('%s', mode) COLLATE \"C\" = ANY ($spellings))");

	push @checks,
	  "modes IS NOT DISTINCT FROM (SELECT array_agg(v ORDER BY v) FROM ($groups ORDER BY n DESC FETCH FIRST ROW WITH TIES) g)",
	  "all_values IS NOT DISTINCT FROM (SELECT array_agg(v ORDER BY v) FROM ($groups) g)",
	  "ARRAY(SELECT format('%s', e) COLLATE \"C\" FROM (SELECT unnest(modes || all_values)) u(e)) <@ $spellings"
	  if !is_array($type);
	return join ' AND ', @checks;
}

sub is_array {
	my ($type) = @_;

	return $type =~ /\[|numbers/;
}

sub calls {
	my ($type, $suffix) = @_;
	# An exact overload returns its own type, for citext and for a domain too.
	my $cast = $type =~ /citext|address|code/ ? "::$type" : '';
	my $array_cast = $cast && "${cast}[]";
	my @calls = ("gpu_mode(v) $suffix$cast AS mode", map { "gpu_$_(v) $suffix AS $_" } qw(mode_count count_distinct));

	push @calls, "gpu_modes(v) $suffix$array_cast AS modes", "gpu_distinct(v) $suffix$array_cast AS all_values"
	  if !is_array($type);
	return join ', ', @calls;
}

sub stock_confirms {
	my ($type, $query, $condition, $rows, $name) = @_;

	sql("DROP TABLE IF EXISTS ours; CREATE TABLE ours AS $query; $serial; RESET gpucount.enable");
	return is(sql("SELECT count(*) FILTER (WHERE @{[judgement($type, $condition)]}), count(*) FROM ours"),
		"$rows|$rows", "$type: $name");
}

sub check_aggregates {
	my ($type) = @_;
	my $grouped = "SELECT k, @{[calls($type, '')]} FROM t GROUP BY k";
	my %frames = ('6 PRECEDING' => 'BETWEEN ours.id - 6 AND ours.id', 'UNBOUNDED PRECEDING' => '<= ours.id');

	stock_confirms($type, $grouped, 'k = ours.k', 9, 'ordinary');
	sql('SET gpucount.enable = on');
	stock_confirms($type, $grouped, 'k = ours.k', 9, 'on the node, if it takes the type');
	sql($parallel);
	like(sql("EXPLAIN $grouped"), qr/Partial \w*Aggregate/, "$type: a parallel plan");
	stock_confirms($type, $grouped, 'k = ours.k', 9, 'parallel');
	for my $frame (sort keys %frames) {
		stock_confirms($type,
			"SELECT id, @{[calls($type, 'OVER w')]} FROM t WHERE id <= 60 WINDOW w AS (ORDER BY id ROWS $frame)",
			"id $frames{$frame}", 60, "ROWS $frame");
	}
	return;
}

# Group 4 has only NULLs, and so has a frame.
sub fill {
	my ($type, $value) = @_;

	return sql(qq{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, k int, v $type) WITH (fillfactor = 10);
		SELECT setseed(1.0 / @{[SEED]});
		INSERT INTO t SELECT id, id % 9, CASE WHEN id % 9 <> 4 AND id NOT BETWEEN 20 AND 28 THEN $value END
			FROM (SELECT id, (random() * 36)::int AS n FROM generate_series(1, 400) id) numbers;
		ANALYZE t});
}

for my $type (sort keys %types) {
	fill($type, $types{$type});
	check_aggregates($type);
}

fill('text', 'NULL');
for my $storage (qw(PLAIN MAIN EXTERNAL EXTENDED)) {
	sql("ALTER TABLE t ALTER v SET STORAGE $storage; "
		  . "UPDATE t SET v = repeat(word(id), 1000) WHERE v IS NULL AND (random() < 0.3 OR '$storage' = 'EXTENDED')");
}
is(sql(q{SELECT count(DISTINCT pg_column_compression(v) IS NULL), gpu_count_distinct(v) FROM t}), '2|12', 'toasted values');
check_aggregates('text');

sub over_values {
	my ($calls, $type, $values) = @_;

	return sql("SELECT $calls FROM unnest('{$values}'::${type}[]) v");
}

is(over_values('gpu_distinct(v COLLATE "C"), gpu_distinct(v COLLATE "en-x-icu")', 'text', 'b, A, a, Z'),
	'{A,Z,a,b}|{a,A,b,Z}', 'each call has its own collation');
is(over_values('gpu_count_distinct(v COLLATE caseless), gpu_count_distinct(v)', 'text', 'Oslo, OSLO, oslo, Rome'),
	'2|4', 'and its own equality');
is(sql('SELECT gpu_mode(ROW(n / 2, word(n / 2))), gpu_count_distinct(ROW(n / 2)) FROM generate_series(1, 5) n'),
	'(1,OSLO)|3', 'anonymous records');
is(sql('SELECT gpu_mode(v), gpu_mode_count(v), gpu_modes(v), gpu_count_distinct(v), gpu_distinct(v) FROM t WHERE false'),
	'|0||0|', 'no rows');

# xid has only a hash operator class.
is(over_values('gpu_mode(v), gpu_mode_count(v), gpu_modes(v), gpu_distinct(v)', 'xid', '100, 10, 9, 10, 9, 4000000000'),
	'9|2|{9,10}|{9,10,100,4000000000}', 'xid ascends as a number');
fill('xid', '(n * n)::text::xid');
for my $case ([ $parallel, '', 'GROUP BY k ORDER BY k' ], [ $serial, 'OVER (ORDER BY id ROWS 6 PRECEDING)', '' ]) {
	my ($settings, $window, $rest) = @$case;
	my $query = "SELECT @{[calls('xid', $window)]} FROM t $rest";

	is(sql("$settings; $query"), sql($query =~ s/gpu_(\w+)[(]v/reference.gpu_$1(v::text::int/gr), "xid: $window$rest");
}

my %results = (
	(map { ("NULL::$_" => $_) } qw(name cidr real regclass size fit pair macaddr), 'character varying', '"char"'),
	'NULL::code' => 'character varying', 'NULL::char(3)' => 'character', 'NULL' => 'text', q{'a'} => 'text', '1.5' => 'numeric');
is(sql("SELECT pg_typeof(gpu_mode($_)), pg_typeof(gpu_distinct($_))"), "$results{$_}|$results{$_}\[]", "the types for $_")
  for sort keys %results;

fails_with("SELECT gpu_$_(ARRAY[1])", '42883', "gpu_$_ takes no arrays") for qw(modes distinct);
fails_with($_, '42883 [|] could not identify an equality operator for type', $_)
  for q{SELECT gpu_mode('1'::json)}, 'SELECT gpu_count_distinct(NULL::point) WHERE false',
  'SELECT gpu_mode_count(ARRAY[point(1, 1)]) OVER ()';
fails_with('SELECT gpu_mode(a || b) FROM (SELECT word(1) COLLATE libc, word(2) COLLATE caseless) pair(a, b)',
	'42P22', 'no collation');

# PostgreSQL hands citext to the overload for text.
fill('citext', 'word(n)');
is(sql('SELECT gpu_count_distinct(v::text) FROM t'), 12, 'a cast that is written counts');
my @ambiguous = (
	'SELECT gpu_count_distinct(v), gpu_count_distinct(v::text) FROM t',
	'SELECT DISTINCT gpu_count_distinct(v) OVER (), gpu_count_distinct(v::text) OVER () FROM t',
	'SELECT gpu_count_distinct(v COLLATE libc), gpu_count_distinct(v::text COLLATE libc) FROM t');
fails_with($_, '42725', 'citext cannot be told from text') for @ambiguous;
sql(q{CALL gpucount_declare_aggregates('citext')});
is(sql($_), '9|12', 'with aggregates of its own it can') for @ambiguous;
is(sql('SELECT pg_typeof(gpu_mode(v)) FROM t'), 'citext', 'and they return citext');
check_aggregates('citext');
fails_with("CALL gpucount_declare_aggregates($_)", '22023', "no aggregates for $_") for 'NULL', q{'internal'}, 1;
fails_with(q{CALL gpucount_declare_aggregates('int')}, '42723', 'nor a second set');

sql('SET gpucount.enable = on');
fill('bool', $types{bool});
agrees("SELECT k, @{[calls('bool', '')]} FROM t GROUP BY k ORDER BY k", 'heap reader', 'booleans on the node');

done_testing();
