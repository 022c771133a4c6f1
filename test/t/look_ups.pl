#!/usr/bin/perl
# The tables that a backend keeps between queries, LIKE in the service, and numerics that need no dictionary.
use strict;
use warnings;

use FromCache qw(agrees_from_cache);
use GpuCountTest qw(:all);
use Test::More;

srand SEED;
start_cluster();
sql(q{
	CREATE TABLE t AS SELECT n % 9 AS k, 'Item ' || n % 50 AS s, (n % 3 / 3.0)::float8 AS x, (n % 4)::text::bytea AS b,
		timestamptz '2025-03-01 00:00Z' + n * interval '1 hour' AS at FROM generate_series(1, 2000) n;
	CREATE FUNCTION shout(text) RETURNS text LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN upper($1); END';
	VACUUM ANALYZE t});

sub kept_tables {
	return sql(q{SELECT count(*) FROM pg_backend_memory_contexts WHERE name = 'gpucount look-up table'});
}

sub by {
	my ($key) = @_;

	return "SELECT $key, count(*) FROM t GROUP BY 1 ORDER BY 1";
}

agrees_from_cache(by('shout(s)'), 'a user\'s function');
is(kept_tables(), 0, 'is not kept');
agrees_from_cache(by('lower(s)'), 'a built-in one');
is(kept_tables(), 1, 'is');
agrees_from_cache(by('k # 5'), 'of an integer');
for my $change (q{INSERT INTO t (k, s) VALUES (NULL, NULL)}, q{INSERT INTO t (k, s) VALUES (9, 'New'), (-3, 'Newer')},
	q{TRUNCATE t; INSERT INTO t (k, s, x, b, at) SELECT n % 4, 'Other ' || n % 52, n % 3 / 3.0, 'a', now() + n * interval '1 hour' FROM generate_series(1, 900) n})
{
	sql($change);
	agrees(by($_), 'heap reader', "$_ after $change") for 'lower(s)', 'k # 5';
}
for my $setting (q{TimeZone = 'Asia/Tokyo'}, q{TimeZone = 'America/Lima'}, 'extra_float_digits = -5', 'bytea_output = escape') {
	sql("SET $setting");
	agrees(by($_), 'heap reader', "$_ with $setting") for 'extract(hour FROM at)', 'x::text', 'b::text';
}

sql('BEGIN; DECLARE open_one CURSOR FOR ' . by('lower(s)') . '; MOVE open_one');
sql('SELECT count(*) FROM (' . by("s || $_") . ') groups') for 1 .. 40;
agrees(by('lower(s)'), 'heap reader', 'beside a cursor that has the table');
is(sql('FETCH open_one; COMMIT'), 'other 1|18', 'which goes on');
is(kept_tables(), 32, 'only so many are kept');

sql(q{
	CREATE TABLE words AS SELECT translate(n::bit(7)::text, '01', 'aé') || (ARRAY['', '%', '\', '_', repeat('a', 300) || 'b'])[1 + n % 5] AS w,
		(n % 3)::text::char(3) AS padded FROM generate_series(1, 640) n UNION ALL VALUES ('', NULL::char(3)), (NULL, '1');
	CREATE TABLE many AS SELECT md5(n::text) AS w FROM generate_series(1, 40000) n});
for (1 .. 12) {
	my @patterns = map { join '', map { one_of('%', '%', '%', 'a', 'aa', 'é', 'b', '\%', '\\\\', '\_', '_') } 0 .. rand 5 } 1 .. 10;

	agrees('SELECT ' . join(', ', map { "count(*) FILTER (WHERE w @{[one_of('', 'NOT')]} LIKE '$_')" } @patterns) . ' FROM words', 'heap reader', "@patterns");
}
sql(q{CREATE TABLE placed AS SELECT repeat('a', before) || word || repeat('b', after) AS w
	FROM generate_series(0, 40) before, generate_series(0, 20) after, unnest('{acb,adb,acbacb}'::text[]) word});
agrees('SELECT length(w), ' . join(', ', map { "count(*) FILTER (WHERE w LIKE '$_')" } qw(%acb% %c% %acb%acb% %aaaaaaaaaaaaaaaaaac% %acb%bb))
	  . ' FROM placed GROUP BY 1 ORDER BY 1', 'heap reader', 'a piece at each place of a longer value');
agrees(q{SELECT count(*) FILTER (WHERE padded LIKE '%1'), count(*) FILTER (WHERE padded LIKE '1% ') FROM words}, 'heap reader', 'blanks count');
agrees(q{SELECT min(w), count(*) FROM many WHERE w LIKE '%ab%c'}, 'heap reader', 'enough values for several threads');
fails_with(q{SELECT count(*) FROM words WHERE w LIKE '%\'}, 22025, 'a pattern that ends in an escape');

sql(q{
	CREATE DOMAIN amount AS numeric(18, 3);
	CREATE TABLE money AS SELECT n % 3 AS k, nullif(hashint8extended(n, 0) / 10 * 0.001, 0)::amount AS a, (n % 200 - 100)::numeric(5, 0) AS whole,
		(n % 7 * 0.00001)::numeric(2, 6) AS tiny, (n % 9 * 100)::numeric(3, -2) AS hundreds FROM generate_series(1, 30000) n;
	ALTER TABLE money ADD COLUMN later numeric(4, 1) DEFAULT 2.5;
	INSERT INTO money VALUES (1, 999999999999999.999, NULL), (2, -999999999999999.999, 0)});
my @over_money = map {
	"SELECT k, sum($_), avg($_), min($_), max($_), count(DISTINCT $_), mode() WITHIN GROUP (ORDER BY $_), count(*) FILTER (WHERE $_ > 0.00002), "
	  . "count(*) FILTER (WHERE $_ IN (2.5, -7, 'NaN')), count(*) FILTER (WHERE $_ <= 'Infinity'), count($_ * 2) FROM money GROUP BY 1 ORDER BY 1"
} qw(a whole tiny hundreds later);
sql(q{SET work_mem = '64kB'});
agrees_from_cache('SELECT sum(a), count(*) FROM money WHERE a > -1.5', 'amounts that all differ take no table');
sql(q{SET work_mem = '64MB'});
agrees_from_cache($_, $_) for @over_money;
my $top = 'SELECT whole % 50, sum(a) FILTER (WHERE whole <> 0 AND whole <> 50 AND whole <> -50 AND whole <> -100) FROM money GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 5';
sub groups_returned { return sql("SELECT jsonb_path_query_first(plan_of(\$q\$$top\$q\$, 'ANALYZE'), '\$.** ? (@.\"Custom Plan Provider\" == \"GpuCount\").\"Actual Rows\"')::int") }
agrees_from_cache($top, 'the groups with the greatest sums');
is(groups_returned(), 5, 'are all that leave the engine');
sql(q{INSERT INTO money VALUES (1, 'NaN', 'NaN', 'NaN', 'NaN', 'NaN')});
agrees($_, 'heap reader', "with NaN: $_") for @over_money, 'SELECT whole, whole::text, count(*) FROM money GROUP BY 1 ORDER BY 1 DESC';
agrees($top, 'heap reader', 'the greatest sums, with NaN');
is(groups_returned(), 101, 'are found by PostgreSQL');
sql('ALTER TABLE money ALTER whole TYPE numeric');
agrees($over_money[1], 'heap reader', 'a column that has lost its precision');

done_testing();
