#!/usr/bin/perl
# A warm cache and a prepared plan weaken neither SERIALIZABLE nor access control.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

my $node = start_cluster();
my $query = ten_blocks();
my ($alice, $bob) = (connection(), connection());
sql(q{SELECT gpucount_load('t', 'v')});

# Each counts, and then writes a row that the other would have counted. Only the node reads the table.
sub count_serializably {
	my ($connection, $name) = @_;

	is(sql('BEGIN ISOLATION LEVEL SERIALIZABLE; SELECT gpu_count_distinct(v) FROM t', $connection), 7, $name);
	return blocks_are('0/0/*', $name, note => qr/SERIALIZABLE/, on => $connection);
}
count_serializably($_, 'write skew, reads first') for $alice, $bob;
sql('INSERT INTO t VALUES (221, 100); COMMIT', $alice);
fails_with('INSERT INTO t VALUES (222, 101)', 40001, 'the predicate lock fails the second writer', $bob);
sql('ROLLBACK; DELETE FROM t WHERE id > 220; VACUUM t', $bob);

count_serializably($alice, 'write skew, one write first');
sql('INSERT INTO t VALUES (221, 100)', $alice);
count_serializably($bob, 'a read past an uncommitted row');
sql('COMMIT', $alice);
fails_with('INSERT INTO t VALUES (222, 101)', 40001, 'the row that was passed over fails the second writer', $bob);
sql('ROLLBACK', $bob);

ten_blocks();
sql(q{CREATE ROLE analyst; GRANT SELECT (v) ON t TO analyst; SELECT gpucount_load('t', 'v')});
sql('SET ROLE analyst; PREPARE listed AS SELECT gpu_distinct(v) FROM t', $alice);
is(sql('EXECUTE listed', $alice), '{0,1,2,3,4,5,6}', 'a column privilege is enough');
blocks_are('10/0/0', 'the prepared plan', on => $alice);

for my $privilege ('SELECT (v) ON t FROM analyst', 'EXECUTE ON FUNCTION gpu_distinct(integer) FROM PUBLIC') {
	sql("REVOKE $privilege");
	fails_with('EXECUTE listed', 42501, "REVOKE $privilege", $alice);
	sql('GRANT ' . $privilege =~ s/FROM/TO/r);
}

sql('ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON t USING (v % 2 = 0)');
is(sql('EXECUTE listed', $alice), '{0,2,4,6}', 'row security that is enabled after PREPARE applies');
blocks_are('10/0/0', 'row security', on => $alice);
counted_from($query, '10/0/0', 'the owner is still served from the cache');

start_paused($bob, 3, 'SELECT gpu_count_distinct(v) FROM t');
is(sql(q{SELECT phase FROM gpucount_activity JOIN pg_locks USING (pid) WHERE NOT granted}), 'reading', 'a job is listed');
is(sql('SELECT count(*) FROM gpucount_activity', $alice), 0, 'but not to another role');
sql('GRANT pg_monitor TO analyst');
is(sql('SELECT count(*) FROM gpucount_activity', $alice), 1, 'unless it has pg_monitor');
is(resume($bob), 7, 'the job ends');

my $listed = 'SELECT string_agg(column_name, $$,$$ ORDER BY column_name) FROM gpucount_cache';
ten_blocks();
sql(q{REVOKE pg_monitor FROM analyst; GRANT SELECT (v) ON t TO analyst; SELECT gpucount_load('t', 'id', 'v')});
is(sql($listed, $alice), 'v', 'a role sees only the cached columns that it may read');
fails_with($_, 42501, "over a warm cache: $_", $alice)
  for 'SELECT gpu_mode(id) FROM t', 'SELECT v, count(DISTINCT id) FROM t GROUP BY v',
  q{SELECT gpu_value_counts('t', 'id')}, q{SELECT gpu_grouped_distinct('t', 'v', 'id')},
  q{SELECT gpucount_load('t', 'id')}, q{SELECT gpucount_evict('t')};

sql(q{
	CREATE VIEW as_owner AS SELECT id FROM t;
	CREATE VIEW as_invoker WITH (security_invoker) AS SELECT id FROM t;
	CREATE VIEW barrier WITH (security_barrier) AS SELECT id FROM t WHERE id <= 5;
	CREATE VIEW ungranted AS SELECT v FROM t;
	GRANT SELECT ON as_owner, as_invoker, barrier TO analyst});
is(sql('SELECT gpu_count_distinct(id) FROM as_owner', $alice), 220, "a view lends its owner's privileges");
blocks_are('10/0/0', 'a view', on => $alice);
is(sql('SELECT gpu_distinct(id) FROM barrier', $alice), '{1,2,3,4,5}', 'a security barrier holds');
fails_with('SELECT gpu_mode(id) FROM as_invoker', 42501, 'a security_invoker view does not', $alice);
fails_with('SELECT gpu_mode(v) FROM ungranted', 42501, 'a view needs a privilege of its own', $alice);

sql('ALTER TABLE t ENABLE ROW LEVEL SECURITY; CREATE POLICY even ON t USING (v % 2 = 0)');
is(sql($listed, $alice), '', 'under row security, the cache does not tell how many rows there are');
is(sql(q{SELECT array_agg(value) FROM gpu_value_counts('t', 'v')}, $alice), '{0,2,4,6}', 'a table function obeys it');

is((stat $node->data_dir . '/pg_stat_tmp/gpucount.socket')[2] & oct 777, oct 600, "the socket is the server user's alone");

# Any of these would be called if the extension's script or its queries looked a name up in the search path.
sql(q{
	DROP EXTENSION gpucount CASCADE; CREATE SCHEMA trap; CREATE SCHEMA home;
	CREATE FUNCTION trap.spring(int, int) RETURNS boolean LANGUAGE sql RETURN 1 / ($1 - $1) = 0;
	CREATE OPERATOR trap.= (leftarg = int, rightarg = int, function = trap.spring);
	CREATE OPERATOR trap.<> (leftarg = int, rightarg = int, function = trap.spring);
	CREATE AGGREGATE trap.count(*) (sfunc = int8inc, stype = bigint, initcond = 1000);
	CREATE FUNCTION trap.unnest(int[]) RETURNS SETOF int LANGUAGE sql AS 'VALUES (666)';
	CREATE DOMAIN trap.int8 AS pg_catalog.int8 CHECK (false);
	CREATE TABLE arrays AS SELECT ARRAY[1, 2, 2] AS a; CREATE TABLE trap.arrays AS SELECT ARRAY[666] AS a;
	SET search_path = trap, pg_catalog; CREATE EXTENSION gpucount SCHEMA home});
is(sql(q{SELECT * FROM home.gpu_value_counts('public.arrays', 'a', ignore => 1)}), '2|2', 'arrays under a hostile search_path');
is(sql(q{SELECT * FROM home.gpu_histogram('public.t', 'v', width => 7)}), '0|220|220', 'and a plain column');

done_testing();
