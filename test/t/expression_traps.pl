#!/usr/bin/perl
# Where expressions and totals could go wrong: what a function sees, errors, limits, and the ends of each type.
use strict;
use warnings;

use FromCache qw(agrees_from_cache gives_from_cache);
use GpuCountTest qw(:all);
use Test::More;

start_cluster('log_statement = none');
sql(q{
	CREATE TABLE t AS SELECT n AS id, n % 4 AS k, nullif(n % 30, 7) AS v, (ARRAY['Oslo', 'OSLO', 'Rome', '12'])[1 + n % 4] AS s,
		(ARRAY['1.5', '2', '0.125'])[1 + n % 3] AS digits, (n % 200 * 0.25)::numeric(6, 2) AS price, hashint4(n) / 7.0::float8 AS x,
		timestamptz '2025-03-01 00:00Z' + n * interval '17 minutes' AS at, n % 5 * interval '1 day 7 hours' AS span
	FROM generate_series(1, 4000) n;
	VACUUM ANALYZE t});

# Makes table u anew, with each row that many times.
sub table_of {
	my ($columns, $rows, $times) = @_;

	return sql("DROP TABLE IF EXISTS u; CREATE TABLE u ($columns);
		INSERT INTO u SELECT one.* FROM (VALUES $rows) one, generate_series(1, @{[$times // 1]}); VACUUM ANALYZE u");
}

subtest 'faults that similar systems have shipped' => sub {
	table_of('n numeric', '(2), (2.0), (2.000)');
	gives_from_cache('SELECT sum(n), count(DISTINCT n + 0), sum(n * n) FROM u', '6.000|1|12.000000', 'scales');
	table_of('x float8', q{('0'::float8), ('-0'), ('NaN'), ('NaN'), ('-1')});
	gives_from_cache('SELECT count(DISTINCT x * 2), max(x + 1), min(x * 1), sum(x) FROM u', '3|NaN|-1|NaN', 'zeros and NaN');
	table_of('x float8', q{('Infinity'::float8), ('-Infinity'), (1)});
	gives_from_cache('SELECT sum(x), sum(x) FILTER (WHERE x > 0), avg(x) FILTER (WHERE x < 2), stddev(x) FROM u',
		'NaN|Infinity|-Infinity|NaN', 'infinities');
	table_of('x float8', '(1e308)', 2);
	fails_with("SELECT $_(x) FROM u", 22003, "$_ overflows") for qw(sum avg);
	table_of('n numeric(18, 2)', '(9999999999999999.99)', 1000);
	gives_from_cache('SELECT sum(n), sum(n * n * n) FROM u',
		'9999999999999999990.00|999999999999999997000000000000000002999999999999999.999000', 'decimals past 64 bits');
	table_of('k int, s text', q{(1, '5'), (2, 'n/a')}, 100);
	gives_from_cache('SELECT sum(s::int) FROM u WHERE k = 1', 500, 'an entry of rows that are filtered out');
	sql('DELETE FROM u WHERE k = 2');
	gives_from_cache('SELECT sum(s::int) FROM u', 500, 'or deleted');
	table_of('s text', q{('Oslo'), ('OSLO'), ('Rome')});
	gives_from_cache('SELECT lower(s), count(*) FROM u GROUP BY 1 ORDER BY 1', 'oslo|2 rome|1', 'a function that merges entries');
	table_of('s text', q{('Oslo')}, 1000);
	is(sql('SELECT gpu_mode_count(s) BETWEEN 400 AND 600 FROM u WHERE length(s) > random() * 8; SELECT last_path()'),
		"t\nfunction", 'a volatile function runs for each row');
	is(sql('SELECT regr_count(x, id) FILTER (WHERE random() < 0.5) BETWEEN 1800 AND 2200 FROM t'), 't', 'and only once');
	table_of('v int', '(0), (2), (5)');
	gives_from_cache('SELECT sum(10 / v) FILTER (WHERE v <> 0) FROM u', 7, 'an argument of a rejected row');
};

subtest 'look-ups that wait for each other' => sub {
	agrees_from_cache("SELECT $_, count(*) FROM t GROUP BY 1 ORDER BY 1", $_)
	  for 'length(s) > length(digits)', 'least(ascii(s), ascii(digits))', '(length(s) > v + 1000)::text', '(length(s) * 0 + v * 0)::text',
	  q{(CASE WHEN k = 3 OR k < 3 AND length(s) > 3 THEN NULL ELSE s::numeric END)::text},
	  q{(CASE WHEN k < 3 AND length(s) > 3 THEN NULL ELSE (s || substr(digits, 2))::numeric END)::text};
};

subtest 'unusual expressions' => sub {
	sql(q{
		CREATE TYPE size AS ENUM ('small', 'large', 'huge');
		CREATE DOMAIN positive AS int NOT NULL CHECK (VALUE > 0);
		CREATE FUNCTION letters(word text) RETURNS text[] LANGUAGE plpgsql IMMUTABLE
			AS 'DECLARE list text[] := string_to_array(word, NULL); BEGIN list[9] := word; RETURN list; END';
		CREATE FUNCTION odd(int, int) RETURNS boolean LANGUAGE plpgsql IMMUTABLE AS 'BEGIN RETURN ($1 + $2) % 2 = 1; END';
		CREATE SCHEMA own;
		CREATE OPERATOR own.< (leftarg = int, rightarg = int, function = odd)});
	agrees_from_cache("SELECT $_, count(*) FROM t GROUP BY 1 ORDER BY 1", substr $_, 0, 60)
	  for 'letters(s)', '(letters(s))[k]', q{(CASE WHEN k > 1 THEN 'small' WHEN v > 9 THEN 'huge' ELSE 'large' END)::size}, '(k + 1)::positive',
	  'k OPERATOR(own.<) v', '(k, v) < (2, 9)', '(k, v) IS NULL', 'ARRAY[k, v]', 'k = ANY (ARRAY[v, 2])', q{k = ALL ('{}')}, 'v::oid',
	  'price::money > (v * 2)::money', 'at::date < at', 'at::timestamp >= at::date + k', 'k + v IN (' . join(', ', 1 .. 20) . ')',
	  'nullif(' x 40 . 'v + k' . join('', map { ", 3 * $_)" } 1 .. 40), '(CASE ' x 30 . 'v + k' . ' WHEN 1 THEN 2 WHEN 2 THEN 1 ELSE k END)' x 30,
	  'CASE ' . join(' ', map { "WHEN id < 9 * $_ + k THEN 'below $_'" } 1 .. 300) . ' END';
	fails_with('SELECT max((v + 1)::positive) FROM t', 23502, 'the constraint of a domain');
	agrees('SELECT max(CASE ' . join(' ', map { "WHEN id < 9 * $_ THEN left(s, $_)" } 1 .. 300) . ' END) FROM t', 'given up', 'too many look-ups');
	like(sql('SELECT compare($$SELECT generate_series(1, k) + 1, count(*) FROM t GROUP BY 1 ORDER BY 1$$)'), qr/^agrees/, 'a set as a key');

	sql('CREATE TEXT SEARCH DICTIONARY names (template = simple)');
	for my $accept (qw(true false)) {
		sql("ALTER TEXT SEARCH DICTIONARY names (accept = $accept)");
		agrees_from_cache(q{SELECT count(ts_lexize('names', s)) FROM t}, 'an immutable function whose dictionary is altered');
	}

	table_of('s text, list int[]', q{('short', ARRAY[1, 2]), (repeat('long', 5000), ARRAY[2])}, 10);
	agrees('SELECT gpu_distinct(pg_column_size(s)), count(pg_column_compression(s)) FROM u', 'child plan', 'how a value is stored');
	agrees('SELECT e, gpu_distinct(pg_column_size(s)) FROM u, unnest(list) e GROUP BY 1 ORDER BY 1', 'child plan', 'beside unnest');
	agrees('SELECT k, gpu_distinct(pg_column_size(u.s)) FROM t JOIN (SELECT DISTINCT ON (list) * FROM u) u ON k = cardinality(list) GROUP BY 1 ORDER BY 1',
		'child plan', 'in a join');
};

subtest 'an error needs a row that gets to it' => sub {
	table_of('s text, v int, at timestamp', q{('in', 1, timestamp '2025-01-01'), ('out', 0, '4714-11-24 BC')}, 50);
	agrees_from_cache($_, $_)
	  for q{SELECT date_trunc('century', at), count(*) FROM u WHERE s LIKE 'i%' GROUP BY 1},
	  q{SELECT max(at - interval '1 day'), max(1 / v) FROM u WHERE upper(s) = 'IN'},
	  q{SELECT max(date_trunc('century', at)) FILTER (WHERE v = 1) FROM u},
	  q{SELECT count(*) FILTER (WHERE v > 1 / (SELECT 0)) FROM u WHERE s LIKE 'none'},
	  q{SELECT count(*) FILTER (WHERE s LIKE 'none' AND v > 1 / (SELECT 0)) FROM u},
	  q{SELECT max(v + 1 / (SELECT 0)), max(coalesce(v, 1 / (SELECT 0))) FROM u WHERE v + 1 > 9},
	  q{SELECT corr(1 / v, v) FILTER (WHERE s < 'o') FROM u};
	agrees(q{SELECT count(*) FROM u WHERE (SELECT 'a') LIKE 'b' AND v > 1 / (SELECT 0)}, 'heap reader', 'a condition without columns');
	fails_with(q{SELECT date_trunc('century', at), count(*) FROM u WHERE s LIKE 'o%' GROUP BY 1}, 22008, 'a time');
	fails_with(q{SELECT count(*) FILTER (WHERE v > 1 / (SELECT 0)) FROM u WHERE s LIKE 'in'}, 22012, 'an operand');
	fails_with("SELECT count($_) FROM u WHERE v = 0", 22012, "the first of a row's errors: $_")
	  for 'least(1 / v, s::int)', 'greatest(1 / v, s::int)', map { "1 / v $_ s::int" } qw(< > <= = +);
	fails_with(q{SELECT regr_count(NULL, 1 / v) FROM u}, 22012, 'an argument beside a NULL');
	fails_with(q{SELECT count(1 / v) FROM u}, 22012, 'an argument that is only counted');
};

subtest q{what a user's function sees} => sub {
	my $other = connection();
	my $query = 'SELECT watched(s), count(*) FROM u WHERE watched(s) > s AND watched(v::text) > $$$$ GROUP BY 1 ORDER BY 1';

	sql(q{
		CREATE FUNCTION watched(value text) RETURNS text LANGUAGE plpgsql STABLE COST 0.001 AS $$
		BEGIN
			ASSERT value NOT IN ('secret', '13'), 'a hidden value was seen';
			RETURN value || current_user;
		END $$;
		CREATE FUNCTION assertion_fails(query text) RETURNS text LANGUAGE plpgsql
			AS 'BEGIN EXECUTE query; RETURN NULL; EXCEPTION WHEN assert_failure THEN RETURN SQLERRM; END';
		CREATE ROLE tenant});
	table_of('owner text, s text, v int', q{('tenant', 'a', 1), ('tenant', 'b', 20), ('other', 'secret', 13)}, 100);
	sql(q{GRANT SELECT ON u TO tenant; ALTER TABLE u ENABLE ROW LEVEL SECURITY});
	for my $policy ('owner = current_user', 'upper(owner) = upper(current_user)', q{md5(owner || v % 2) <> md5('other1')},
		'owner IN (SELECT rolname FROM pg_roles)')
	{
		sql("CREATE POLICY own ON u USING ($policy); SET ROLE tenant");
		agrees_from_cache($query, "under the policy $policy");
		gives_from_cache('SELECT sum(1 / (v - 13)), max(watched(s)) FROM u WHERE 1 / (v - 13) = 0', '0|btenant', 'no error tells of a hidden row');
		sql('RESET ROLE; DROP POLICY own ON u');
	}
	is(sql('SET ROLE tenant; SELECT gpu_count_distinct(watched(s)) FROM u; RESET ROLE'), 0, 'without a policy, no row is seen');
	sql('DELETE FROM u WHERE v = 13');
	agrees_from_cache($query, 'deleted values, and another role');
	sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1');
	sql(q{INSERT INTO u VALUES ('other', 'secret', 13); SELECT gpucount_load('u', 's', 'v')}, $other);
	agrees($query, 'heap reader', 'values that only a later snapshot has');
	sql('COMMIT');
	like(sql("SELECT assertion_fails(\$q\$$query\$q\$)"), qr/hidden value/, 'and shows to the function');

	sql(q{CREATE FUNCTION peers(text) RETURNS numeric LANGUAGE plpgsql STABLE
		AS 'BEGIN RETURN (SELECT sum(price * 2) FROM t WHERE lower(s) = lower($1)); END'});
	is(sql('SELECT peers(s), gpu_mode_count(k) FROM t GROUP BY 1 ORDER BY 1; SELECT last_path()'),
		"50000.00|1000\n50500.00|1000\n98500.00|1000\nheap reader", 'a function that runs a job of its own');
	sql(q{CREATE FUNCTION slowly(int) RETURNS int LANGUAGE plpgsql STABLE AS 'BEGIN PERFORM pg_sleep(1); RETURN $1; END'});
	is(sql(q{SET statement_timeout = 100; SELECT is_cancelled('SELECT max(slowly(id)) FROM t'); RESET statement_timeout}), 't',
		'filling a table can be cancelled');
	wait_until('NOT EXISTS (SELECT FROM gpucount_activity)');
};

subtest 'past work_mem' => sub {
	my $large = 'repeat(md5(id::text), 9)';

	sql(qq{CREATE VIEW digests AS SELECT k FROM t WHERE length(repeat(md5((id * 7919 + 1)::text), 9)) > 0 AND $large > left($large, k);
		SET work_mem = '64kB'; SET hash_mem_multiplier = 1});
	agrees($_, 'given up', $_)
	  for "SELECT k, max($large) FROM t GROUP BY 1 ORDER BY 1", 'SELECT gpu_count_distinct(ln(abs(x * 2))) FROM t',
	  "SELECT count(*) FROM (SELECT DISTINCT $large FROM t) d",
	  "SELECT n, (SELECT max($large) FROM t WHERE id < n) FROM unnest('{4000, 5, 3000}'::int[]) n";
	like(sql("EXPLAIN ANALYZE SELECT max($large) FROM t"), qr/Plan Note: .* fit in work_mem/, 'EXPLAIN says why');
	like(sql("SELECT compare(\$q\$$_\$q\$)"), qr/^agrees/, $_)
	  for q{SELECT * FROM gpu_value_counts('digests', 'k')}, "SELECT max(n), count(*) FROM (SELECT count(*) AS n FROM t GROUP BY $large) g";
	sql('RESET work_mem; RESET hash_mem_multiplier');
	agrees_from_cache("SELECT k, max($large) FROM t GROUP BY 1 ORDER BY 1", 'within it');
};

subtest 'parameters' => sub {
	my $query = q{SELECT to_char(at AT TIME ZONE $1, $2), max(date_trunc($3, at + $4)), sum(price * $5) FROM t WHERE s LIKE $6 GROUP BY 1 ORDER BY 1};

	sql("SET plan_cache_mode = force_generic_plan; PREPARE p(text, text, text, interval, numeric, text) AS $query");
	for my $values (q{'UTC', 'MM', 'day', '1 day', 2, '%'}, q{'Asia/Kathmandu', 'HH24', 'minute', '7 s', 0.125, 'O%'},
		q{'CEST', 'MI', 'hour', '-1 month', 'NaN', '_o%'}, q{NULL, NULL, NULL, NULL, NULL, '%'}, q{'nowhere', 'MM', 'never', '0', 1, ''})
	{
		my $stock = sql("SET gpucount.enable = off; PREPARE stock(text, text, text, interval, numeric, text) AS $query;
			EXECUTE stock($values); DEALLOCATE stock; RESET gpucount.enable");

		is(sql("SELECT reset_last_job() \\gset\nEXECUTE p($values); SELECT last_path()"), $stock . ($stock && "\n") . 'heap reader', $values);
	}
	sql('RESET plan_cache_mode');
	agrees_from_cache("SELECT n, (SELECT $_) FROM generate_series(0, 3) n", "rescanned: $_")
	  for 'max(left(s, n)) FROM t', 'sum(price * n) FROM t WHERE v % 4 = n', 'sum(100 / n + v) FILTER (WHERE n > 0) FROM t',
	  q{count(DISTINCT date_bin((n + 1) * interval '1 day', at, '2025-01-01')) FROM t WHERE id < 500};
	agrees_from_cache($_, $_)
	  for 'SELECT now()::date, count(*) FROM t WHERE at::date + k < now()::date GROUP BY 1',
	  'SELECT length(current_user), sum(v * length(current_user)) FROM t WHERE v > length(current_user) GROUP BY 1',
	  q{SELECT 'Oslo'::text, 2, lower(s), sum(v * 2) FROM t WHERE s = 'Oslo' AND k + 2 = 2 GROUP BY 1, 2, 3},
	  q{SELECT lower(s), v + 1, count(*) FROM t WHERE lower(s) = 'oslo' AND v + 1 = 5 GROUP BY 1, 2},
	  'SELECT (SELECT 3), count(*) FROM t WHERE v > (SELECT 3) GROUP BY 1',
	  'SELECT lower(s), percentile_cont(ARRAY[0.1, (SELECT 0.7)]) WITHIN GROUP (ORDER BY length(s) * v) FROM t GROUP BY 1 ORDER BY 1';
};

subtest 'clock changes' => sub {
	my %changes = ('America/Sao_Paulo' => '2017-10-15 03:00Z', 'Australia/Lord_Howe' => '2018-03-31 15:00Z',
		'Pacific/Apia' => '2011-12-30 10:00Z', 'Africa/Monrovia' => '1972-01-07 00:44:30Z', 'America/St_Johns' => '2006-10-29 02:31Z');

	for my $zone (sort keys %changes) {
		sql("SET TimeZone = '$zone'; DROP TABLE IF EXISTS u; CREATE TABLE u AS SELECT id, at, at::timestamp AS local FROM
			generate_series(-400, 400) id, LATERAL (SELECT timestamptz '$changes{$zone}' + id / 2 * interval '15 min' - id % 2 * interval '1 us') one(at);
			VACUUM ANALYZE u");
		agrees_from_cache(qq{SELECT id, at + interval '1 day', at - interval '1 day 30 min', local::timestamptz, local AT TIME ZONE '$zone',
			extract(hour FROM at), to_char(at, 'DD HH24 TZ'), date_trunc('day', at, '$zone'), (at + interval '1 day')::date,
			date_trunc('hour', local::timestamptz + interval '1 day') FROM u GROUP BY 1, 2, 3, 4, 5, 6, 7, 8, 9, 10 ORDER BY 1}, $zone);
	}
	sql('RESET TimeZone');
};

subtest 'the ends of time' => sub {
	table_of('k int, day date, local timestamp, at timestamptz', q{
		(1, date '300000-01-01', timestamp '294276-12-31 23:00', timestamptz '294276-12-31 23:00Z'), (2, '300000-01-01', 'infinity', 'infinity'),
		(3, '4714-11-24 BC', '4714-11-24 BC', '4714-11-24 00:00Z BC'), (4, '4714-11-24 BC', '4714-11-24 BC', '-infinity'),
		(5, 'infinity', '-infinity', '2025-01-01'), (6, NULL, '2025-01-01', '2025-01-01'), (7, '2025-01-01', NULL, NULL)});
	for my $zone (qw(America/Lima Asia/Tokyo)) {
		my $compared = 'SELECT k, day < at, at <= day, local = day, local > at, day IS DISTINCT FROM local FROM u WHERE k %s GROUP BY 1, 2, 3, 4, 5, 6 ORDER BY 1';

		sql("SET TimeZone = '$zone'");
		agrees(sprintf($compared, "= $_"), 'given up', "times that compare but cannot be cast, in $zone, row $_") for 1 .. 4;
		agrees_from_cache(sprintf($compared, '> 4'), 'and other rows of their table');
		agrees_from_cache(q{SELECT coalesce(at < date '300000-01-01', false), count(*) FROM u GROUP BY 1 ORDER BY 1}, 'and such a constant');
	}
	sql('RESET TimeZone');
};

subtest 'totals' => sub {
	my $exact = 'sum(price), avg(price * v), stddev(price), var_pop(v), sum(span), avg(span), sum(price::money)';
	my $floats = 'SELECT sum(x), avg(x), stddev(x), corr(x, id), regr_slope(x, v), sum(x::real) FROM parted';

	sql(q{CREATE TABLE parted (LIKE t) PARTITION BY LIST (k); CREATE TABLE low PARTITION OF parted FOR VALUES IN (0, 1);
		CREATE TABLE high PARTITION OF parted DEFAULT; INSERT INTO parted TABLE t; VACUUM ANALYZE parted});
	agrees_from_cache("SELECT lower(s), $exact FROM parted WHERE v % 3 > 0 GROUP BY 1 ORDER BY 1", 'over partitions');
	agrees("SELECT lower(s), $exact, sum(price) FILTER (WHERE v > 3) FROM t WHERE xmin <> 0 GROUP BY 1 ORDER BY 1", 'child plan', 'from a child plan');

	like(sql("SELECT compare(\$q\$$_\$q\$)"), qr/^agrees/, $_)
	  for 'SELECT count(*), max(v) FROM (SELECT v, sum(price) FROM t GROUP BY 1 ORDER BY 2, 1 LIMIT 4) top',
	  'SELECT k, v, sum(price - 25) FROM t GROUP BY ROLLUP (k, v) ORDER BY 3, 1, 2 LIMIT 4 OFFSET 1';

	my $first = sql($floats);
	is(sql("BEGIN; $_; SELECT reset_last_job() \\gset\n$floats; SELECT engine IS NOT NULL AND strategy <> 'none' FROM gpucount_last_job; ROLLBACK"),
		"$first\nt", "floats are the same after: $_")
	  for 'SET gpucount.cache = on', 'SET gpucount.cache = off',
	  'SET gpucount.cache = off; SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0',
	  'DELETE FROM parted; INSERT INTO parted SELECT * FROM t ORDER BY x';

	table_of('x float8, r real', '(1e100, 16777216), (1, 1), (-1e100, 1), (1e-100, 0), (-1, 0)');
	gives_from_cache('SELECT sum(x), sum(r) FROM u', '1e-100|1.6777218e+07', 'a float sum is exact');
	table_of('x float8', '(9007199254740992), (1), (1e-300)');
	gives_from_cache('SELECT sum(x) - 9007199254740992 FROM u', 2, 'and is rounded once');
	for my $bits (20, 45, 70, 100) {
		sql(qq{DROP TABLE u; CREATE TABLE u AS SELECT n % 500 AS k, m * 2::numeric ^ e AS exact, m * 2::float8 ^ (e - 80) AS x,
			(m * 2::float8 ^ (e - 80))::real AS r
			FROM generate_series(1, 2000) n, abs(hashint4(n) % $bits) e, coalesce(CASE $bits WHEN 45 THEN hashint4(-n) & 8388607 END, hashint4(-n) / 256) m});
		gives_from_cache('SELECT sum(x), sum(r) FROM u GROUP BY k ORDER BY k',
			sql('SELECT sum(exact)::float8 / 2 ^ 80, (sum(exact)::real / 2 ^ 80)::real FROM u GROUP BY k ORDER BY k') =~ s/\n/ /gr, "so are those of values $bits bits apart");
	}
	table_of('x float8', '(1e308), (1e308), (-1e308), (5e-324)');
	gives_from_cache('SELECT sum(x), sum(x) FILTER (WHERE abs(x) < 1) FROM u', '1e+308|5e-324', 'over the whole range');
	table_of('x float8', '(1e150 / 3), (1e-230 / 3)');
	agrees_from_cache('SELECT stddev(x)::numeric::text ~ $$^2357022603$$ FROM u', 'a statistic of floats that are far apart');
	table_of('x float8', '(1e75 / 3), (1e-100 / 3)');
	agrees_from_cache('SELECT corr(x, -x) FROM u', 'and one of two arguments');
	table_of('x float8', '(1e150 / 3), (1e-300 / 3)');
	agrees('SELECT stddev(x) FROM u', 'given up', 'further apart');
	table_of('x float8', '(1e15 + 1), (1e15 + 2), (1e15 + 3)');
	gives_from_cache('SELECT variance(x), corr(x, -x), regr_slope(2 * x, x) FROM u', '1|-1|2', 'statistics lose nothing to an offset');
	table_of('k int, x float8', q{(1, '-0'::float8), (1, '-0'), (2, '-0'), (2, '0'), (3, 1), (3, -1), (4, NULL), (5, 7), (6, 'NaN')});
	agrees_from_cache('SELECT k, sum(x), avg(x), sum(x::real), var_samp(x), var_pop(x), corr(x, k), regr_avgy(x, k), regr_r2(k, x),
		covar_pop(x, x) FROM u GROUP BY 1 ORDER BY 1', 'zeros, NULLs and single rows');
	table_of('k int, n numeric', q{(1, 'NaN'::numeric), (1, 1), (2, 'Infinity'), (2, 1.50), (3, 'Infinity'), (3, '-Infinity'), (4, 1e60),
		(4, 1e-60), (5, 2.50), (5, 3), (6, NULL), (7, '-Infinity'), (8, 0.00)});
	agrees_from_cache('SELECT k, sum(n), avg(n), variance(n), stddev_pop(n), sum(n * 2), sum(DISTINCT n) FROM u GROUP BY 1 ORDER BY 1',
		'numerics that are long or not finite');
	table_of('m money, i interval', q{('92233720368547758.07'::money, interval '170000000 years')}, 2);
	fails_with('SELECT sum(m) FROM u', 22003, 'money overflows') if sql('SHOW server_version_num') >= 150008;
	fails_with('SELECT sum(i) FROM u', 22008, 'intervals overflow');
	return if sql('SHOW server_version_num') < 170000;
	table_of('at timestamp, i interval', q{(timestamp '2025-01-01 10:00', interval 'infinity'), ('-infinity', '1 day'), ('2025-02-01', '0')});
	agrees('SELECT sum(i), avg(i) FROM u', 'given up', 'an infinite interval');
	agrees_from_cache(q{SELECT at - interval 'infinity', at - timestamp '2025-01-01', i > '1 day' OR i IS NULL FROM u GROUP BY 1, 2, 3 ORDER BY 2},
		'and expressions that take or give one');
};

subtest 'in parts' => sub {
	restart_cluster('gpucount.memory_limit = 32MB');
	my $sums = join ', ', map { "sum(price * $_) s$_" } 1 .. 5;

	sql('CREATE TABLE large AS SELECT n, (n % 1000 * 0.01)::numeric(6, 2) AS price, n / 8.0::float8 AS x FROM generate_series(1, 200000) n;
		VACUUM ANALYZE large');
	agrees("SELECT n * 7919 % 150001, sum(x), variance(price), $sums FROM large GROUP BY 1 HAVING min(n) % 997 = 0 ORDER BY 1", 'heap reader', 'totals');
	strategy_is(qr/merge/, 'totals');
};

done_testing();
