#!/usr/bin/perl
# Expressions as keys, arguments and conditions, from the cache.
use strict;
use warnings;

use FromCache qw(agrees_from_cache gives_from_cache);
use GpuCountTest qw(:all);
use Test::More;

start_cluster();
sql(q{
	SET TimeZone = 'Europe/Oslo';
	CREATE TABLE t AS SELECT
		nullif(n % 4, 0) AS k, nullif(abs(hashint4(n)) % 30, 7) - 9 AS v, (n % 5)::smallint AS q, hashint8extended(n, 0) AS big,
		(ARRAY['Oslo', 'OSLO', 'Rome', '/a/b/1', '/a/c/22', '', NULL])[1 + n % 7] AS s, (n % 50)::text::varchar(5) AS digits,
		nullif(hashint4(n) / 2147483648::float8, 0) AS x, ((n % 41 - 20) / 4.0)::real AS r,
		nullif(n * 37 % 1000 * 0.01, 0.37)::numeric(10, 2) AS price, (n % 11 * 0.01)::numeric(3, 2) AS discount,
		(ARRAY[2, 2.0, 2.000, -7.5, NULL])[1 + n % 5] AS free, jsonb_build_object('a', n % 9) AS document,
		CASE WHEN n % 97 > 0 THEN timestamptz '2024-12-20 00:00Z' + n * interval '97 minutes 3.5 s' END AS at,
		timestamptz '2024-12-21 00:00Z' + n * interval '97 minutes' + n % 13 * interval '5 hours' AS later,
		date '2025-01-01' + n % 400 AS day, n % 3 * interval '1 month' + n % 8 * interval '7 hours' AS span, n % 3 = 0 AS flag
	FROM generate_series(1, 5000) n;
	CREATE FUNCTION shout(text) RETURNS text LANGUAGE plpgsql STABLE AS 'BEGIN RETURN upper($1) || ''!''; END';
	VACUUM ANALYZE});

my @keys = (
	'lower(s)', q{split_part(s, '/', 3)}, 'shout(s)', 'digits::int', 'length(s) + v', q{document ->> 'a'}, q{s || digits},
	'free::text', 'free * 2', 'free + price', 'v::text', q{'constant'::text}, 'now()::date', 'k + 1', 'v % 4', 'v / k', '-v', 'abs(v)',
	'big / 1000000000000000000', 'q * q', 'v::numeric / 3', 'floor(x * 15)::int', 'round(x * 3) + 0', 'ceil(r)', 'r * r', 'r + v',
	'(x * 4)::int', 'sqrt(abs(r))', 'round(price)', 'round(price, 1)', 'trunc(price * q, -1)', 'floor(price / 2.5)', 'price * discount',
	'(price * discount)::numeric(4, 1)', 'price::int', 'price::float8', 'price % 2', 'width_bucket(x, -0.5, 0.7, 9)',
	'width_bucket(price, 8, 1, 5)', 'ln(q + 1)', q{CASE WHEN v > 3 THEN 'high' WHEN k = 1 THEN s ELSE lower(s) END},
	'CASE k WHEN 1 THEN 1.25 WHEN 2 THEN price ELSE 0 END', q{CASE s WHEN 'Oslo' THEN v END}, 'CASE WHEN v <> 0 THEN 100 / v END',
	q{coalesce(s, digits)}, 'coalesce(k, v, 0)', 'nullif(v, k)', 'least(v, k, 2)', 'greatest(price, discount * 50)', 'greatest(s, digits)',
	'v > k', 'x < r', 'flag OR k > 2', 'k IS DISTINCT FROM v', 's IS NULL', 'v + k IN (1, 2, 3)', '(k > 1) IS NOT TRUE', 'flag::int',
	'extract(hour FROM at)', 'extract(dow FROM at)', q{date_part('month', at)}, q{to_char(at, 'YYYY-MM Dy')}, q{to_char(at, 'HH24:MI')},
	q{(at AT TIME ZONE 'Asia/Kathmandu')::date}, q{extract(hour FROM at AT TIME ZONE 'America/New_York')}, q{at AT TIME ZONE 'UTC'},
	q{date_bin('15 minutes', at, '2001-01-01 00:07Z')}, q{date_trunc('day', at, 'Australia/Lord_Howe')}, q{date_trunc('week', at + interval '1 day')},
	q{at - interval '1 month'}, 'floor(extract(epoch FROM at) / 3600) * 3600', q{to_timestamp(floor(date_part('epoch', at) / 86400) * 86400)},
	'later - at', 'extract(epoch FROM later - at)::int / 3600', 'at::date - day', 'day + k', 'extract(isodow FROM day)', 'span * 2',
	q{date_trunc('second', at)}, 'at::time', 'length(s) > length(digits)', 'length(s) <= length(digits)', 'least(length(s), length(digits))',
	q{day > now() - interval '20 years'});
for my $key (@keys) {
	my $by = $key =~ /free|CASE k|greatest\(price/ ? "($key)::text" : $key;

	agrees_from_cache("SELECT $by, count(*), sum(v) FROM t GROUP BY 1 ORDER BY 1", "key $key");
	agrees_from_cache("SELECT k, count($key), count(DISTINCT $key) FILTER (WHERE v > 0) FROM t GROUP BY 1 ORDER BY 1", "argument $key");
}

for my $condition (
	q{s LIKE '%o%'}, q{s ILIKE 'os%' AND v > 0}, q{s ~ '\d\d' OR k = 1}, q{s NOT LIKE '/%' AND lower(s) <> 'rome'}, 'v > k', 'v % 2 = 0',
	'price * q > 20', 'x * x + r > 1', q{at::date = '2025-03-30'}, 'extract(hour FROM at) BETWEEN 9 AND 17', 'later > at', 'at > day',
	q{later - at > interval '2 days'}, q{span < later - at}, 'v <> 0 AND 10 / v > 1', q{document @> '{"a": 3}'}, 'coalesce(v, 0) = 0',
	'length(s) > 100', 'digits::int = v', 'k = 2 AND v > (SELECT 3)', 'k = 3 OR v > (SELECT 3) AND s = (SELECT min(s) FROM t)')
{
	agrees_from_cache("SELECT k, count(*), min(s), max(lower(s)), mode() WITHIN GROUP (ORDER BY v * 2) FROM t WHERE $condition GROUP BY 1 ORDER BY 1", "WHERE $condition");
	agrees_from_cache("SELECT count(*) FILTER (WHERE $condition), max(at::date) FILTER (WHERE $condition), count(DISTINCT s) FILTER (WHERE $condition) FROM t", "FILTER $condition");
}

for my $aggregates (
	'sum(price), avg(price), sum(free), avg(free)', 'sum(price * q * (1 - discount)), avg(price - v)',
	'sum(CASE WHEN v > 19 THEN 1.25 ELSE 0 END)', 'sum(price / 3), sum(big::numeric * big)', 'sum(span), avg(span), sum(later - at), avg(later - at)',
	'sum(price::money), sum(r::float8), sum(r), avg(r)', 'variance(v), stddev(v), var_pop(big), stddev_pop(price), stddev(free)',
	'sum(price) FILTER (WHERE v > 100), stddev(v) FILTER (WHERE big = hashint8extended(9, 0))', 'regr_count(x, r), count(*)',
	'round(corr(x, r)::numeric, 9), round(stddev(x)::numeric, 9), round(regr_slope(r, v)::numeric, 9), round(sum(x)::numeric, 9)',
	'sum(DISTINCT price * 2), percentile_cont(0.3) WITHIN GROUP (ORDER BY price * q), percentile_disc(0.5) WITHIN GROUP (ORDER BY later - at), sum(price)')
{
	agrees_from_cache("SELECT $aggregates FROM t", $aggregates);
	agrees_from_cache("SELECT $aggregates FROM t WHERE v + k > 1000", "$aggregates of no rows");
	agrees_from_cache("SELECT k, lower(s), $aggregates FROM t GROUP BY ROLLUP (1, 2) ORDER BY 1, 2, 3, count(*)", "$aggregates by groups");
}
agrees_from_cache('SELECT s, sum(price) FROM t GROUP BY 1 HAVING avg(price) > 4.99 ORDER BY 2 DESC LIMIT 3', 'HAVING and ORDER BY a total');
agrees_from_cache('SELECT count(*) FROM (SELECT DISTINCT lower(s), v / 2 FROM t) pairs', 'a count of distinct expressions');

gives_from_cache('SELECT sum(10 / v) FILTER (WHERE v <> 0 AND v > 9) FROM t', sql('SELECT count(*) FROM t WHERE v = 10'), 'an argument of a rejected row');
agrees_from_cache($_, $_)
  for 'SELECT count(*) FROM t WHERE q < 100 OR v > 1 / (SELECT 0)',
  'SELECT count(*) FILTER (WHERE v > 1 / (SELECT 0)) FROM t WHERE q > 100',
  q{SELECT count(*) FROM t WHERE s LIKE 'none' AND v + 1 > 1 / (SELECT 0)};
fails_with('SELECT count(*) FROM t WHERE q < 4 OR v > 1 / (SELECT 0)', 22012, 'an operand that a row gets to');
fails_with('SELECT sum(10 / v) FROM t', 22012, 'division by zero');
fails_with('SELECT max(big * 2) FROM t', 22003, 'overflow');
fails_with('SELECT max(s::int) FROM t', '22P02', 'a cast');

sql(q{CREATE VIEW in_oslo AS SELECT v FROM t WHERE s = 'Oslo'; CREATE VIEW like_oslo AS SELECT v FROM t WHERE s ILIKE 'oslo'});
for my $view (qw(in_oslo like_oslo)) {
	agrees_from_cache("SELECT * FROM gpu_value_counts('$view', 'v')", "a table function over $view");
	agrees_from_cache("SELECT * FROM gpu_histogram('$view', 'v', 4)", "a histogram over $view");
}

sql(q{CREATE VIEW computed AS SELECT k, floor(x * 50)::int AS cell, length(s) * v AS product, 7 AS seven FROM t WHERE s ILIKE '%o%'});
agrees_from_cache("SELECT * FROM gpu_$_", "a view's expressions: $_")
  for q{value_counts('computed', 'cell', ignore => 0)}, q{value_counts('computed', 'seven')}, q{histogram('computed', 'product', width => 4)},
  q{histogram('computed', 'cell', -5, 5)}, q{grouped_distinct('computed', 'cell', 'k')}, q{grouped_distinct('computed', 'k', 'product')},
  q{segment_bounds('computed', 'product', 'cell')};
sql(q{CREATE TABLE kinds AS SELECT k, 10 - k AS weight FROM generate_series(1, 3) k; VACUUM ANALYZE kinds;
	CREATE VIEW weighed AS SELECT weight, v * weight AS product FROM t JOIN kinds USING (k)});
like(sql(q{SELECT compare($$SELECT * FROM gpu_grouped_distinct('weighed', 'weight', 'product')$$)}), qr/^agrees/, 'and those over a join');

done_testing();
