#!/usr/bin/perl
# However a join is run: in workers, in parts, in the backend, again with other parameters, under other roles and snapshots.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster('gpucount.memory_limit = 32MB');
sql(q{
	CREATE TABLE users AS SELECT n AS id, 'user ' || n AS name, n % 9 AS team, n % 4 AS karma FROM generate_series(1, 500) n;
	ALTER TABLE users ADD PRIMARY KEY (id);
	CREATE TABLE teams AS SELECT n AS id, 'team ' || n % 5 AS name FROM generate_series(1, 9) n;
	CREATE TABLE posts AS SELECT n AS id, nullif(n * 7 % 440, 7) * 2 AS user_id, 'topic ' || n % 3 AS topic, n % 5 AS k FROM generate_series(1, 60000) n;
	CREATE INDEX ON posts (user_id);
	CREATE TABLE follows AS SELECT n % 310 * 2 AS user_id, n % 11 AS team FROM generate_series(1, 400) n;
	CREATE TABLE parted (LIKE posts) PARTITION BY LIST (k);
	CREATE TABLE parted_0 PARTITION OF parted FOR VALUES IN (0, 1);
	CREATE TABLE parted_1 PARTITION OF parted FOR VALUES IN (2, 3, 4);
	INSERT INTO parted SELECT * FROM posts WHERE id < 9000;
	CREATE TABLE many AS SELECT n AS id, n % 3 AS a, n % 5 AS b, n % 7 AS c, n % 11 AS d, n % 13 AS e, n % 2 AS f, n % 4 AS g, n % 6 AS h,
		n % 8 AS i FROM generate_series(1, 400000) n;
	VACUUM ANALYZE});

my $inner = 'SELECT t.name, p.topic, count(*) FROM posts p JOIN users u ON u.id = p.user_id JOIN teams t ON t.id = u.team GROUP BY 1, 2 ORDER BY 1, 2';
my $preserved = 'SELECT u.id, u.name, count(p.id), count(DISTINCT p.topic) FROM users u LEFT JOIN posts p ON p.user_id = u.id AND p.k > 1 GROUP BY u.id ORDER BY u.id';

sub plan_has {
	my ($query, $property, $options) = @_;

	return sql(qq{SELECT jsonb_path_query_first(plan_of(\$q\$$query\$q\$, '@{[$options // 'ANALYZE']}'), '\$.**."$property"') #>> '{}'});
}

sub looks_up {
	my ($query, $name, $path) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	agrees($query, $path // 'heap reader', $name);
	return ok(plan_has($query, 'Joins') && !plan_has($query, 'Plan Note'), "$name: by look-ups");
}

sub same_as_stock {
	my ($statements, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(sql($statements), sql("SET gpucount.enable = off; DISCARD PLANS; $statements; RESET gpucount.enable; DISCARD PLANS"), $name);
}

sub reason_for {
	my ($query) = @_;

	return sql("SELECT reason FROM gpucount_explain(\$q\$$query\$q\$) WHERE source LIKE '%,%'");
}

# Shapes
my @steps = 1 .. 7;
looks_up('SELECT u7.karma, count(*) FROM posts p ' . join(' ', map { "LEFT JOIN users u$_ ON u$_.id = p.user_id + $_" } @steps)
	  . ' WHERE ' . join(' + ', map { "coalesce(u$_.karma, 0)" } @steps) . ' > 9 GROUP BY 1 ORDER BY 1', 'a star of eight');
looks_up('SELECT u7.name, count(*) FROM posts p JOIN users u1 ON u1.id = p.user_id '
	  . join(' ', map { sprintf 'JOIN users u%d ON u%1$d.id = u%d.id + u%2$d.team', $_ + 1, $_ } 1 .. 6) . ' GROUP BY 1 ORDER BY 1', 'a chain of eight');
looks_up('SELECT t.name, count(DISTINCT u.karma), count(*) FROM users u JOIN follows f ON f.user_id = u.id JOIN teams t ON t.id = f.team GROUP BY 1 ORDER BY 1',
	'a link table');
looks_up('SELECT u.karma, count(*) FROM users u JOIN follows f ON f.user_id = u.id GROUP BY 1 ORDER BY 1',
	'the smaller table is read if only its keys repeat');
looks_up('SELECT u.karma, count(*), count(p.id) FROM users u LEFT JOIN parted p ON p.user_id = u.id AND p.k = 7 GROUP BY 1 ORDER BY 1', 'every partition pruned');
looks_up('SELECT u.karma, count(*), count(p.id) FROM users u LEFT JOIN parted p ON p.user_id = u.id AND p.k = (SELECT 1) AND p.id < (SELECT 0) GROUP BY 1 ORDER BY 1',
	'no row passes');
looks_up('SELECT count(*), count(u.id) FROM posts p LEFT JOIN (SELECT * FROM users WHERE false) u ON u.id = p.user_id', 'a side that is known to be empty');
looks_up('WITH c AS MATERIALIZED (TABLE users) SELECT c.karma, count(*) FROM posts p JOIN c ON c.id = p.user_id GROUP BY 1 ORDER BY 1', 'a stored subquery');
agrees('WITH c AS MATERIALIZED (SELECT id, karma FROM users UNION ALL SELECT 2, 9) SELECT c.karma, count(*) FROM posts p JOIN c ON c.id = p.user_id GROUP BY 1 ORDER BY 1',
	'given up', 'which PostgreSQL\'s plan reads again');
like(sql(q{SELECT compare('SELECT count(*) FROM posts p JOIN users a ON a.id = p.user_id JOIN users b ON b.id = a.id WHERE b.team > 2')}),
	qr/\Aagrees/, 'a self join, which PostgreSQL 18 removes');

# The stand-ins of a preserved side
sql('SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0; SET gpucount.cache = off');
looks_up($preserved, 'read by workers', 'heap reader with workers');
sql('RESET max_parallel_workers_per_gather; RESET gpucount.cache');
looks_up($preserved, "cached, run $_") for 1, 2;
agrees('SELECT count(*), count(id) FROM posts', 'heap reader', 'no stand-in was cached');
looks_up($preserved =~ s/posts/parted/r, 'partitioned');
looks_up('SELECT u.id, count(DISTINCT (m.id * 123456789012, m.id * 987654321098, m.id * 555555555555)), count(*) FROM users u LEFT JOIN many m ON m.id % 400 = u.id GROUP BY 1 ORDER BY 1',
	'more groups than fit');
strategy_is(qr/merge/, 'more groups than fit');

# Snapshots
my $writer = connection();
sql('BEGIN ISOLATION LEVEL REPEATABLE READ');
my $before = sql("$inner; $preserved");
sql(q{UPDATE teams SET name = 'new' WHERE id = 2; DELETE FROM users WHERE id < 9; INSERT INTO users VALUES (800, 'late', 1, 1); UPDATE posts SET user_id = 499 WHERE id < 9}, $writer);
sql("$inner; $preserved", $writer);
is(sql("$inner; $preserved; COMMIT"), $before, 'an old snapshot sees the old rows of every table');
looks_up($_, 'and a new one the new') for $inner, $preserved;
sql(q{BEGIN; DECLARE early SCROLL CURSOR FOR } . $inner);
$before = sql($inner);
sql(q{UPDATE teams SET name = 'later'});
is(sql('FETCH ALL early'), $before, 'a cursor does not see what follows it');
is(sql('FETCH BACKWARD ALL early; ROLLBACK'), join("\n", reverse split /\n/, $before), 'and can be read backward');
sql('BEGIN ISOLATION LEVEL SERIALIZABLE');
sql($inner);
is(sql(q{SELECT string_agg(relation::regclass::text, ' ' ORDER BY relation::regclass::text) FROM pg_locks WHERE mode = 'SIReadLock'; COMMIT}),
	'posts teams users', 'a serializable transaction has read every table');

# Parameters
same_as_stock(qq{SET plan_cache_mode = force_generic_plan;
	PREPARE by_karma(int, int) AS SELECT u.team, count(p.id) FROM users u LEFT JOIN posts p ON p.user_id = u.id AND p.k = \$2
		WHERE u.karma = \$1 AND \$1 < 3 GROUP BY 1 ORDER BY 1;
	@{[map { "EXECUTE by_karma($_);" } '1, 1', '2, NULL', '3, 0', 'NULL, 2', '0, 4']} DEALLOCATE by_karma}, 'a generic plan');
looks_up("SELECT o, ($_) FROM generate_series(0, 3) o, generate_series(1, 2) again", "rescans of $_")
  for 'SELECT count(*) FROM users u LEFT JOIN parted p ON p.user_id = u.id AND p.k = o WHERE p.topic IS NULL',
  'SELECT count(*) FROM parted p JOIN (SELECT user_id, count(*) AS n FROM follows WHERE team > o GROUP BY 1) f USING (user_id) WHERE n < again * 2',
  'SELECT count(*) FROM parted p JOIN generate_series(1, o * 9) n ON n = p.user_id HAVING count(*) > again';
my $sometimes = 'SELECT o, (SELECT count(*) FROM parted p JOIN (SELECT n / o AS n FROM generate_series(1, 40) n OFFSET 0) s ON n = p.user_id) FROM unnest(ARRAY[1, 2, 1, 3, 1]) o';
agrees($sometimes, 'heap reader', 'keys that repeat in some rescans');
is(plan_has($sometimes, 'Alternative Runs'), 2, 'which PostgreSQL\'s plan answers');

# EXPLAIN
for my $format (qw(TEXT XML JSON YAML)) {
	like(sql("EXPLAIN (ANALYZE, VERBOSE, BUFFERS, FORMAT $format) $inner"), qr/Inner on [(]u.id = p.user_id[)].*Inner on [(]t.id = u.team[)]/s, "EXPLAIN as $format");
}
my %reasons = (
	'FULL JOIN users u ON u.id = p.user_id' => qr/no look-up: it is a full join/,
	'JOIN users u ON u.id < p.k' => qr/no look-up: no equality .* users\z/,
	'JOIN users u ON u.team = p.k' => qr/no look-up: statistics say that keys repeat in users\z/,
	'JOIN LATERAL (SELECT * FROM users WHERE id = p.user_id LIMIT 1) u ON true' => qr/no look-up: each row needs its own scan of u\z/,
	'JOIN users u ON u.id = p.user_id AND random() < 2 + u.karma' => qr/volatile function/,
	'JOIN users u ON u.id = p.user_id AND p.k + u.team <> ALL (SELECT id FROM teams)' => qr/a subquery must be one that PostgreSQL hashes/,
	'JOIN users u ON u.id = p.user_id AND p.xmin <> u.xmin' => qr/cannot evaluate [(]p.xmin <> u.xmin[)]/);
like(reason_for("SELECT u.karma, count(*) FROM posts p $_ GROUP BY 1"), $reasons{$_}, "why not: $_") for sort keys %reasons;

# A side that does not fit
like(reason_for('SELECT sum(m.a + m.b + m.c + m.d + m.e + m.f + m.g + m.h + m.i) FROM many p JOIN many m ON m.id = p.id + p.a'),
	qr/too large/, 'statistics tell');
agrees('SELECT count(*) FROM parted p JOIN generate_series(1, (SELECT 1500000)) n ON n = p.id', 'given up', 'or a job finds out');

# Roles
sql(q{
	CREATE ROLE reader;
	GRANT SELECT ON posts, users TO reader;
	CREATE FUNCTION tells(name text) RETURNS boolean LANGUAGE plpgsql STABLE COST 0.1
		AS $$BEGIN ASSERT coalesce(name, '') NOT IN ('user 20', 'topic 0'); RETURN true; END$$;
	CREATE FUNCTION hidden(int) RETURNS int LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN $1; END';
	REVOKE EXECUTE ON FUNCTION hidden FROM PUBLIC;
	CREATE VIEW some_teams WITH (security_barrier) AS SELECT * FROM teams WHERE id > 3;
	GRANT SELECT ON some_teams TO reader;
	ALTER TABLE users ENABLE ROW LEVEL SECURITY;
	ALTER TABLE posts ENABLE ROW LEVEL SECURITY;
	CREATE POLICY shown ON users USING (karma <> 0);
	CREATE POLICY shown ON posts USING (id % 3 <> 0);
	SET ROLE reader});
fails_with($inner, 42501, 'the last table of a chain');
fails_with("SELECT count(*) FROM posts p JOIN users u ON $_", 42501, "a function in $_")
  for 'hidden(u.id) = p.user_id', 'u.id = hidden(p.user_id)', 'u.id = p.user_id AND hidden(u.karma) > 0', 'u.id = p.user_id AND hidden(u.karma + p.k) > 0';
looks_up($inner =~ s/teams/some_teams/r, 'policies, and a barrier');
looks_up($preserved, 'policies on both sides of a left join');
looks_up("SELECT count(p.id), count(u.id) FROM $_ ON u.id = p.user_id AND tells(coalesce(u.name, p.topic)) AND tells(p.topic) WHERE tells(u.name)",
	"no function sees a hidden row of $_") for 'posts p LEFT JOIN users u', 'users u LEFT JOIN posts p';
sql('RESET ROLE');

# At default settings
sql('SET gpucount.min_rows = 10000');
looks_up($_, 'a large join') for $inner, $preserved;
looks_up('SELECT count(*) FROM users u WHERE EXISTS (SELECT FROM many m WHERE m.e = u.id)', 'a small table that looks into a large one',
	'heap reader in the backend');
is(plan_has($_, 'Joins', 'COSTS OFF'), '', "an index is cheaper for $_")
  for 'SELECT p.topic, count(*) FROM posts p JOIN users u ON u.id = p.user_id WHERE u.name = $$user 30$$ GROUP BY 1',
  'SELECT u.id, count(p.id) FROM users u LEFT JOIN posts p ON p.user_id = u.id WHERE u.id = 12 GROUP BY 1';

restart_cluster('max_worker_processes = 0', 'gpucount.fallback = on');
looks_up($_, 'without a service', 'heap reader in the backend') for $inner, $preserved;

done_testing();
