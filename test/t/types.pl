#!/usr/bin/perl
# Every kind of type on the node, from the cache, against stock PostgreSQL: its equality, its order, its spellings.
use strict;
use warnings;

use Cwd qw(abs_path);
use FromCache qw(agrees_from_cache);
use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

# A libc locale whose order is not that of bytes. A server finds it through LOCPATH.
local $ENV{LC_ALL} = 'C.UTF-8';
local $ENV{LOCPATH} = abs_path(PostgreSQL::Test::Utils::tempdir());
my $has_locale = run_log([ qw(localedef -i en_US -f UTF-8), "$ENV{LOCPATH}/en_US.UTF-8" ]);
diag 'localedef cannot make en_US, so the libc collation is C.UTF-8' if !$has_locale;

start_cluster();
require_icu();
sql("CREATE COLLATION libc (provider = libc, locale = '@{[$has_locale ? 'en_US' : 'C']}.UTF-8')");
sql(<<'SQL');
CREATE EXTENSION citext;
CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false);
CREATE TYPE size AS ENUM ('medium', 'large');
ALTER TYPE size ADD VALUE 'small' BEFORE 'medium';
CREATE TYPE pair AS (amount numeric, name text COLLATE caseless);
CREATE TYPE stamped AS (writer xid, amount numeric);
CREATE TYPE words AS RANGE (subtype = text, collation = caseless);
CREATE DOMAIN code AS varchar(20) COLLATE "en-x-icu";
CREATE DOMAIN address AS citext;
CREATE DOMAIN numbers AS int[];
CREATE DOMAIN share AS float8;
CREATE DOMAIN cents AS numeric;
CREATE FUNCTION word(n int) RETURNS text LANGUAGE sql IMMUTABLE
	RETURN (ARRAY['Oslo', 'OSLO', 'oslo', 'Rome', 'b', 'A', 'a', 'Z', '', 'é', 'E', 'zebra'])[n % 12 + 1];
CREATE FUNCTION spelled(n int) RETURNS numeric LANGUAGE sql IMMUTABLE RETURN round(n / 3 - 4, n % 3);

-- The number of a value's class among those of table t, as stock PostgreSQL groups them; NULL unless the value is
-- spelled as one of the rows of that k which `selected` keeps. Class 0 is NULL.
CREATE FUNCTION class_of(spelling text, k int) RETURNS int LANGUAGE plpgsql STABLE SET gpucount.enable = off AS $$
BEGIN
	RETURN CASE WHEN spelling IS NULL THEN 0 ELSE (
		SELECT class FROM classes c WHERE c.spelling = class_of.spelling COLLATE "C" AND c.k = class_of.k LIMIT 1) END;
END $$;
SQL

# Each turns n, from 0 to 36, into a value.
my %ordered = (
	(map { $_ => 'word(n)' } qw(text varchar name code citext address), '"char"'),
	(map { ("text COLLATE $_" => 'word(n)') } qw("C" libc "en-x-icu" caseless)),
	(map { $_ => "('{0, -0, NaN, -NaN, -1, Infinity, -Infinity, 0.5, 1e-40}'::${_}[])[n % 9 + 1]" } qw(float4 float8 share)),
	(map { $_ => q{'10.0.0.' || n} } qw(inet cidr)),
	(map { $_ => q{'08:00:2b:01:02:' || n + 10} } qw(macaddr macaddr8)),
	(map { $_ => q{time '12:00' + n * interval '1 hour'} } qw(time timetz)),
	(map { $_ => 'n - 9' } qw(oid money)),
	(map { $_ => q{word(n) || repeat(' ', n / 12)} } 'bpchar', 'char(9)', 'bpchar COLLATE caseless'),
	(map { $_ => 'spelled(n)' } qw(numeric cents)),
	size => '(enum_range(NULL::size))[n % 3 + 1]',
	bytea => q{convert_to(word(n), 'UTF8')},
	uuid => 'md5(n::text)',
	tid => q{format('(%s,%s)', n / 5, n % 5)},
	pg_lsn => q{format('%s/1', n)},
	interval => q{CASE WHEN n % 2 = 0 THEN n / 2 * interval '1 day' ELSE n / 2 * interval '24 hours' END},
	jsonb => q{jsonb_build_object('a', spelled(n))},
	varbit => 'n::bit(6)',
	tsvector => q{to_tsvector('simple', word(n))},
	numrange => 'numrange(spelled(n), 20)',
	nummultirange => 'nummultirange(numrange(spelled(n), 20))',
	words => 'words(word(n), NULL)',
	pair => 'ROW(nullif(spelled(n), 0), word(n))',
	'numeric[]' => 'ARRAY[spelled(n), NULL]',
	'size[]' => 'ARRAY[(enum_range(NULL::size))[n % 3 + 1]]',
	'text[] COLLATE caseless' => 'ARRAY[word(n)]',
	numbers => 'ARRAY[[n % 2], [n % 5]]');
my %only_hashed = (
	(map { $_ => '(n * n)::text' } qw(xid cid)),
	'xid[]' => 'ARRAY[(n / 2)::text::xid]',
	# The hash is the sum of the fields, so unequal values share it.
	aclitem => q{makeaclitem(n % 2 * 10, (1 - n % 2) * 10, (ARRAY['SELECT', 'INSERT', 'UPDATE'])[n % 3 + 1], false)},
	stamped => 'ROW((n / 9)::text::xid, spelled(n))');

# Group 4 has only NULLs. Other groups, rows that `selected` rejects and deleted rows have other spellings.
sub fill {
	my ($type, $value) = @_;

	return sql(qq{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, k int, selected boolean, v $type);
		SELECT setseed(1.0 / @{[SEED]});
		@{[add_rows($type, $value, 20)]};
		SELECT gpucount_load('t', 'k', 'selected', 'v');
		DELETE FROM t WHERE id % 5 = 0});
}

sub add_rows {
	my ($type, $value, $greatest) = @_;

	return "INSERT INTO t SELECT id, id % 9, id % 4 > 0, CASE WHEN id % 9 <> 4 AND id % 23 > 0 THEN ($value)::@{[bare($type)]} END "
	  . "FROM (SELECT id, (random() * $greatest)::int AS n FROM generate_series(1, 150) id) numbers";
}

sub bare { my ($type) = @_; return $type =~ s/ COLLATE.*//r }

sub classify {
	return sql(q{
		SET gpucount.enable = off;
		DROP TABLE IF EXISTS classes;
		CREATE TABLE classes AS SELECT class, k, spelling FROM (
			SELECT row_number() OVER ()::int AS class, array_agg(k) AS ks, array_agg(format('%s', v) COLLATE "C") AS spellings
			FROM t WHERE selected AND num_nonnulls(v) = 1 GROUP BY v) groups, unnest(ks, spellings) u(k, spelling);
		RESET gpucount.enable});
}

# A value with a foreign spelling gets a number that no other run gives.
sub class_of {
	my ($value) = @_;

	return "coalesce(class_of(CASE WHEN num_nonnulls($value) = 1 THEN format('%s', $value) END, k), -1 - (random() * 1e9)::int)";
}

# For name and "char", min() takes a cast of the column.
sub has_extremes {
	my ($type) = @_;

	return $type !~ /name|"char"/ && sql(q{SELECT error_of('SELECT min(v) FROM t WHERE false')}) eq 'NO ERROR';
}

sub check_equality {
	my ($type) = @_;
	my ($first, $second) = map { "(SELECT v FROM t WHERE id = $_ LIMIT 1)" } 1, 2;
	my @tests = ("v = $first", "NOT v = $first", "$second = v", "v IN ($first, $second)", "NOT v IN ($first, $second)");
	my $counts = join ', ', map { "count(*) FILTER (WHERE $_)" } @tests;

	agrees_from_cache("SELECT k, @{[class_of('v')]}, n FROM (SELECT k, v, count(*) AS n FROM t WHERE selected GROUP BY k, v OFFSET 0) g ORDER BY 1, 2",
		"$type: a key");
	agrees_from_cache("SELECT k, @{[class_of('v')]} FROM (SELECT DISTINCT v, k FROM t WHERE selected) d ORDER BY 1, 2", "$type: DISTINCT");
	agrees_from_cache("SELECT count(*) FROM (SELECT DISTINCT $_ FROM t) d", "$type: how many of $_") for 'v', 'v, k', 'k, v';
	return agrees_from_cache("SELECT k, count(v), $counts FROM t GROUP BY k ORDER BY k", "$type: = and <>");
}

sub check_order {
	my ($type) = @_;
	my @calls = ((has_extremes($type) ? qw(min(v) max(v)) : ()), map { "mode() WITHIN GROUP (ORDER BY v $_)" } qw(ASC DESC));
	my $cast = $type eq 'cidr' ? '::cidr' : '';    # its extremes are of type inet
	my $classes = join ', ', map { class_of("$_ FILTER (WHERE selected)$cast") } @calls;
	my $operand = '(SELECT v FROM t WHERE id = 3 LIMIT 1)';
	my $tests = join ', ', map { "count(*) FILTER (WHERE v $_ $operand)" } qw(< <= > >=);

	agrees_from_cache("SELECT k, count(DISTINCT v), $classes FROM t GROUP BY k ORDER BY k", "$type: extremes and modes");
	agrees_from_cache("SELECT k, @{[class_of('v')]}, count(*) FROM t WHERE selected GROUP BY k, v ORDER BY count(*) DESC, v $_, k LIMIT 20",
		"$type: ties of a top n, $_") for qw(ASC DESC);
	return agrees_from_cache("SELECT $tests FROM t", "$type: inequalities");
}

# The second round has values that rank between those of the first.
for my $type (sort(keys %ordered), sort keys %only_hashed) {
	my $value = $ordered{$type} // $only_hashed{$type};

	fill($type, $value);
	for my $round (1, 2) {
		sql(add_rows($type, $value, 36)) if $round == 2;
		classify();
		check_equality($type);
		check_order($type) if $ordered{$type};
	}
}

done_testing();
