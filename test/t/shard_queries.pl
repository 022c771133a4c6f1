#!/usr/bin/perl
# Plain queries over shards, against the same rows in one ordinary table. The shards are databases of this cluster:
# one sorts text in another way than the coordinator, and the other has no gpucount in its planner.
use strict;
use warnings;

use GpuCountTest qw(:all);
use List::Util qw(shuffle);
use Test::More;

srand SEED;
my $node = start_cluster(q{timezone = 'Europe/Oslo'}, q{datestyle = 'SQL, DMY'});
require_icu();
my ($host, $port) = ($node->host, $node->port);
my $types = q{
	CREATE TYPE mood AS ENUM ('sad', 'ok', 'glad');
	CREATE DOMAIN amount AS bigint;
	CREATE COLLATION any_case (provider = icu, locale = 'und-u-ks-level2', deterministic = false)};
my $columns = q{site int, k smallint, "V ""x" amount, big bigint, s text, ci text COLLATE any_case, padded bpchar, m mood,
	price numeric(8, 2), n numeric, f float8, span interval, at timestamptz, day date, doc jsonb, flag boolean};

sql(q{CREATE DATABASE shard0 TEMPLATE template0 ENCODING 'UTF8' LOCALE_PROVIDER icu ICU_LOCALE 'en'; CREATE DATABASE shard1});
sql("ALTER DATABASE shard1 SET gpucount.enable = off; CREATE EXTENSION postgres_fdw; $types");
sql("CREATE TABLE whole ($columns); CREATE TABLE sharded (gone int, $columns) PARTITION BY LIST (site); ALTER TABLE sharded DROP gone");
for my $n (0, 1) {
	$node->safe_psql("shard$n", "$types; CREATE TABLE part ($columns); ALTER TABLE part RENAME k TO remote_k");
	sql(qq{
		CREATE SERVER shard$n FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'shard$n',
			async_capable 'true', fetch_size '50', batch_size '1000');
		CREATE USER MAPPING FOR PUBLIC SERVER shard$n OPTIONS (user '@{[sql('SELECT user')]}', password_required 'false');
		CREATE FOREIGN TABLE p$n PARTITION OF sharded FOR VALUES IN ($n) SERVER shard$n OPTIONS (table_name 'part');
		ALTER TABLE p$n ALTER k OPTIONS (column_name 'remote_k')});
}
sql(q{
	CREATE TABLE p2 PARTITION OF sharded FOR VALUES IN (2);
	INSERT INTO whole SELECT i % 3, nullif(i % 5, 4), nullif(i % 7 - 4, 1), 9223372036854775807 - i % 11,
		('{b, A, a, Z, NULL, "it''s \\\\"}'::text[])[i / 3 % 6 + 1], ('{Oslo, OSLO, Rome}'::text[])[i / 7 % 3 + 1], 'ab' || repeat(' ', i % 4),
		(enum_range(NULL::mood))[i / 5 % 4], (i % 13 - 9) * 1.25, ('{2, 2.0, 2.000, -7.5, NULL}'::numeric[])[i / 2 % 5 + 1],
		('{0, -0, 1.5, -2.25}'::float8[])[i / 4 % 4 + 1], ('{1 day, 24 hours, 5 min}'::interval[])[i / 11 % 3 + 1],
		timestamptz '2024-10-25 20:10Z' + i * interval '3 min', date '2024-10-24' + i % 9, jsonb_build_object('a', i % 4), nullif(i % 4, 0) > 1
	FROM generate_series(1, 1800) i;
	INSERT INTO sharded SELECT * FROM whole;
	CREATE FUNCTION is_odd(n int) RETURNS boolean STABLE LANGUAGE plpgsql AS 'BEGIN RETURN n % 2 = 1; END';
	CREATE FUNCTION rows_shipped(query text) RETURNS bigint LANGUAGE sql RETURN (
		SELECT sum((scan->>'Actual Loops')::numeric * ((scan->>'Actual Rows')::numeric + coalesce((scan->>'Rows Removed by Filter')::numeric, 0)))
		FROM jsonb_path_query(plan_of(query, 'ANALYZE'), 'strict $.** ? (@."Node Type" == "Foreign Scan")') scan)});

sub same_rows {
	my ($query) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like(sql("SELECT compare(\$q\$$query\$q\$, \$q\$@{[$query =~ s/sharded/whole/gr]}\$q\$, @{[$query =~ /ORDER BY [^()]*\z/ ? 'true' : 'false']})"),
		qr/\Aagrees/, $query);
}

sub plan_has {
	my ($query, $text) = @_;
	return sql("SELECT strpos(plan_of(\$q\$$query\$q\$, 'VERBOSE')::text, '$text') > 0") eq 't';
}

# `$shipped` is how many rows each of the two shards sends, of its 600, or the most that it may.
sub on_shards {
	my ($query, $shipped) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	same_rows($query);
	return cmp_ok(sql("SELECT rows_shipped(\$q\$$query\$q\$)"), '<=', 2 * $shipped, 'rows shipped');
}

# States.
on_shards('SELECT count(*) FROM sharded', 1);
on_shards('SELECT k, count(*), count(doc), sum("V ""x"), avg("V ""x"), min(at), max(f), bool_or(flag) FROM sharded GROUP BY k', 5);
on_shards('SELECT sum(big), avg(big), avg(-big), sum(k), avg(k::int - 3), min(price) FROM sharded', 1);
on_shards(q{SELECT s, sum(k) FILTER (WHERE s = 'a'), count(*) FILTER (WHERE m IS NULL), max(day) FILTER (WHERE k > 9) FROM sharded GROUP BY 1}, 6);
on_shards('SELECT count(*), min(k), avg(k), gpu_mode(k), gpu_distinct(s) FROM sharded WHERE k > 100', 1);
on_shards('SELECT 1 + site - site, min(k) FROM sharded WHERE k > 100 GROUP BY 1', 0);
on_shards('SELECT k FROM sharded GROUP BY k HAVING avg(big) > 0 AND count(*) > 5 ORDER BY sum("V ""x") DESC, k LIMIT 2', 5);
on_shards('SELECT k, sum(price), avg(price), sum(n), avg(n), sum(n * price) FILTER (WHERE flag), avg(price / 7) FROM sharded GROUP BY k', 5);
on_shards(q{SELECT sum(CASE WHEN k = 1 THEN 'NaN' ELSE n END), avg(n + '-Infinity'), sum(n) FILTER (WHERE n IS NULL), sum(n * 1e60) FROM sharded}, 1);

# Tuples, of each argument by itself.
on_shards('SELECT gpu_mode("V ""x"), gpu_mode_count("V ""x"), count(*) FROM sharded', 7);
on_shards('SELECT k, count(DISTINCT big), mode() WITHIN GROUP (ORDER BY day DESC), gpu_modes(m) FROM sharded GROUP BY k', 5 * (11 + 9 + 4));
on_shards('SELECT k, count(DISTINCT at) FILTER (WHERE k = 1 AND big % 11 = 0) FROM sharded GROUP BY k', 5 + 11);
on_shards('SELECT gpu_modes(12 / k) FILTER (WHERE k <> 0), count(*) FILTER (WHERE is_odd(k)) FROM sharded', 9);
on_shards('SELECT k, percentile_cont(ARRAY[0.1, 0.5]) WITHIN GROUP (ORDER BY price), percentile_disc(0.3) WITHIN GROUP (ORDER BY s DESC) FROM sharded GROUP BY 1', 5 * (13 + 6));
on_shards('SELECT count(DISTINCT (k, m)), count(DISTINCT (k, s)) FILTER (WHERE is_odd(k)), sum(DISTINCT k), avg(DISTINCT price) FROM sharded', 20 + 30 + 5 + 13);
on_shards('SELECT k, sum(f), avg(f), sum(span), avg(span), stddev(n), var_pop(big), variance(n) FILTER (WHERE flag) FROM sharded GROUP BY k', 5 * (4 + 3 + 5 + 11 + 5));
on_shards('SELECT regr_count(f, k), regr_avgx(f, k), round(corr(f, k)::numeric, 9), round((covar_pop(k, f) FILTER (WHERE flag))::numeric, 9) FROM sharded', 20 + 21);
on_shards('SELECT k, s, grouping(s, k), avg(big), gpu_mode(m) FROM sharded GROUP BY CUBE (k, s)', 30 + 30 * 4);
on_shards('SELECT k + 1, count(*) FROM sharded WHERE k > 100 GROUP BY ROLLUP (k + 1)', 0);
on_shards('SELECT DISTINCT m, k FROM sharded ORDER BY 1, 2', 20);
on_shards('SELECT count(*) FROM (SELECT DISTINCT s, k FROM sharded) pairs', 30);

# Text is ordered and equated here.
on_shards('SELECT min(s), max(s), max(s COLLATE "en-x-icu"), gpu_distinct(s), min(m) FROM sharded', 6 + 6 + 4);
on_shards(q{SELECT s > 'Z', upper(s), count(*) FILTER (WHERE s < 'a'), max(greatest(s, 'a')) FROM sharded GROUP BY 1, 2}, 12);
on_shards(q{SELECT count(DISTINCT ci), count(DISTINCT ci COLLATE "C"), count(*) FILTER (WHERE ci = 'oslo') FROM sharded}, 9);
on_shards(q{SELECT s COLLATE "en-x-icu", count(*) FILTER (WHERE s = 'it''s \') FROM sharded GROUP BY 1 ORDER BY 1}, 6);
on_shards('SELECT n::text, span::text, f::text, concat(padded), count(*) FROM sharded GROUP BY 1, 2, 3, 4', 5 * 3 * 4 * 4);
on_shards(q{SELECT doc->>'a', count(DISTINCT n), count(DISTINCT padded), count(DISTINCT span) FROM sharded GROUP BY 1}, 4 * 6);

# Time. CET is also an abbreviation, which has no summer time.
sql('PREPARE days AS SELECT at::date, count(*) FROM sharded GROUP BY 1 ORDER BY 1');
for my $zone ('Europe/Oslo', 'CET', 'UTC', '-03:30', 'Asia/Kathmandu') {
	sql("SET timezone = '$zone'");
	on_shards(q{SELECT date_trunc('hour', at), at::date, extract(hour FROM at), to_char(at, 'Dy HH24'), count(*)
		FROM sharded WHERE at >= date '2024-10-27' AND at < timestamp '2024-10-27 12:00' GROUP BY 1, 2, 3, 4}, 14);
	is(sql('EXECUTE days'), sql('SELECT at::date, count(*) FROM whole GROUP BY 1 ORDER BY 1'), "a kept plan in $zone");
}
on_shards(q{SELECT date_trunc('month', day), min(extract(epoch FROM at)) FROM sharded WHERE day > timestamptz '2024-10-26 18:20Z' GROUP BY 1}, 2);
same_rows(q{SELECT extract(timezone FROM at), to_char(at, 'OF'), count(*) FROM sharded GROUP BY 1, 2});
sql('RESET timezone');
on_shards(q{SELECT k, avg(big) FROM sharded WHERE at < now() - interval '1 day' AND k < (SELECT 2) GROUP BY 1}, 2);

# A condition that stays here still guards what follows it.
on_shards(q{SELECT at::date, sum(k) FROM sharded WHERE m = 'ok' GROUP BY 1}, 5 * 4);
on_shards('SELECT 12 / k, sum(12 / k) FROM sharded WHERE is_odd(k) GROUP BY 1', 5);
on_shards('SELECT CASE WHEN is_odd(k) THEN 12 / k END, count(*) FROM sharded GROUP BY 1', 5);
on_shards(q{SELECT count(*), max(k) FROM sharded WHERE now() < '2000-01-01'}, 0);
fails_with('SELECT sum(12 / k) FROM sharded WHERE site < 2', '22012', 'an error on a shard');

# Rescans, pruning at run time, and a foreign table by itself.
on_shards('SELECT x, (SELECT gpu_mode(s) || avg(big) FROM sharded WHERE k = x AND site = x % 3) FROM generate_series(0, 4) x', 14);
is(sql(q{SELECT rows_shipped('SELECT count(*), sum(k) FROM sharded WHERE site = (SELECT 1)')}), 1, 'a pruned shard is not asked');
is(sql(q{SELECT rows_shipped('SELECT gpu_mode(k) FROM p0')}), 5, 'one foreign table');
same_rows('SELECT tableoid > 0, count(*) FROM sharded GROUP BY 1');
ok(!plan_has('SELECT count(*), max(k) FROM sharded WHERE k < random()', 'GpuCountShards'), 'a volatile function sees each row');
ok(plan_has('SELECT k, gpu_mode(s) FROM sharded GROUP BY k', '"Heap Reader": ["p2"]'), 'the local partition keeps the cache');

# A policy that stays here hides its rows from every condition that could tell of them.
sql('CREATE ROLE reader');
sql("GRANT SELECT ON $_ TO reader; ALTER TABLE $_ ENABLE ROW LEVEL SECURITY; CREATE POLICY odd ON $_ USING (is_odd(k))") for qw(sharded whole);
sql('SET ROLE reader');
on_shards(q{SELECT s, sum(12 / k) FROM sharded WHERE 12 / k > length(current_user) GROUP BY 1}, 30);
sql('RESET ROLE');

my @keys = ('k', 's', 'm', 'flag', 'site', 'price', 'lower(ci COLLATE "C")', 'k % 2', q{date_trunc('day', at)}, q{doc->'a'},
	q{CASE s WHEN 'a' THEN 1 WHEN 'b' THEN k END}, 'coalesce(nullif(k, 1), 9)', 'least(k, "V ""x")', q{s LIKE 'a%'});
my @values = ('k', '"V ""x"', 'big', 'price', 'k * price', 'abs("V ""x") + k');
my @conditions = ('k IN (1, 3)', 'flag', 'flag IS NOT FALSE', q{m > 'sad'}, q{s <> 'a' OR k IS NULL}, 'is_odd(k)', 'site <> 1',
	'site < 2', q{at::date = '2024-10-27'}, q{day > current_date - 100000}, 'k IS DISTINCT FROM 2', 'NOT (k = ANY (ARRAY[(SELECT 1), 2]))');
my @aggregates = ('count(*)', 'count(#)', 'count(DISTINCT #)', 'min(#)', 'max(#)', 'gpu_mode(#)', 'gpu_modes(#)', 'gpu_mode_count(#)',
	'mode() WITHIN GROUP (ORDER BY # DESC)', 'sum(k)', 'avg(big)', 'avg("V ""x" - k)', 'sum(DISTINCT #)', 'sum(#)', 'avg(#)', 'var_samp(#)', 'count(DISTINCT (#, s))',
	'percentile_cont(0.4) WITHIN GROUP (ORDER BY #)');
for (1 .. (FULL ? 2000 : 50)) {
	my $keys = join ', ', (shuffle @keys)[ 0 .. int(rand 3) - 1 ];
	my @calls = map { (one_of(@aggregates) =~ s/#/one_of(@values)/er) . (rand(3) < 1 ? " FILTER (WHERE @{[one_of(@conditions)]})" : '') } 0 .. rand 4;
	my $query = join ' ', 'SELECT', join(', ', $keys || (), @calls), 'FROM sharded', rand(2) < 1 ? 'WHERE ' . one_of(@conditions) : (),
	  $keys ? one_of("GROUP BY $keys", "GROUP BY ROLLUP ($keys)") : (), rand(4) < 1 ? 'HAVING count(*) > 60' : ();

	same_rows($query);
	ok(plan_has($query, 'GpuCountShards'), 'it is counted on the shards');
}

done_testing();
