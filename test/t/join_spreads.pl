#!/usr/bin/perl
# Sides that the engine spreads, and the translation between two dictionaries that the service keeps for that.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
sql(q{
	CREATE TABLE users AS SELECT n AS id, md5(n::text)::uuid AS uuid, 'plan ' || n % 7 AS plan, nullif(n % 300 - 9, 0) * 1000000000000 AS big
	FROM generate_series(1, 30000) n;
	CREATE TABLE events AS SELECT id, md5(id::text)::uuid AS uuid FROM (SELECT nullif(n * 7 % 36000, 7) AS id FROM generate_series(1, 90000) n) ids
	WHERE id % 5 <> 0 OR id IS NULL;
	VACUUM ANALYZE});

sub joins_agree {
	my ($name) = @_;

	for my $key (qw(id uuid)) {
		agrees("SELECT u.plan, count(*), count(u.$key), sum(u.big) FROM events e $_ GROUP BY 1 ORDER BY 1", 'heap reader', "$name: $_")
		  for "JOIN users u USING ($key)", "LEFT JOIN users u ON u.$key = e.$key AND u.id % 10 = 1";
		agrees("SELECT count(*) FROM events e WHERE NOT EXISTS (SELECT FROM users u WHERE u.$key = e.$key)", 'heap reader', "$name: no $key");
	}
	return;
}

sub key_bytes {
	return sql(q{SELECT bytes FROM gpucount_cache WHERE relation = 'users'::regclass AND column_name = 'uuid'});
}

sql(q{SELECT gpucount_load('users', 'uuid')});
my $untranslated = key_bytes();
joins_agree('at first');
cmp_ok(key_bytes() - $untranslated, '>=', 4 * 30000, 'the translation counts as part of the side\'s dictionary');
my $used = sql('SELECT memory_used FROM gpucount_status');
joins_agree('again');
is(sql('SELECT memory_used FROM gpucount_status'), $used, 'a job leaves no table behind');

sql('INSERT INTO events SELECT n, md5(n::text)::uuid FROM generate_series(5, 40000, 50) n');
joins_agree('old users get their first events');
sql(q{INSERT INTO users SELECT n, md5(n::text)::uuid, 'new', 1 FROM generate_series(30001, 33000) n});
joins_agree('old events get their users');
sql(q{INSERT INTO users VALUES (50000, md5('50000')::uuid, 'both', 2); INSERT INTO events VALUES (50000, md5('50000')::uuid); DELETE FROM users WHERE id < 99});
joins_agree('both are new');
sql('CREATE TABLE copied AS SELECT * FROM events ORDER BY id DESC; TRUNCATE events; INSERT INTO events TABLE copied; ANALYZE events');
joins_agree('the events have another dictionary');
agrees('SELECT a.plan, count(*) FROM users a JOIN users b ON b.uuid = a.uuid AND b.big > a.id GROUP BY 1 ORDER BY 1', 'heap reader', 'one dictionary on both sides');

sql(q{INSERT INTO users VALUES (101, md5('101')::uuid, 'twin', 3)});
agrees("SELECT u.plan, count(*) FROM events e JOIN users u USING ($_) GROUP BY 1 ORDER BY 1", 'given up', "a repeated $_") for qw(id uuid);

restart_cluster('gpucount.memory_limit = 32MB');
sql(q{
	CREATE TABLE side AS SELECT n * 15 AS id, n % 7 AS k, n * 1000000007::bigint AS big FROM generate_series(1, 75000) n;
	CREATE TABLE large AS SELECT n AS id, n * 7777777777 AS v FROM generate_series(1, 1000000) n;
	VACUUM ANALYZE});
agrees('SELECT k, sum(big), max(v) FROM large JOIN side USING (id) GROUP BY 1 ORDER BY 1', 'heap reader', 'tables that take much of the memory');
is(sql(q{SELECT count(*) FROM gpucount_cache WHERE relation = 'large'::regclass AND rows = 1000000}), 2, 'make way for the cache');

done_testing();
