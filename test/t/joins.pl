#!/usr/bin/perl
# Joins by key, with every table from the cache.
use strict;
use warnings;

use FromCache qw(agrees_from_cache);
use GpuCountTest qw(:all);
use Test::More;

start_cluster();
sql(q{
	CREATE TABLE orgs AS SELECT n::smallint AS id, 'org ' || n % 5 AS name, nullif(n % 3, 0) AS tier FROM generate_series(1, 12) n;
	CREATE TABLE users AS SELECT n AS id, md5(n::text)::uuid AS uuid, ('user ' || n)::varchar(20) AS name, nullif(n % 15, 0)::bigint AS org,
		(ARRAY['NO', 'IT', NULL, 'no'])[1 + n % 4] AS country, n % 9 - 4 AS karma, n * 0.25 AS credit, date '2025-01-01' + n AS since
	FROM generate_series(1, 300) n;
	ALTER TABLE users ADD PRIMARY KEY (id);
	CREATE TABLE rates AS SELECT k, s, k * 10 + length(s) AS rate, (k - 1)::float8 * -1 AS x FROM generate_series(0, 3) k, unnest('{a,bb,ccc}'::text[]) s;
	CREATE TABLE spelled AS SELECT * FROM (VALUES (2.00, 'two', 0::float8), (3, 'three', 'NaN'), (NULL, 'none', NULL), (9.5, 'nine', 1)) rows(n, name, x);
	CREATE TABLE sparse AS SELECT hashint8extended(n, 0) AS big, n % 7 AS kind FROM generate_series(1, 200) n;
	CREATE TABLE bans AS SELECT nullif(n * 7 % 100, 14) AS user_id, n % 3 AS level FROM generate_series(1, 250) n;
	CREATE TABLE t AS SELECT n AS id, nullif(n * n % 331, 1) AS user_id, md5((n % 340)::text)::uuid AS uuid, 'user ' || n % 320 AS name, n % 5 AS k,
		(ARRAY['a', 'bb', 'd', NULL])[1 + n % 7 % 4] AS s, (n % 40 * 0.5)::numeric(6, 2) AS price, (ARRAY[2, 2.0, 3.0, 4])[1 + n % 4] AS free,
		hashint8extended(n % 260, 0) AS big, (ARRAY[0, '-0', 'NaN', 2]::float8[])[1 + n % 4] AS x
	FROM generate_series(1, 5000) n;
	CREATE VIEW labelled AS SELECT id, coalesce(country, '?') AS land, 1 AS one, coalesce(org * credit, 5) AS credit FROM users;
	CREATE TABLE badges AS SELECT n AS id, CASE WHEN n % 4 = 0 THEN n END AS user_id, json_build_array(n % 3) AS look FROM generate_series(1, 400) n;
	ALTER TABLE badges ADD PRIMARY KEY (id);
	CREATE TABLE translations AS SELECT k, language, (k + language) % 4 AS word FROM generate_series(1, 90) k, generate_series(1, 20) language;
	ALTER TABLE translations ADD PRIMARY KEY (k, language), ALTER k SET (n_distinct = 9);
	CREATE TABLE parts (LIKE t) PARTITION BY RANGE (id);
	CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (2000);
	CREATE TABLE high PARTITION OF parts DEFAULT;
	INSERT INTO parts SELECT * FROM t;
	VACUUM ANALYZE});

sub joins_of {
	my ($query) = @_;

	return sql("SELECT string_agg(split_part(line #>> '{}', ' ', 1), ' ') FROM jsonb_path_query(plan_of(\$q\$$query\$q\$), 'strict \$.**.\"Joins\"[*]') line");
}

sub joins_from_cache {
	my ($joins, $query) = @_;

	is(joins_of($query), $joins, "joins of $query");
	agrees_from_cache($query, $query);
	return is(sql("SELECT plan_of(\$q\$$query\$q\$, 'ANALYZE, VERBOSE') @? '\$.**.\"Plan Note\"'"), 'f', 'no job gave up');
}

my @cases = (
	Inner => 'SELECT u.country, count(*), sum(t.price), max(u.name), sum(u.credit * t.k) FROM t JOIN users u ON u.id = t.user_id GROUP BY 1 ORDER BY 1',
	Inner => q{SELECT t.s, count(DISTINCT u.org), min(u.since), avg(u.karma) FROM users u, t WHERE u.uuid = t.uuid AND u.name LIKE '%1%' AND t.k > u.karma GROUP BY 1 ORDER BY 1},
	Inner => q{SELECT u.name, count(*) FROM t JOIN users u USING (name) GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 7},
	Inner => q{SELECT lower(u.country) || t.s, date_trunc('month', u.since), count(*) FROM t JOIN users u ON u.id = t.k * 50 + 1 GROUP BY 1, 2 ORDER BY 1, 2},
	Inner => 'SELECT rate, count(*) FROM t JOIN rates USING (k, s) GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT spelled.name, count(*) FROM t JOIN spelled ON n = free GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT spelled.name, count(*) FROM t JOIN spelled ON n + 1 = k GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT spelled.name, count(*) FROM t JOIN spelled USING (x) GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT kind, count(*) FROM parts JOIN sparse USING (big) GROUP BY ROLLUP (1) ORDER BY 1',
	Inner => 'SELECT DISTINCT u.country, t.k FROM t JOIN users u ON u.id = t.user_id WHERE (SELECT true) ORDER BY 1, 2',
	Inner => 'SELECT count(*) FROM t JOIN users u ON u.id = t.user_id WHERE u.karma > 100',
	'Inner Inner' => 'SELECT o.name, count(*), count(o.tier) FROM orgs o JOIN users u ON u.org = o.id JOIN t ON t.user_id = u.id GROUP BY 1 ORDER BY 1',
	'Left Left' => 'SELECT o.name, u.country, count(*), count(u.id) FROM t LEFT JOIN users u ON u.id = t.user_id LEFT JOIN orgs o ON o.id = u.org GROUP BY 1, 2 ORDER BY 1, 2',
	Left => 'SELECT u.karma, count(*) FROM t LEFT JOIN users u ON u.id = t.user_id AND u.karma > 0 AND t.k = 1 GROUP BY 1 ORDER BY 1',
	Left => 'SELECT u.karma, count(*) FROM t LEFT JOIN users u ON u.id = t.user_id AND t.k > u.karma WHERE coalesce(u.karma, 0) >= 0 GROUP BY 1 ORDER BY 1',
	Left => 'SELECT count(*) FROM t LEFT JOIN users u ON u.id = t.user_id WHERE u.country IS NULL',
	Left => 'SELECT o.name, count(*) FROM t LEFT JOIN (users u JOIN orgs o ON o.id = u.org) ON u.id = t.user_id GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT n, count(*) FROM t JOIN (SELECT user_id, count(*) AS n FROM bans GROUP BY 1) b USING (user_id) GROUP BY 1 ORDER BY 1',
	Inner => q{SELECT label, count(*) FROM t JOIN (VALUES (1, 'one'), (2, 'two')) v(k, label) USING (k) GROUP BY 1 ORDER BY 1},
	Semi => 'SELECT k, count(*) FROM t WHERE user_id IN (SELECT user_id FROM bans WHERE level > 0) GROUP BY 1 ORDER BY 1',
	Semi => 'SELECT count(*) FROM t WHERE EXISTS (SELECT FROM users u WHERE u.uuid = t.uuid AND u.karma < t.k)',
	Anti => 'SELECT k, count(*) FROM t WHERE NOT EXISTS (SELECT FROM bans b WHERE b.user_id = t.user_id AND t.k > 1) GROUP BY 1 ORDER BY 1',
	Anti => 'SELECT count(*), count(b.level) FROM t LEFT JOIN bans b USING (user_id) WHERE b.user_id IS NULL',
	'' => 'SELECT count(*) FROM t WHERE user_id NOT IN (SELECT user_id FROM bans)',
	'' => 'SELECT count(*) FROM t WHERE user_id NOT IN (SELECT user_id FROM bans WHERE user_id > 0)',
	'' => 'SELECT count(*) FROM t WHERE user_id NOT IN (SELECT user_id FROM bans WHERE level > 9)',
	'' => 'SELECT k, count(*) FROM t WHERE k = 1 OR EXISTS (SELECT FROM bans b WHERE b.user_id = t.user_id AND level = 1) GROUP BY 1 ORDER BY 1',
	'' => 'SELECT count(*) FROM parts t WHERE id < 9 AND (k = 1 OR NOT EXISTS (SELECT FROM users u WHERE u.id = t.user_id))',
	'' => 'SELECT count(*) FILTER (WHERE k = 1 OR name IN (SELECT name FROM users)) FROM t',
	Right => 'SELECT u.id, u.name, count(t.id), count(*), sum(t.price), count(DISTINCT t.s) FROM users u LEFT JOIN t ON t.user_id = u.id GROUP BY u.id ORDER BY u.id',
	Right => q{SELECT u.country, count(t.id), count(*) FROM users u LEFT JOIN parts t ON t.user_id + 0 = u.id AND t.s LIKE 'b%' AND t.id < 900 AND t.k > u.karma WHERE u.org > 2 GROUP BY 1 ORDER BY 1},
	Right => 'SELECT n::text, count(t.id) FROM spelled LEFT JOIN t ON n = free GROUP BY 1 ORDER BY 1',
	'Right Inner' => 'SELECT o.name, count(*), max(t.k) FROM users u JOIN orgs o ON o.id = u.org LEFT JOIN t ON t.uuid = u.uuid WHERE t.k IS DISTINCT FROM 1 GROUP BY 1 ORDER BY 1',
	Left => 'SELECT count(u.id) FROM t LEFT JOIN LATERAL (SELECT * FROM users WHERE karma = t.k) u ON u.id = t.user_id',
	Left => 'SELECT count(u.id) FROM t LEFT JOIN LATERAL (SELECT * FROM users WHERE id = t.user_id) u ON true',
	Left => 'SELECT count(o.id) FROM t LEFT JOIN (SELECT * FROM users WHERE karma > 0) unread ON unread.id = t.user_id LEFT JOIN orgs o ON o.id = t.k',
	# A view's expression is NULL where the join finds no row.
	Left => q{SELECT land, count(one), sum(credit) FROM t LEFT JOIN labelled u ON u.id = t.user_id GROUP BY 1 ORDER BY 1},
	Inner => q{SELECT land, count(*) FROM t LEFT JOIN labelled u ON u.id = t.user_id WHERE land <> 'IT' GROUP BY ROLLUP (1) ORDER BY 1},
	'Left Left' => 'SELECT o.name, count(*) FROM t LEFT JOIN labelled u ON u.id = t.user_id LEFT JOIN orgs o ON o.id = u.one GROUP BY 1 ORDER BY 1',
	Right => q{SELECT s, count(*) FROM users u LEFT JOIN (SELECT user_id, coalesce(s, '?') AS s FROM t) t ON t.user_id = u.id GROUP BY 1 ORDER BY 1},
	Inner => 'SELECT spelled.name, count(*) FROM t JOIN spelled ON spelled.x = t.x::float4 GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT badges.id % 2, count(*) FROM t JOIN badges USING (user_id) GROUP BY 1 ORDER BY 1',
	Right => 'SELECT b.*, count(t.id) FROM badges b LEFT JOIN t ON t.user_id = b.id GROUP BY b.id ORDER BY b.id',
	Inner => 'SELECT count(*) FROM t JOIN (SELECT user_id FROM bans UNION SELECT id * 3 FROM users) listed USING (user_id)',
	Inner => 'SELECT n, count(*) FROM t JOIN (SELECT user_id, count(*) AS n FROM parts WHERE id > 9 GROUP BY 1) p USING (user_id) GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT n, count(*) FROM t JOIN (SELECT k, string_agg(DISTINCT s, $$$$) AS n FROM parts WHERE id > length(current_user) GROUP BY 1) p USING (k) GROUP BY 1 ORDER BY 1',
	Inner => 'SELECT word, count(*) FROM t JOIN translations tr ON tr.k = t.user_id AND tr.language = 3 GROUP BY 1 ORDER BY 1',
	Semi => 'SELECT country, count(*) FROM users u WHERE EXISTS (SELECT FROM t WHERE t.uuid = u.uuid AND t.id < 99) GROUP BY 1 ORDER BY 1',
	'' => 'SELECT count(*) FILTER (WHERE EXISTS (SELECT FROM bans b WHERE b.user_id = t.user_id)) FROM t',
	'' => 'SELECT count(*) FROM t WHERE k = 1 OR NOT EXISTS (SELECT FROM users u WHERE u.id = t.user_id AND u.karma = t.k)',
	Inner => 'SELECT o, (SELECT count(*) FROM t JOIN users u ON u.id = t.user_id WHERE u.karma = o) FROM generate_series(0, 3) o',
	'' => 'SELECT o, (SELECT count(*) FROM t WHERE k NOT IN (SELECT level FROM bans WHERE level < o)) FROM generate_series(0, 3) o');
joins_from_cache(splice @cases, 0, 2) while @cases;

agrees($_, 'heap reader', "a condition that the planner derives or lifts: $_")
  for 'SELECT count(*) FROM t JOIN users u ON u.id = t.user_id WHERE t.k = (SELECT 1) AND t.k = (SELECT 2)',
  'SELECT count(*) FROM t JOIN users u ON u.id = t.user_id WHERE t.user_id = (SELECT 4) AND u.id = (SELECT 9)',
  'SELECT count(*) FROM t WHERE user_id IN (SELECT user_id FROM bans WHERE (SELECT false))';
# PostgreSQL 17 makes this a join, whose second key stays in the subquery.
like(sql(q{SELECT compare('SELECT count(*) FROM t WHERE user_id IN (SELECT user_id FROM bans WHERE level = t.k) AND id < 300')}),
	qr/\Aagrees/, 'a correlated IN');

my $by_tier = 'SELECT tier, count(*) FROM t JOIN orgs ON orgs.id = t.k GROUP BY 1 ORDER BY 1';
sql('BEGIN; UPDATE orgs SET tier = 7 WHERE id = 2');
agrees($by_tier, 'heap reader', 'a change to the side, in the same transaction');
sql(q{INSERT INTO orgs VALUES (1, 'twice', 9)});
like(sql("SELECT compare(\$q\$$by_tier\$q\$)"), qr/\Aagrees/, 'a key that repeats counts twice');
like(sql("EXPLAIN ANALYZE $by_tier"), qr/Plan Note: .*several rows with the same key/, 'by PostgreSQL\'s plan');
sql('ROLLBACK');
is(joins_of('SELECT count(*) FROM t JOIN t other USING (k)'), '', 'keys that are known to repeat are no look-up');
like(sql('EXPLAIN SELECT count(tier) FROM t LEFT JOIN orgs ON orgs.id = t.k AND (SELECT true)'), qr/Joins: .*InitPlan/, 'EXPLAIN names a subquery in ON')
  if sql('SHOW server_version_num') >= 170000;

sql('CREATE ROLE reader; GRANT SELECT ON t TO reader; GRANT SELECT (id, name) ON orgs TO reader; SET ROLE reader');
fails_with($by_tier, 42501, 'a column of the side');
sql('RESET ROLE; GRANT SELECT ON orgs TO reader; ALTER TABLE orgs ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON orgs USING (id % 2 = 1); SET ROLE reader');
joins_from_cache('Inner', $by_tier);

done_testing();
