#!/usr/bin/perl
# A warm cache and a prepared plan weaken neither SERIALIZABLE nor access control.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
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
blocks_are('0/0/0', 'row security', note => qr/row security/, on => $alice);
counted_from($query, '10/0/0', 'the owner is still served from the cache');

start_paused($bob, 3, 'SELECT gpu_count_distinct(v) FROM t');
is(sql(q{SELECT phase FROM gpucount_activity JOIN pg_locks USING (pid) WHERE NOT granted}), 'reading', 'a job is listed');
is(sql('SELECT count(*) FROM gpucount_activity', $alice), 0, 'but not to another role');
sql('GRANT pg_monitor TO analyst');
is(sql('SELECT count(*) FROM gpucount_activity', $alice), 1, 'unless it has pg_monitor');
is(resume($bob), 7, 'the job ends');

done_testing();
