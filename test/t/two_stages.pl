#!/usr/bin/perl
# The queries that are rewritten for Citus's workers to count. test/neighbor/neighbor.c gives a scan the name of Citus's.
use strict;
use warnings;

use GpuCountTest qw(:all);
use List::Util qw(shuffle);
use Test::More;

srand SEED;
start_cluster(q{shared_preload_libraries = 'neighbor, gpucount'}, 'neighbor.relation = spread', 'neighbor.scan = gather');
require_icu();
sql(q{
	CREATE EXTENSION citext;
	CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
	CREATE DOMAIN amount AS bigint;
	CREATE TABLE whole (id int PRIMARY KEY, k smallint, v amount, s varchar(9) COLLATE "en-x-icu", ci citext, m mood, price numeric(8, 2),
		f float4, span interval, at timestamptz, tags int[], flag boolean);
	INSERT INTO whole SELECT i, nullif(i % 5, 4), nullif(i * i % 7 - 4, 0), ('{b, A, a, Z, NULL, B}'::text[])[i / 3 % 6 + 1],
		('{Oslo, OSLO, Rome, Rome, oslo}'::text[])[i / 7 % 5 + 1], (enum_range(NULL::mood))[i / 5 % 4], (i % 13 - 9) * 1.25, i % 9 / 4.0,
		i % 11 * interval '5 min', timestamptz '2024-10-25 20:10Z' + i * interval '3 min', ARRAY[i % 3, 1], nullif(i % 4, 0) > 1
	FROM generate_series(1, 1800) i;
	CREATE TABLE spread (LIKE whole INCLUDING ALL);
	INSERT INTO spread TABLE whole;
	CREATE TABLE names AS SELECT k::smallint, 'name ' || k % 2 AS name FROM generate_series(0, 2) k});

sub is_in_stages {
	my ($query) = @_;
	return sql("SELECT plan_of(\$q\$$query\$q\$, 'VERBOSE')::text ~ 'gpucount_merge_'") eq 't';
}

sub same_rows {
	my ($query, $in_stages) = @_;
	my $ordered = $query =~ /ORDER BY [^()]*\z/ ? 'true' : 'false';
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	like(sql("SELECT compare(\$q\$$query\$q\$, \$q\$@{[$query =~ s/spread/whole/gr]}\$q\$, $ordered)"), qr/\Aagrees/, $query);
	return is(is_in_stages($query), !!$in_stages, $in_stages ? 'in two stages' : 'as written');
}

# Unlike Citus, the stand-in plans no subquery by itself, so the query must be the outermost.
sql(q{
	CREATE OR REPLACE FUNCTION rows_of(query text, ordered boolean, OUT rows text[]) LANGUAGE plpgsql AS $$
	DECLARE
		answer record;
	BEGIN
		rows := '{}';
		FOR answer IN EXECUTE query LOOP
			rows := rows || answer::text;
		END LOOP;
		IF NOT ordered THEN
			rows := ARRAY(SELECT unnest(rows) ORDER BY 1);
		END IF;
	END $$});

same_rows("SELECT @{[sql(qq{SELECT five_aggregates('$_')})]} FROM spread", 1) for qw(k v s m price at flag 7);
same_rows($_, 1) for
  'SELECT k, mode() WITHIN GROUP (ORDER BY tags), mode() WITHIN GROUP (ORDER BY s), gpu_distinct(s COLLATE "C") FROM spread GROUP BY k',
  'SELECT gpu_count_distinct(ci), gpu_mode_count(ci), lower(gpu_mode(ci)), cardinality(gpu_distinct(ci)) FROM spread',
  'SELECT gpu_mode(k), count(*), count(m), sum(k), sum(v), sum(price), sum(f), sum(span), min(s), max(m), bool_or(flag) FROM spread',
  'SELECT s, gpu_mode(k), avg(k), avg(v), avg(price), avg(f), avg(span), count(DISTINCT m), sum(DISTINCT v) FROM spread GROUP BY s',
  'SELECT gpu_mode(k), gpu_mode_count(k), gpu_distinct(s), count(*), avg(v), min(k), count(DISTINCT v) FROM spread WHERE k > 9',
  'SELECT gpu_modes(12 / k) FILTER (WHERE k <> 0), gpu_distinct(v) FILTER (WHERE id < 3), avg(v) FILTER (WHERE k > 9) FROM spread',
  'SELECT k % 2 + 1, gpu_mode(v) FROM spread GROUP BY k % 2, flag HAVING gpu_mode_count(s) > 9 ORDER BY count(*), 1, flag LIMIT 4',
  'SELECT DISTINCT gpu_mode(v), rank() OVER (ORDER BY gpu_mode(v)) FROM spread GROUP BY k',
  'SELECT k, gpu_mode(k), grouping(k) FROM spread WHERE v > (SELECT min(k) - 3 FROM names) GROUP BY k';
same_rows($_, 0) for
  'SELECT k, count(DISTINCT v), avg(v) FROM spread GROUP BY k',
  'SELECT gpu_mode(k), percentile_disc(0.5) WITHIN GROUP (ORDER BY v) FROM spread',
  'SELECT gpu_mode(k), mode() WITHIN GROUP (ORDER BY v DESC) FROM spread',
  'SELECT gpu_mode(k + (random() < 0)::int) FROM spread',
  'SELECT k, gpu_mode(v) + (SELECT count(*) FROM names WHERE names.k < 2) FROM spread GROUP BY k',
  'SELECT id, s, gpu_mode(v) FROM spread GROUP BY id',
  'SELECT k, gpu_mode(v) FROM spread GROUP BY ROLLUP (k)',
  'SELECT gpu_mode(v) FROM whole';

my @keys = ('k', 's', 'm', 'flag', 'k % 2', q{date_trunc('day', at)}, 'lower(ci::text)');
my @values = ('k', 'v', 'price', 'k * price', 'abs(v) + k');
my @conditions = ('k IN (1, 3)', 'flag', q{m > 'sad'}, q{s <> 'a' OR k IS NULL}, 'id < 9');
my @counted = ((map { "gpu_$_(#)" } qw(mode mode_count modes count_distinct distinct)), 'mode() WITHIN GROUP (ORDER BY #)');
my @others = ('count(*)', 'count(#)', 'count(DISTINCT #)', 'min(#)', 'max(#)', 'sum(#)', 'avg(#)', 'avg(DISTINCT #)');
for (1 .. (FULL ? 1000 : 30)) {
	my $keys = join ', ', (shuffle @keys)[ 0 .. int(rand 3) - 1 ];
	my @calls = map { s/#/one_of(@values)/er . (rand(3) < 1 ? " FILTER (WHERE @{[one_of(@conditions)]})" : '') }
	  one_of(@counted), map { one_of(@counted, @others) } 1 .. rand 4;

	same_rows(join(' ', 'SELECT', join(', ', $keys || (), @calls), 'FROM spread', rand(2) < 1 ? 'WHERE ' . one_of(@conditions) : (),
		$keys ? "GROUP BY $keys" : (), rand(4) < 1 ? 'HAVING count(*) > 60' : ()), 1);
}

my $counts = 'SELECT k, count(*) FROM spread GROUP BY k ORDER BY k';
like(sql("EXPLAIN $counts"), qr/GpuCount/, 'the node merges what the workers send');
unlike(sql("SET neighbor.plans_as_subquery = on; EXPLAIN $counts; RESET neighbor.plans_as_subquery"), qr/GpuCount/, 'but not in a subquery');

my $mode = 'SELECT gpu_mode(k) FROM spread';
sql('CREATE ROLE reader; GRANT SELECT (k) ON spread, whole TO reader');
sql("ALTER TABLE $_ ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON $_ USING (v < -2 AND k > 1)") for qw(spread whole);
sql('SET ROLE reader');
same_rows($mode, 1);
fails_with('SELECT gpu_mode(k), sum(v) FROM spread', '42501', 'no privilege on a column');
sql('RESET ROLE; REVOKE EXECUTE ON FUNCTION gpu_mode(smallint) FROM PUBLIC; SET ROLE reader');
fails_with($mode, '42501', 'no privilege on the aggregate');
sql('RESET ROLE');

is(sql(q{SELECT gpucount_merge_modes(v, n) FROM (VALUES (1, 2), (2, 3), (1, 1), (NULL, 9), (3, NULL), (4, 0)) counts (v, n)}),
	'{1,2}', 'a merging aggregate by itself');
fails_with('SELECT gpucount_merge_mode(1, -1)', '22023', 'a negative count');
fails_with('SELECT gpucount_merge_mode(1, 9223372036854775807) FROM names', '22003', 'counts that overflow');
fails_with('SELECT gpucount_merge_mode(1, 1) OVER ()', '0A000', 'in a window');

sql(q{DROP EXTENSION gpucount CASCADE; CREATE EXTENSION gpucount VERSION '1.0'});
ok(!is_in_stages($mode), 'version 1.0 has nothing to merge with');
is(sql($mode), sql('SELECT mode() WITHIN GROUP (ORDER BY k) FROM whole'), 'and still answers');

done_testing();
