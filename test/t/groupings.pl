#!/usr/bin/perl
# Percentiles, grouping sets and aggregates with DISTINCT: from the cache, from a child plan, and in parts in the backend.
use strict;
use warnings;

use FromCache qw(agrees_from_cache gives_from_cache);
use GpuCountTest qw(:all);
use Test::More;

start_cluster();
sql(q{
	CREATE TABLE t AS SELECT
		nullif(n % 4, 0) AS k, nullif(n % 3, 2)::smallint AS j, n % 2500 AS many, (ARRAY['b', 'A', 'a', 'Z', NULL])[1 + n % 5] AS s,
		CASE WHEN n % 4 <> 1 THEN nullif(abs(hashint4(n)) % 300, 7) END AS v, hashint8extended(n, 0) AS big,
		hashint4(n) / 977::float8 AS x, (n % 1000 / 8.0)::real AS r, (n % 701 / 4.0)::numeric(8, 2) AS price,
		n % 53 * 0.001 AS free, n % 97 * interval '1 day 7 minutes' AS took, (n % 89)::money AS cash,
		timestamptz '2025-01-01 00:00Z' + n * interval '11 minutes' AS at
	FROM generate_series(1, 20000) n;
	CREATE TABLE nothing AS SELECT * FROM t LIMIT 0;
	CREATE VIEW narrowed AS SELECT k, s, v FROM t WHERE v > 10;
	CREATE TABLE beside_total AS SELECT unnest('{1, NULL, NULL}'::int[]) AS k;
	CREATE TABLE odd AS SELECT unnest('{-Infinity, -1, 0, 1e308, 1.5e308, Infinity, NaN}'::float8[]) AS x;
	VACUUM ANALYZE});

sub percentile {
	my ($kind, $fraction, $order) = @_;

	return "percentile_$kind($fraction) WITHIN GROUP (ORDER BY $order)";
}

# Each is asked in both directions.
sub percentiles {
	my ($kind, $fraction, @values) = @_;

	return join ', ', map { (percentile($kind, $fraction, $_), percentile($kind, $fraction, "$_ DESC")) } @values;
}

my $fractions = q{'{0.9, 0, NULL, 1, 0.5, 0.5, 0.0001, 0.3333, 0.99999}'::float8[]};
my $median = percentile('cont', 0.5, 'v');
my @queries = (
	'SELECT ' . percentiles('disc', $fractions, qw(v big x price s took at)) . ' FROM t',
	'SELECT k, ' . percentiles('cont', $fractions, qw(v big x r price took)) . ' FROM t GROUP BY k ORDER BY k',
	'SELECT many, ' . percentiles('cont', 0.37, 'x') . ', ' . percentiles('disc', 0.5, 'v') . ' FROM t GROUP BY 1 ORDER BY 1 DESC',
	'SELECT price, ' . percentile('disc', 0.25, 'big') . ' FROM t WHERE price < 3 GROUP BY 1 ORDER BY 1',
	'SELECT s, count(*), ' . percentile('disc', 0.99, 'x') . " FILTER (WHERE j = 1), $median, max(v) FROM t GROUP BY s ORDER BY 3 LIMIT 3",
	"SELECT many FROM t GROUP BY 1 HAVING $median > 250 AND count(v) > 7 ORDER BY 1",
	'SELECT ' . join(', ', map { percentile('cont', $_, 'x') } 'NULL::float8', 'NULL::float8[]', q{'{}'::float8[]},
		q{'[0:1][3:4]={{0.1, 0.2}, {NULL, 0.4}}'::float8[]}) . ' FROM t',
	'SELECT k, ' . percentile('disc', '(SELECT array_agg(n / 10.0::float8) FROM generate_series(0, 10) n)', 'x') . ", "
	  . percentile('disc', 0.77, 'x') . ' FROM t GROUP BY k ORDER BY k',
	"SELECT $median, sum(DISTINCT price), sum(DISTINCT v), count(DISTINCT (k, j)) FROM t WHERE v < 0",

	'SELECT k, j, count(*), sum(v), avg(big), min(s), grouping(k, j), grouping(j) FROM t GROUP BY ROLLUP (k, j) ORDER BY 7, 1, 2',
	'SELECT k, j, s, count(DISTINCT v), grouping(s, k, j) FROM t GROUP BY CUBE (k, j, s) ORDER BY 5, 1, 2, 3',
	'SELECT price, at::date, count(*) FROM t GROUP BY GROUPING SETS (price, (), at::date, (), price) ORDER BY 1, 2, 3',
	'SELECT k, j, count(*) FROM t GROUP BY DISTINCT ROLLUP (k, j), ROLLUP (k) ORDER BY 1, 2, 3',
	'SELECT k, s FROM t GROUP BY k, ROLLUP (s) ORDER BY 1, 2',
	'SELECT k FROM t GROUP BY ROLLUP (k) ORDER BY 1',
	'SELECT count(v) FROM t GROUP BY GROUPING SETS ((), ())',
	'SELECT s, many, count(*), sum(v) FROM t GROUP BY ROLLUP (s, many) ORDER BY 4 DESC NULLS LAST, 1, 2, 3 LIMIT 20 OFFSET 2',
	'SELECT k, j, count(*) FROM t GROUP BY CUBE (k, j) ORDER BY grouping(k, j) DESC, j DESC, k LIMIT 6',
	'SELECT k, j, count(*) FROM t GROUP BY CUBE (k, j) HAVING count(*) < 6000 AND k IS NULL ORDER BY 1, 2, 3',
	'SELECT coalesce(k, -1), count(*) + grouping(k) FROM t GROUP BY ROLLUP (k) HAVING grouping(k) = 1 OR k > 1 ORDER BY 1',
	'SELECT k, count(*), sum(v), grouping(k) FROM t WHERE v < 0 GROUP BY GROUPING SETS (k, (), ())',
	"SELECT k, s, $median, gpu_modes(j), avg(DISTINCT price), sum(DISTINCT v) FROM t GROUP BY ROLLUP (k, s) ORDER BY grouping(k, s), 1, 2",

	'SELECT k, sum(DISTINCT v), avg(DISTINCT v), sum(DISTINCT big), avg(DISTINCT j), sum(v), count(DISTINCT v) FROM t GROUP BY k ORDER BY k',
	'SELECT many, sum(DISTINCT j) FILTER (WHERE v > 100) FROM t GROUP BY 1 HAVING avg(DISTINCT v) > 150.5 ORDER BY avg(DISTINCT v), 1 LIMIT 9',
	'SELECT sum(DISTINCT v) FROM t WHERE v <> 0',
	'SELECT k, ' . join(', ', map { "sum(DISTINCT $_), avg(DISTINCT $_)" } qw(price free x r took))
	  . ', sum(DISTINCT cash), stddev(DISTINCT v), var_pop(DISTINCT x), bit_xor(DISTINCT v) FROM t GROUP BY k ORDER BY k',
	'SELECT count(DISTINCT (k, v)), count(DISTINCT (s, price, x)), count(DISTINCT ROW(v)) FROM t',
	'SELECT s, count(DISTINCT (k, j)) FILTER (WHERE v > 297), count(DISTINCT (j, v)) FROM t GROUP BY s ORDER BY 3 DESC, 1 LIMIT 4',
	'SELECT count(DISTINCT (k, v)) FROM t WHERE v <> 5',
);

sub from_child {
	my ($query) = @_;

	return $query =~ s/FROM t\b/FROM (SELECT * FROM t OFFSET 0) t/r;
}

for my $query (@queries) {
	agrees_from_cache($query, "from the cache: $query");
	agrees(from_child($query), 'child plan', "from a child plan: $query");
}
agrees_from_cache('SELECT k, s, sum(v) FROM narrowed GROUP BY ROLLUP (k, s) ORDER BY 1, 2, 3', 'grouping sets over a view');
agrees("SELECT k, count(*), grouping(k), $median FROM nothing GROUP BY ROLLUP (k)", 'heap reader', 'the total of an empty table');
gives_from_cache('SELECT k, grouping(k), count(*) FROM beside_total GROUP BY ROLLUP (k) ORDER BY 2, 1',
	'1|0|1 |0|2 |1|3', 'a NULL key beside a total');
agrees_from_cache('SELECT ' . percentiles('cont', '(SELECT array_agg(n / 12.0::float8) FROM generate_series(0, 12) n)', 'x') . ' FROM odd',
	'infinities and NaN');
agrees("SELECT n, g.* FROM generate_series(1, 3) n, LATERAL (SELECT k, n + $median FROM t GROUP BY ROLLUP (k)) g ORDER BY 1, 2, 3",
	'heap reader', 'rescans');
agrees('SELECT p, (SELECT ' . percentile('cont', 'p', 'x') . q{ FROM t) FROM unnest('{0.1, 0.7}'::float8[]) p},
	'heap reader', 'a fraction from an outer query');

# What stays with PostgreSQL.
agrees('SELECT k, ' . percentile('cont', 'k / 4.0', 'v') . ' FROM t GROUP BY k ORDER BY k', 'no job', 'a fraction that depends on the group');
agrees('SELECT array_agg(DISTINCT k) FROM t', 'no job', 'an aggregate that keeps NULLs');
agrees('SELECT 1 + 1, count(*) FROM t GROUP BY ROLLUP (1 + 1) ORDER BY 1', sql('SHOW server_version_num') < 180_000 ? 'no job' : 'heap reader',
	'a constant in a grouping set, until PostgreSQL 18 tells it from others');

for my $fraction ('1.5', '-0.1', q{'NaN'::float8}, 'ARRAY[0.5, 2]') {
	fails_with('SELECT ' . percentile('disc', $fraction, 'v') . ' FROM t', 22003, "the fraction $fraction");
}
fails_with('SELECT ' . percentile('cont', 2, 'v') . ' FROM nothing', 22003, 'a wrong fraction without values');
agrees('SELECT ' . percentile('cont', 'ARRAY[2]', 'v') . ' FROM nothing', 'heap reader', 'but not in an array');
agrees('SELECT ' . percentile('cont', '1 / (SELECT 0)', 'v') . ' FROM nothing GROUP BY k', 'heap reader', 'nor one that fails, without groups');
fails_with('SELECT sum(DISTINCT x) FROM odd WHERE x BETWEEN 0 AND 1.6e308', 22003, 'a sum of distinct floats that overflows');

# Whatever travels to the backend past work_mem goes to a file.
sql(q{SET work_mem = '64kB'; SET temp_file_limit = 0});
is(sql('SELECT count(*) FROM (SELECT ' . percentiles('cont', $fractions, 'x') . ' FROM t GROUP BY k) p WHERE p IS NOT NULL'),
	4, 'of 20,000 distinct values, only those near a fraction leave the engine');

restart_cluster('max_worker_processes = 0', 'gpucount.fallback = on');
agrees($_, 'heap reader in the backend', "in the backend: $_") for @queries[ 1, 9, 21, 27 ];
sql(q{SET work_mem = '64kB'; SET hash_mem_multiplier = 1; INSERT INTO t SELECT * FROM t WHERE j = 1});
for my $query (@queries) {
	agrees($query, 'heap reader in the backend', "in parts: $query");
}
strategy_is(qr/merge/, 'in parts');

done_testing();
