#!/usr/bin/perl
# Aggregates over a grouped or DISTINCT subquery, whose groups stay in the engine.
use strict;
use warnings;

use FromCache qw(agrees_from_cache);
use GpuCountTest qw(:all);
use Test::More;

start_cluster();
sql(q{
	CREATE TABLE t AS SELECT
		nullif(n % 4, 0) AS k, nullif(n * n % 6007, 1) AS u, (ARRAY['b', 'A', 'a', 'Z', NULL])[1 + n % 5] AS s,
		nullif(abs(hashint4(n)) % 30, 7) AS v, hashint8extended(n, 0) AS big, md5((n % 900)::text)::uuid AS id,
		(n % 41 - 20) / 4::float8 AS x, n % 53 * 0.5 AS free, timestamptz '2025-01-01 00:00Z' + n * interval '11 minutes' AS at
	FROM generate_series(1, 20000) n;
	CREATE TABLE spelled AS SELECT * FROM (VALUES (1, 2.0), (1, 2.0), (2, 2), (2, 7)) rows(k, n);
	CREATE VIEW visits AS SELECT u, count(*) AS n FROM t GROUP BY u;
	VACUUM ANALYZE});

my $users = '(SELECT u, count(*) AS n, sum(v) AS total, min(s) AS least, max(x) AS x FROM t GROUP BY u) users';
my @queries = (
	"SELECT n, count(*) FROM $users GROUP BY 1 ORDER BY 1 LIMIT 100",
	"SELECT count(*), count(u), sum(n), avg(total), max(n), min(least), max(x), count(DISTINCT total) FROM $users",
	"SELECT least, mode() WITHIN GROUP (ORDER BY n), percentile_cont(0.9) WITHIN GROUP (ORDER BY total) FROM $users GROUP BY 1 ORDER BY 1",
	"SELECT count(*) FILTER (WHERE n > 6), sum(DISTINCT total) FILTER (WHERE u IS NULL OR n = 7), count(DISTINCT (n, least)) FROM $users",
	"SELECT n, least, count(*) FROM $users GROUP BY ROLLUP (n, least) HAVING count(*) > 5 ORDER BY 3 DESC, 1, 2 LIMIT 8",
	"SELECT DISTINCT n FROM $users ORDER BY 1 DESC",
	"SELECT count(*), avg(n) FROM $users WHERE total > 120 AND u < 5000",
	"SELECT count(*), max(n) FROM $users WHERE n > 1000",
	'SELECT count(*) FROM (SELECT FROM t WHERE v > 3 GROUP BY id HAVING avg(v) > 17 AND sum(big) > 0) ids',
	'WITH daily AS (SELECT at::date AS day, s, count(DISTINCT u) AS n FROM t GROUP BY 1, 2) '
	  . 'SELECT s, avg(n), min(day), gpu_distinct(n) FROM daily GROUP BY s ORDER BY s',
	'SELECT s, count(*), max(s), max(free), sum(DISTINCT free) FROM (SELECT DISTINCT s, free, id FROM t) pairs GROUP BY 1 ORDER BY 1 DESC',
	'SELECT x, free, count(*) FROM (SELECT x, free, k FROM t GROUP BY 1, 2, 3 ORDER BY k) triples GROUP BY 1, 2 ORDER BY 3 DESC, 1, 2 LIMIT 9',
	q{SELECT name, count(*), min(label), max(n) FROM (SELECT lower(s) AS name, v::text AS label, sum(u * 2 + k) AS n FROM t WHERE u % 3 = 1 GROUP BY 1, 2) a }
	  . 'GROUP BY 1 ORDER BY 1 DESC',
	'SELECT half, count(*), max(hour) FROM (SELECT DISTINCT free / 2 AS half, extract(hour FROM at) AS hour FROM t) a GROUP BY 1 ORDER BY 1',
	'SELECT users, count(*) FROM (SELECT total, count(*) AS users FROM (SELECT sum(v) AS total FROM t GROUP BY u) a GROUP BY 1) b GROUP BY 1 ORDER BY 1',
);

sub is_one_job {
	my ($query) = @_;

	return sql("SELECT plan_of(\$q\$$query\$q\$) @? '\$.**.\"Grouped Subqueries\"'") eq 't';
}

for my $query (@queries, 'SELECT avg(n) FROM visits',
	'SELECT k, max(n) FROM (SELECT k, n FROM spelled GROUP BY 1, 2) pairs GROUP BY 1 ORDER BY 1',
	'SELECT o, (SELECT max(n) FROM (SELECT count(*) AS n FROM t WHERE k = o GROUP BY u) users) FROM generate_series(0, 3) o')
{
	ok(is_one_job($query), "one job: $query");
	agrees_from_cache($query, $query);
}

my %two_steps = (
	'a LIMIT inside' => 'SELECT sum(n) FROM (SELECT count(*) AS n FROM t GROUP BY u ORDER BY 1 DESC LIMIT 5) top',
	'a HAVING that the engine lacks' => 'SELECT count(*) FROM (SELECT FROM t GROUP BY u HAVING count(*) % 2 = 0) even',
	'an InitPlan inside' => 'SELECT max(n) FROM (SELECT count(*) AS n FROM t WHERE v > (SELECT 3) GROUP BY u) users',
	'an average of averages' => 'SELECT avg(a) FROM (SELECT avg(v) AS a FROM t GROUP BY k) groups',
	'another collation' => 'SELECT min(least COLLATE "POSIX") FROM ' . $users,
	'grouping sets inside' => 'SELECT count(*) FROM (SELECT FROM t GROUP BY ROLLUP (k, s)) sets');
for my $name (sort keys %two_steps) {
	ok(!is_one_job($two_steps{$name}), "$name: two steps");
	like(sql("SELECT compare(\$q\$$two_steps{$name}\$q\$)"), qr/\Aagrees/, $name);
}

# The node never starts the subquery's own plan, and yet checks what that would.
sql('CREATE ROLE reader; GRANT SELECT (u, v) ON t TO reader; REVOKE EXECUTE ON FUNCTION sum(integer) FROM PUBLIC; SET ROLE reader');
fails_with('SELECT max(n) FROM (SELECT count(*) AS n FROM t GROUP BY k) groups', 42501, 'a column of the subquery');
fails_with('SELECT max(n) FROM (SELECT sum(v) AS n FROM t GROUP BY u) groups', 42501, 'an aggregate of the subquery');
sql('RESET ROLE');

restart_cluster('max_worker_processes = 0', 'gpucount.fallback = on');
agrees($queries[1], 'heap reader in the backend', 'in the backend');
sql(q{SET work_mem = '64kB'; SET hash_mem_multiplier = 1; INSERT INTO t SELECT * FROM t});
for my $query (@queries) {
	agrees($query, 'heap reader in the backend', "in parts: $query");
	strategy_is(qr/merge/, 'in parts');
}

done_testing();
