#!/usr/bin/perl
# A database of version 1.0 works with this library before and after ALTER EXTENSION UPDATE, and after a dump of either.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_cluster();
my @aggregates = qw(mode mode_count modes count_distinct distinct);

# Every kind of argument that 1.0 resolved.
my @arguments = (
	qw(i2 i4 i8 d ts tstz quantity dozen moment 7 3000000000 NULL::int i2+i8 i4::oid::bigint d+1 dozen::quantity),
	q{date '2020-01-01'}, q{coalesce(NULL, i2)}, q{CASE WHEN k = 0 THEN d ELSE ts END}, 'DISTINCT i4', 'i4 ORDER BY id');

# %s stands before each of our functions: for the extension's schema, or for that of the reference.
my %views = (
	(map { ("argument_$_" => 'SELECT k, ' . calls($arguments[$_], '') . ' FROM t GROUP BY k') } 0 .. $#arguments),
	sliding => 'SELECT id, ' . calls('i2', 'OVER w') . ' FROM t WINDOW w AS (ORDER BY id ROWS 5 PRECEDING)',
	value_counts => q{SELECT * FROM %s.gpu_value_counts('t', 'i4', ignore => 1, top => 4)},
	histogram => q{SELECT * FROM %s.gpu_histogram('t', 'i2', 0, 20, width => 3)},
	grouped_distinct => q{SELECT * FROM %s.gpu_grouped_distinct('t', 'k', 'quantity')},
	segment_bounds => q{SELECT * FROM %s.gpu_segment_bounds('t', 'k', 'i8')},
	array_value_counts => q{SELECT * FROM %s.gpu_array_value_counts('{3,1,3}')},
	array_histogram => q{SELECT * FROM %s.gpu_array_histogram(ARRAY(SELECT i2 FROM t), dense => false)},
	array_grouped_distinct => q{SELECT * FROM %s.gpu_array_grouped_distinct('{1,1,2}', '{4,4,5}')},
	matrix => q{SELECT * FROM %s.gpu_array_grouped_distinct('{{1,1},{2,3}}')},
	array_segment_bounds => q{SELECT * FROM %s.gpu_array_segment_bounds('{0,0,1}', '{1,2,2}')});
my @system_views = qw(status last_job cache activity);

sub calls {
	my ($argument, $suffix) = @_;

	return join ', ', map { "%s.gpu_$_($argument) $suffix AS our_$_" } @aggregates;
}

sub query_in {
	my ($schema, $view) = @_;

	return $views{$view} =~ s/%s/$schema/gr;
}

# The rows of one query for each view, as one text.
sub rows_of_all {
	my ($database, $query_for, $settings) = @_;

	return $node->safe_psql($database, join ";\n", $settings // '',
		map { "SELECT '$_', answer FROM (@{[$query_for->($_)]}) answer ORDER BY answer::text" } sort keys %views);
}

# The overloads that the calls resolve to now, and so their types.
sub resolved_calls {
	my ($database) = @_;

	return $node->safe_psql(
		$database, join ";\n",
		(map { "CREATE TEMP VIEW new_$_ AS " . query_in('counting', $_) } sort keys %views), q{
		SELECT relname, refobjid::regprocedure::text
		FROM pg_class c JOIN pg_rewrite r ON ev_class = c.oid JOIN pg_depend ON (classid, objid) = (r.tableoid, r.oid)
		WHERE relpersistence = 't' AND refclassid = 'pg_proc'::regclass ORDER BY 1, 2});
}

sub objects {
	my ($database) = @_;

	return $node->safe_psql(
		$database, q{
		SET search_path = counting, public;
		SELECT pg_describe_object(classid, objid, 0), obj_description(objid, classid::regclass::name),
			to_jsonb(p) - '{oid, pronamespace}'::text[], to_jsonb(a), pg_get_viewdef(c.oid), c.relacl
		FROM pg_depend
			LEFT JOIN pg_proc p ON (p.tableoid, p.oid) = (classid, objid)
			LEFT JOIN pg_aggregate a ON aggfnoid = p.oid
			LEFT JOIN pg_class c ON (c.tableoid, c.oid) = (classid, objid)
		WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'gpucount') ORDER BY 1})
	  =~ s/(?:counting|public)[.]//gr;
}

sub restored {
	my ($database, $copy) = @_;
	my $dump = PostgreSQL::Test::Utils::tempdir . '/dump';

	sql("CREATE DATABASE $copy");
	command_ok([ 'pg_dump', '--format=custom', "--file=$dump", $node->connstr($database) ], "$copy: pg_dump");
	command_ok([ 'pg_restore', '--exit-on-error', '--dbname=' . $node->connstr($copy), $dump ], "$copy: pg_restore");
	return $copy;
}

sql('CREATE DATABASE old');
$node->safe_psql(
	'old', join ";\n", slurp_file('test/reference.sql'), q{
	CREATE SCHEMA counting;
	CREATE EXTENSION gpucount SCHEMA counting VERSION '1.0';
	CREATE DOMAIN quantity AS int;
	CREATE DOMAIN dozen AS quantity CHECK (VALUE < 12);
	CREATE DOMAIN moment AS timestamptz;
	CREATE TABLE t AS SELECT id, id % 3 AS k, n::int2 AS i2, n AS i4, n::int8 AS i8, d, d::timestamp AS ts,
			d::timestamptz AS tstz, n::quantity AS quantity, n::dozen AS dozen, d::moment AS moment
		FROM generate_series(1, 100) id, LATERAL (SELECT id * id % 11, date '2000-01-01' + id % 7) made(n, d)},
	(map { "CREATE VIEW $_ AS " . query_in('counting', $_) } sort keys %views),
	(map { "CREATE VIEW $_ AS TABLE counting.gpucount_$_" } @system_views),
	q{CREATE VIEW loaded AS SELECT counting.gpucount_load('t', 'i4')},
	q{CREATE VIEW evicted AS SELECT counting.gpucount_evict('t')::text});

my $expected = rows_of_all('old', sub { query_in('reference', @_) }, 'SET gpucount.enable = off');
my $resolved = resolved_calls('old');
like($resolved, qr/^new_argument_7[|]counting[.]gpu_modes[(]integer[)]$/m, 'a nested domain resolves to its base type');

sub works {
	my ($database, $version, $when) = @_;
	my $run = sub { $node->safe_psql($database, @_) };

	is($run->(q{SELECT extversion FROM pg_extension WHERE extname = 'gpucount'}), $version, "$when: version");
	is(rows_of_all($database, sub { "TABLE $_[0]" }, "SET gpucount.enable = $_"), $expected, "$when: views, node $_")
	  for qw(on off);
	is(rows_of_all($database, sub { query_in('counting', @_) }), $expected, "$when: the same calls anew");
	is(resolved_calls($database), $resolved, "$when: they resolve as in 1.0");
	is($run->('PREPARE p(int2) AS SELECT pg_typeof(counting.gpu_mode($1)), counting.gpu_mode($1); EXECUTE p(5)'),
		'smallint|5', "$when: a parameter");
	is( $run->(q{
			VACUUM (FREEZE) t; SELECT count(e) FROM evicted e; TABLE loaded;
			SELECT rows FROM cache WHERE column_name = 'i4';
			SELECT status.engine, last_job.engine, (SELECT count(*) FROM activity) FROM status, last_job}),
		join("\n", 1, 100, 100, ENGINE . '|' . ENGINE . '|0'), "$when: the cache and the views of the service");
	return;
}

works('old', '1.0', 'before the update');
works(restored('old', 'from_old'), '1.1', 'restored from 1.0');
$node->safe_psql('old', 'ALTER EXTENSION gpucount UPDATE');
works('old', '1.1', 'after the update');

my $fresh = objects('postgres');
like($fresh, qr/^function gpu_mode[(]uuid[)][|]the most frequent/m, 'a new database has the new objects');
is(objects('old'), $fresh, 'an updated database has the same');

$node->safe_psql(
	'old', q{
	CREATE EXTENSION citext;
	ALTER EXTENSION gpucount SET SCHEMA public;
	CALL gpucount_declare_aggregates('citext');
	ALTER EXTENSION gpucount SET SCHEMA counting;
	CREATE VIEW words AS SELECT public.gpu_count_distinct(w::citext) AS caseless, counting.gpu_count_distinct(w),
		counting.gpu_mode(ARRAY[w]) FROM unnest('{a,A,b,b}'::text[]) w});
works(restored('old', 'from_updated'), '1.1', 'restored from 1.1');
is($node->safe_psql('from_updated', 'TABLE words'), '2|3|{b}', 'with the new overloads, and those declared for citext');

# The one kind of call that no longer resolves.
sql('CREATE DATABASE casts');
$node->safe_psql(
	'casts', q{
	CREATE EXTENSION gpucount VERSION '1.0';
	CREATE TYPE ticket AS (number int);
	CREATE FUNCTION number_of(ticket) RETURNS bigint LANGUAGE sql RETURN ($1).number;
	CREATE CAST (ticket AS bigint) WITH FUNCTION number_of AS IMPLICIT;
	CREATE VIEW by_cast AS SELECT gpu_mode('(4)'::ticket)});
like(($node->psql('casts', 'ALTER EXTENSION gpucount UPDATE'))[2],
	qr/WARNING: .* implicit cast from ticket to bigint/, q{the update warns of a user's implicit cast});
is($node->safe_psql($_, 'TABLE by_cast'), 4, "$_: a view keeps the cast") for 'casts', restored('casts', 'from_casts');

done_testing();
