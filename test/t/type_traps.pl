#!/usr/bin/perl
# Where counting by a dictionary's ids could go wrong: spellings, stored forms, DDL, and values that no row has.
use strict;
use warnings;

use FromCache qw(agrees_from_cache gives_from_cache);
use GpuCountTest qw(:all);
use Test::More;

local $ENV{LC_ALL} = 'C.UTF-8';
my $cluster = start_cluster();
require_icu();
sql(q{CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)});

# Table t has each value 100 times, with its place in the list as k.
sub table_of {
	my ($type, $values) = @_;

	return sql(qq{
		DROP TABLE IF EXISTS t CASCADE;
		CREATE TABLE t (k int, v $type);
		INSERT INTO t SELECT k, list[k]
			FROM (SELECT ARRAY[$values]::$type\[]) given (list), generate_subscripts(list, 1) k, generate_series(1, 100)});
}

my $CITIES = q{'Oslo', 'OSLO', 'oslo', 'Rome'};
my $GROUPS = 'SELECT v, count(*) FROM t GROUP BY v ORDER BY v';

subtest 'equality and order' => sub {
	table_of('text', $CITIES);
	gives_from_cache('SELECT count(DISTINCT v COLLATE caseless), count(DISTINCT v) FROM t', '2|4', 'a collation has its equality');
	gives_from_cache(q{SELECT count(*) FILTER (WHERE v = 'osLO' COLLATE caseless), count(*) FILTER (WHERE v = 'osLO') FROM t},
		'300|0', 'in a comparison too');
	table_of('text', q{'b', 'A', 'a', 'Z'});
	gives_from_cache('SELECT min(v COLLATE "en-x-icu"), max(v COLLATE "en-x-icu"), min(v COLLATE "C"), max(v COLLATE "C") FROM t',
		'a|Z|A|b', 'and its order');
	agrees_from_cache('SELECT ' . join(', ', map { qq{gpu_distinct(v COLLATE "$_-x-icu")} } qw(en sv da de fr cs)) . ', min(v) FROM t',
		'more orders than are kept');
	table_of('bpchar', q{'ab', 'ab ', 'ab  '});
	gives_from_cache(q{SELECT count(DISTINCT v), count(*) FILTER (WHERE v = 'ab') FROM t}, '1|300', 'blank padding');
	table_of('varchar', q{'ab', 'ab ', 'ab  '});
	gives_from_cache(q{SELECT count(DISTINCT v), count(DISTINCT v::bpchar), count(*) FILTER (WHERE v = 'ab'::bpchar) FROM t},
		'3|1|300', 'one column as two types');
	table_of('numeric', '2, 2.0, 2.000');
	gives_from_cache('SELECT count(DISTINCT v), count(*) FILTER (WHERE v = 2) FROM t', '1|300', 'scale');
	is(sql('SELECT sum(v) FROM t'), '600.000', 'which a sum keeps');
	for my $type (qw(float4 float8)) {
		table_of($type, q{'0', '-0', 'NaN', '-NaN', '-1'});
		gives_from_cache(q{SELECT count(DISTINCT v), max(v), min(v), count(*) FILTER (WHERE v = 0), count(*) FILTER (WHERE v = 'NaN') FROM t},
			'3|NaN|-1|200|200', "$type: zeros and NaN");
	}
	table_of('name', $CITIES);
	agrees_from_cache(q{SELECT count(*) FILTER (WHERE v = 'Oslo'::text), count(*) FILTER (WHERE 'P'::text < v),
		count(*) FILTER (WHERE v = 'oslo' COLLATE caseless) FROM t}, 'name against text');
	table_of('int', '9, 10, 11, NULL');
	agrees_from_cache('SELECT count(*) FILTER (WHERE v > 10.0), count(*) FILTER (WHERE v IN (9.5, 11.0)), count(*) FILTER (WHERE v <= 9.5::float4) FROM t',
		'an integer against other numbers');
};

subtest 'spellings' => sub {
	table_of('numeric', '2, 2.0, 2.00, 2.000, 3');
	sql(q{SELECT gpucount_load('t', 'k', 'v'); DELETE FROM t WHERE k = 1});
	my $all = 'min(v), max(v), mode() WITHIN GROUP (ORDER BY v), gpu_mode(v), gpu_modes(v), gpu_distinct(v)';
	gives_from_cache("SELECT v, $all FROM t WHERE k IN (1, 3) GROUP BY v", '2.00|2.00|2.00|2.00|2.00|{2.00}|{2.00}',
		'not of a deleted or rejected row');
	gives_from_cache('SELECT v, min(v), gpu_distinct(v) FROM t WHERE k < 5 GROUP BY k, v ORDER BY k',
		'2.0|2.0|{2.0} 2.00|2.00|{2.00} 2.000|2.000|{2.000}', 'nor of another group');
	gives_from_cache('SELECT v, gpu_modes(k) FROM t WHERE k > 3 GROUP BY v ORDER BY v', '2.000|{4} 3|{5}', 'beside a list alone');
	gives_from_cache('SELECT gpu_mode(v) FILTER (WHERE k = 3), max(v) FILTER (WHERE k = 2) FROM t', '2.00|2.0', 'with FILTER');
	table_of('float8', q{'0', '-0'});
	gives_from_cache('SELECT v, max(v), gpu_mode(v) FROM t GROUP BY k, v ORDER BY k', '0|0|0 -0|-0|-0', 'each zero');
	table_of('numeric', '1, 2');
	gives_from_cache('SELECT v, min(v), gpu_mode(v) FROM t GROUP BY v ORDER BY v', '1|1|1 2|2|2', 'no value has two');
	sql('UPDATE t SET v = 1.0 WHERE k = 2');
	gives_from_cache('SELECT v, count(*) FROM t WHERE k = 2 GROUP BY v', '1.0|100', 'and then one has');
	table_of('numeric', '2, 2.0');
	gives_from_cache('SELECT k FROM t GROUP BY k ORDER BY min(v), k DESC LIMIT 1', 2, 'equal extremes tie');
};

subtest 'stored forms' => sub {
	my $long = q{repeat('long text ', 500)};

	table_of('text', 'NULL');
	sql("ALTER TABLE t ALTER v SET STORAGE $_; INSERT INTO t SELECT 0, $long FROM generate_series(1, 9)") for qw(PLAIN MAIN EXTERNAL);
	sql("ALTER TABLE t ALTER v SET STORAGE EXTENDED; INSERT INTO t SELECT 0, repeat($long, 100) FROM generate_series(1, 2)");
	is(sql('SELECT count(pg_column_compression(v)), pg_relation_size(max(reltoastrelid)) > 0 FROM t, pg_class WHERE oid = t.tableoid'),
		'11|t', 'some are compressed, and some out of line');
	gives_from_cache("SELECT count(DISTINCT v), count(*) FILTER (WHERE v = $long), length(max(v)) FROM t", '2|27|500000', 'one value');
	agrees_from_cache('SELECT count(*) FROM t WHERE v = (SELECT v FROM t WHERE length(v) > 5000 LIMIT 1)', 'such an operand');
	agrees('SELECT v, count(*) FROM (TABLE t OFFSET 0) t GROUP BY v ORDER BY v', 'child plan', 'from a child plan');
	sql('CREATE TYPE boxed AS (v text); CREATE TABLE boxes AS SELECT ROW(v)::boxed AS box, ARRAY[v] AS list FROM t WHERE k = 0');
	gives_from_cache('SELECT count(DISTINCT box), count(DISTINCT list) FROM boxes', '2|2', 'inside a composite or an array');

	sql(q{
		DROP TABLE t;
		CREATE TABLE t (flag "char", short text, gone numeric, token uuid, long text, ratio float8, zone timetz, v numeric);
		INSERT INTO t SELECT nullif(chr(65 + n % 3), 'B'), repeat('s', nullif(n % 9, 5)), n, md5(nullif(n % 7, 0)::text)::uuid,
			repeat('l', 120 + nullif(n % 13, 2)), n % 4, '1:00+02', n % 6 FROM generate_series(1, 900) n;
		ALTER TABLE t DROP gone, ADD word text DEFAULT 'old', ADD id uuid DEFAULT md5('')::uuid, ADD real real DEFAULT '-0', ADD blank bytea;
		ALTER TABLE t ALTER word SET DEFAULT 'new';
		INSERT INTO t (v) VALUES (7);
		UPDATE t SET word = NULL, id = token, real = 1 WHERE v = 1});
	my $columns = 'flag, short, token, long, ratio, zone, v, word, id, real, blank';
	agrees_from_cache("SELECT $_, count(*) FROM t GROUP BY $_ ORDER BY $_", "NULLs, short headers and defaults: $_") for split /, /, $columns;
	sql(q{SELECT gpucount_evict('t')});
	agrees_from_cache("SELECT $columns, count(*) FROM t GROUP BY $columns ORDER BY $columns", 'all at once');
};

subtest 'no values' => sub {
	for my $type (qw(text numeric float8 uuid)) {
		my $query = "SELECT count(v), count(DISTINCT v), gpu_mode(v), gpu_distinct(v), count(*) FILTER (WHERE v <> ALL ('{}')),"
		  . " count(*) FILTER (WHERE v NOT IN ('@{['0' x 32]}') OR v > '@{['0' x 32]}') FROM t";

		table_of($type, 'NULL');
		agrees_from_cache($_, "$type: all NULL") for $query, $GROUPS, 'SELECT count(*) FROM (SELECT DISTINCT v FROM t) d';
		sql('TRUNCATE t');
		agrees($_, 'heap reader', "$type: no rows") for $query, $GROUPS, 'SELECT count(*) FROM (SELECT DISTINCT v FROM t) d';
	}
};

subtest 'types that change' => sub {
	sql(q{CREATE TYPE size AS ENUM ('medium', 'large')});
	table_of('size', q{'large', 'medium'});
	agrees_from_cache($GROUPS, 'an enum');
	# So many in one gap make PostgreSQL renumber them all.
	sql("ALTER TYPE size ADD VALUE 'step $_' BEFORE 'large'; INSERT INTO t VALUES (0, 'step $_')") for 1 .. 30;
	sql(q{ALTER TYPE size ADD VALUE 'small' BEFORE 'medium'; INSERT INTO t VALUES (0, 'small'); ALTER TYPE size RENAME VALUE 'large' TO 'big'});
	agrees_from_cache($GROUPS, 'with values added before others');
	gives_from_cache(q{SELECT min(v), max(v), count(*) FILTER (WHERE v < 'step 3') FROM t}, 'small|big|103', 'its extremes');

	sql('CREATE TYPE pair AS (a int, b text); CREATE DOMAIN checked AS pair; CREATE TYPE pairs AS RANGE (subtype = pair)');
	table_of('pair', q{'(1,z)', '(2,y)', '(3,y)'});
	sql('ALTER TABLE t ADD list checked[], ADD span pairs; UPDATE t SET list = ARRAY[v], span = pairs(v, NULL)');
	my $distinct = 'SELECT count(DISTINCT v), count(DISTINCT list), count(DISTINCT span), (gpu_mode(v)).b FROM t';
	gives_from_cache($distinct, '3|3|3|z', 'a composite');
	sql('ALTER TYPE pair DROP ATTRIBUTE a');
	gives_from_cache($distinct, '2|2|2|y', 'without its first field');
	sql(q{ALTER TYPE pair ADD ATTRIBUTE c int; INSERT INTO t (v) VALUES ('(y,)'), ('(y,1)')});
	gives_from_cache($distinct, '3|2|2|y', 'with another');

	# The dictionary gets values that cannot be read as the type that is left.
	sql(qq{
		BEGIN;
		ALTER TYPE pair ADD ATTRIBUTE d int;
		INSERT INTO t (v, list) SELECT v, ARRAY[v] FROM (SELECT ROW('y', 1, n)::pair FROM unnest('{2147483644, 2147483646, 4609}'::int[]) n) s(v);
		$distinct;
		ROLLBACK;
		ALTER TYPE pair ADD ATTRIBUTE d text});
	gives_from_cache($distinct, '3|2|2|y', 'a field that was rolled back, and one of another type in its place');

	for my $change (
		[ 'varchar(9)', $CITIES, 'text' ], [ 'text', $CITIES, 'text COLLATE caseless' ], [ 'text', q{'a', 'a '}, 'bpchar' ],
		[ 'int', '-1, 7', 'oid' ], [ 'oid', '4294967295, 7', 'int' ], [ 'cidr', q{'10/8', '9/8'}, 'inet' ],
		[ 'numeric(5, 1)', '1, 2', 'numeric' ]) {
		my ($from, $values, $to) = @$change;
		my $query = 'SELECT count(*), min(k) FROM t GROUP BY v ORDER BY v';

		table_of($from, $values);
		agrees_from_cache($query, $from);
		my $file = sql(q{SELECT pg_relation_filenode('t')});
		is(sql("ALTER TABLE t ALTER v TYPE $to; SELECT pg_relation_filenode('t')"), $file, 'no rewrite');
		agrees_from_cache($query, "as $to");
	}
};

subtest 'a plan that is older than its type' => sub {
	my $query = q{SELECT count(DISTINCT v), count(*) FILTER (WHERE v = (SELECT v FROM t WHERE k = 3 LIMIT 1)) FROM t};

	sql('CREATE TYPE stamped AS (n int, writer xid)');
	table_of('stamped', join ', ', map { "'($_,1)'" } 1 .. 9);
	sql('PREPARE threes AS ' . $query =~ s/count[(]DISTINCT v[)]/gpu_count_distinct(v)/r);
	gives_from_cache('EXECUTE threes', '9|100', 'with only a hash function');
	sql('ALTER TYPE stamped DROP ATTRIBUTE writer');
	gives_from_cache('EXECUTE threes', '9|100', 'with an order');
	like(sql(qq{BEGIN; DECLARE early CURSOR FOR $query; ALTER TYPE stamped ADD ATTRIBUTE j json; SELECT error_of('FETCH early'); ROLLBACK}),
		qr/\A0A000 /, 'a cursor cannot be planned again');
	sql('ALTER TYPE stamped ADD ATTRIBUTE j json');
	fails_with('EXECUTE threes', '42883', 'with neither');
};

subtest 'tables that share a dictionary' => sub {
	table_of('text', $CITIES);
	sql(q{
		CREATE TABLE other (v text);
		CREATE TABLE heir (w text) INHERITS (t, other);
		INSERT INTO other VALUES ('Bern'), ('Rome');
		INSERT INTO heir (v, w) VALUES ('Rome', 'Oslo'), ('Riga', 'Bern')});
	agrees_from_cache($GROUPS =~ s/FROM t/FROM $_/r, "a child of two parents: $_") for qw(t other heir t), 'ONLY other';
	sql('ALTER TABLE heir NO INHERIT t');
	agrees_from_cache($GROUPS =~ s/FROM t/FROM $_/r, "and then of one: $_") for qw(heir other t);
	sql(q{
		CREATE TABLE parted (k int, v text) PARTITION BY LIST (v);
		CREATE TABLE north PARTITION OF parted FOR VALUES IN ('Riga', 'Bern');
		INSERT INTO parted VALUES (1, 'Riga'), (2, 'Bern');
		ALTER TABLE parted ATTACH PARTITION t DEFAULT});
	agrees_from_cache("SELECT v, count(*) FROM parted $_ GROUP BY v ORDER BY v", "a cached table becomes a partition $_")
	  for '', q{WHERE v IN ('Riga', 'Rome')}, q{WHERE v = 'Bern'};
};

subtest 'parameters and buckets' => sub {
	sql(q{
		CREATE TABLE events AS SELECT timestamptz '2020-01-01' + n % 97 * (n % 3 * interval '900 days' + '5 hours') AS at,
			'city ' || n % 11 AS city, round(n % 5, n % 2) AS price FROM generate_series(1, 2000) n});
	agrees_from_cache("SELECT date_trunc('$_', at), min(city), count(DISTINCT price) FROM events WHERE city > 'city 3' AND at > '2020-01-09'"
		  . " OR price = 2 GROUP BY 1 ORDER BY 1", "by $_") for qw(minute year);
	agrees_from_cache(q{SELECT at::date, city, count(*) FROM events WHERE city <> 'city 1' GROUP BY 1, 2 ORDER BY 3 DESC, 2, 1 LIMIT 9},
		'a bucket and a text key');
	agrees_from_cache(qq{SELECT wanted, ($_) FROM unnest('{city 1, none, NULL, city 7, city 1}'::text[]) wanted}, 'rescans')
	  for 'SELECT count(DISTINCT price) FROM events WHERE city = wanted', 'SELECT max(city) FROM events WHERE city < wanted',
	  'SELECT count(*) FROM (SELECT DISTINCT price, city FROM events WHERE city >= wanted) d',
	  'SELECT city FROM events WHERE city > wanted GROUP BY city ORDER BY count(*), city LIMIT 1';
	sql(q{SET plan_cache_mode = force_generic_plan;
		PREPARE some_cities(varchar[], int) AS SELECT count(*), max(city) FROM events WHERE city = ANY ($1) AND price >= $2});
	for my $arguments (q{'{city 1, city 2, none}', 2}, q{'{}', 0}, 'NULL, 0', q{'{city 9, NULL}', NULL}) {
		my $execute = "EXECUTE some_cities($arguments)";

		gives_from_cache($execute, sql("SET gpucount.enable = off; DISCARD PLANS; $execute; RESET gpucount.enable; DISCARD PLANS"), $execute);
	}
	sql('RESET plan_cache_mode');
};

subtest 'rows that are not from the heap reader' => sub {
	table_of('numeric', '1, 2.0');
	if (has_module('file_fdw')) {
		sql(q{
			CREATE EXTENSION file_fdw;
			CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
			COPY (VALUES (3, 2.00), (3, 1.5)) TO PROGRAM 'cat >far';
			CREATE FOREIGN TABLE far () INHERITS (t) SERVER files OPTIONS (filename 'far')});
		agrees_from_cache('SELECT trim_scale(v), count(*), max(k) FROM t WHERE v > 1 GROUP BY v ORDER BY v', 'a foreign child');
		gives_from_cache('SELECT v FROM t WHERE k = 3 GROUP BY v ORDER BY v', '1.5 2.00', 'has its own spellings');
	}

	my $long_values = q{SELECT md5(gpu_mode(v)), gpu_count_distinct(v) FROM (SELECT repeat(md5((n % 700)::text), %s) FROM generate_series(1, 900) n) s(v)};
	sql('SET gpucount.min_rows = 10000');
	agrees($long_values =~ s/%s/10/r, 'child plan in the backend', 'few rows stay in the backend');
	agrees($long_values =~ s/%s/1000/r, 'child plan', 'unless their values are long');
	sql('RESET gpucount.min_rows');
	agrees('SELECT count(DISTINCT ctid), max(ctid), count(DISTINCT tableoid), count(DISTINCT xmin::text) FROM ONLY t', 'child plan', 'system columns');
	agrees('SELECT count(DISTINCT t), count(t) FROM ONLY t', 'child plan', 'whole rows');
};

subtest 'what is left to PostgreSQL' => sub {
	table_of('text', $CITIES);
	agrees_from_cache("SELECT count(*), max(v) FROM t WHERE $_", $_)
	  for q{v LIKE 'O%'}, q{v ~<~ 'P'}, q{v IS DISTINCT FROM 'Rome'}, q{lower(v) = 'oslo'}, q{v::varchar(1) = 'O'};
	agrees_from_cache("SELECT v, count(*) FROM t GROUP BY v $_ LIMIT 2", $_)
	  for 'ORDER BY v USING ~>~', 'ORDER BY v COLLATE "en-x-icu"', q{HAVING max(v COLLATE caseless) < 'p' ORDER BY v DESC};
	agrees('SELECT mode() WITHIN GROUP (ORDER BY (k, v)) FROM t', 'no job', 'anonymous records');
	table_of('numeric', '1e400, 1e-400, 1');
	sql(q{SELECT gpucount_load('t', 'v')});
	gives_from_cache('SELECT count(*) FROM t WHERE v > 0::float8', 200, 'a numeric beyond the range of float8');
	sql('DELETE FROM t WHERE k < 3');
	agrees_from_cache('SELECT count(*) FROM t WHERE v > 0::float8', 'and one that only the dictionary has');
};

subtest 'types without equality' => sub {
	table_of('json', q{'{}', '[1]', NULL});
	sql('ALTER TABLE t ADD place point; UPDATE t SET place = point(k, k) WHERE k > 2');
	is(sql(q{SELECT gpucount_load('t', 'v', 'place')}), 300, 'can be loaded');
	counted_from('SELECT count(v), count(*) FILTER (WHERE place IS NULL) FROM t', '*/*/0', 'and counted');
	table_of('pair', q{'(,,)', '(a,,)', NULL});
	agrees_from_cache('SELECT count(v), count(*) FILTER (WHERE v IS NULL), count(*) FILTER (WHERE v IS NOT NULL) FROM t',
		'IS NULL on a composite looks at its fields');
};

subtest 'a string type with an order of its own' => sub {
	my @operators = ([ '<', 'text_gt' ], [ '<=', 'text_ge' ], [ '=', 'texteq' ], [ '>=', 'text_le' ], [ '>', 'text_lt' ]);

	sql(q{
		CREATE FUNCTION backward_in(cstring) RETURNS backward LANGUAGE internal STRICT IMMUTABLE AS 'textin';
		CREATE FUNCTION backward_out(backward) RETURNS cstring LANGUAGE internal STRICT IMMUTABLE AS 'textout';
		CREATE TYPE backward (input = backward_in, output = backward_out, like = text, category = 'S', collatable = true);
		CREATE CAST (backward AS text) WITHOUT FUNCTION AS IMPLICIT;
		CREATE FUNCTION backward_order(a backward, b backward) RETURNS int IMMUTABLE RETURN bttextcmp(b, a)});
	sql(qq{
		CREATE FUNCTION backward_$_->[1](backward, backward) RETURNS boolean LANGUAGE internal STRICT IMMUTABLE AS '$_->[1]';
		CREATE OPERATOR $_->[0] (function = backward_$_->[1], leftarg = backward, rightarg = backward)}) for @operators;
	sql('CREATE OPERATOR CLASS backward DEFAULT FOR TYPE backward USING btree AS FUNCTION 1 backward_order, FUNCTION 4 btequalimage, '
		  . join ', ', map { "OPERATOR $_ $operators[$_ - 1][0]" } 1 .. @operators);
	table_of('backward', q{'b', 'a', 'c'});
	gives_from_cache("$GROUPS LIMIT 2", 'c|100 b|100', 'as a key');
	gives_from_cache(q{SELECT gpu_distinct(v), min(v), count(*) FILTER (WHERE v < 'a') FROM t}, '{c,b,a}|a|200', 'min() is that of text');
	gives_from_cache('SELECT gpu_mode(v) FROM t GROUP BY k ORDER BY 1 LIMIT 2', 'a b', 'and a mode is returned as text');
};

subtest 'more values than a dictionary takes' => sub {
	sql(q{
		CREATE TABLE huge AS SELECT n, md5(n::text)::uuid AS id, (n % 3)::text AS kind FROM generate_series(1, 1000) n;
		ANALYZE huge;
		UPDATE pg_class SET reltuples = 3e8 WHERE oid = 'huge'::regclass});
	agrees('SELECT count(DISTINCT id) FROM huge', 'no job', 'are left to PostgreSQL');
	counted_from('SELECT count(DISTINCT id) FROM huge WHERE n < 100', '0/0/0', 'unless few of them reach the node',
		path => 'child plan', note => qr/more distinct values/);
	agrees_from_cache('SELECT kind, count(id) FROM huge GROUP BY 1 ORDER BY 1', 'or only their NULLs matter');
	is(sql(q{SELECT gpucount_load('huge', 'id')}), 0, 'and are not loaded');
	agrees_from_cache('SELECT count(DISTINCT kind), count(DISTINCT n) FROM huge', 'other columns are');
};

subtest 'only the NULLs of large values' => sub {
	sql(q{
		CREATE TABLE documents (k int, body text);
		ALTER TABLE documents ALTER body SET STORAGE EXTERNAL;
		INSERT INTO documents SELECT n % 4, CASE WHEN n % 5 > 0 THEN repeat(n::text, 200000) END FROM generate_series(1, 140) n});
	agrees_from_cache($_, $_) for 'SELECT k, count(body) FROM documents GROUP BY 1 ORDER BY 1', 'SELECT sum(k) FROM documents WHERE body IS NULL';
	is(sql(q{SELECT count(*) FROM gpucount_cache WHERE relation = 'documents'::regclass}), 1, 'are cached without the values');
	agrees_from_cache('SELECT count(body), count(DISTINCT body) FROM documents', 'which another query still gets');
};

subtest 'a server encoding other than UTF-8' => sub {
	plan skip_all => 'a module is missing' if !has_module('utf8_and_iso8859');
	sql(q{CREATE DATABASE latin ENCODING 'LATIN9' LOCALE 'C' TEMPLATE template0});
	my $query = q{SELECT string_agg(v, '' ORDER BY place), max(n) FROM (SELECT v, n, row_number() OVER () AS place FROM (
		SELECT v COLLATE "%s", count(*) AS n FROM t WHERE v <> 'é' GROUP BY 1 ORDER BY 1) g) numbered};

	is( $cluster->safe_psql(
			'latin', join ';', q{SET client_encoding = 'UTF8'; CREATE EXTENSION gpucount},
			q{CREATE TABLE t AS SELECT v FROM unnest('{z, é, €, ä, a, ÿ}'::text[]) v, generate_series(1, 100)},
			(map { sprintf $query, $_ } qw(C de-x-icu)), 'SELECT cached_blocks > 0 AND heap_blocks = 0 FROM gpucount_last_job'),
		"az€äÿ|100\n€aäÿz|100\nt", 'the order of its bytes, and that of ICU');
};

done_testing();
