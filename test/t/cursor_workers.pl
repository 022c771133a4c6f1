#!/usr/bin/perl
# The heap reader has workers under a cursor too, which is how a shard gets its queries.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

my $node = start_cluster('max_parallel_workers_per_gather = 2', 'min_parallel_table_scan_size = 8kB');
my $query = 'SELECT s, count(*), sum(v) FROM t GROUP BY s ORDER BY s';
sql(q{
	CREATE TABLE t (v, s) AS SELECT n, 'name ' || n % 3 FROM generate_series(1, 20000) n;
	CREATE TABLE log (n bigint);
	CREATE FUNCTION logged(n bigint) RETURNS bigint LANGUAGE sql AS 'INSERT INTO log VALUES (n) RETURNING n';
	CREATE ROLE reader;
	CREATE FUNCTION open_cursor(query text, c refcursor = 'c') RETURNS void SECURITY DEFINER LANGUAGE plpgsql
		AS 'BEGIN OPEN c FOR EXECUTE query; END';
	ANALYZE t});
my $stock = sql("SET gpucount.enable = off; $query; RESET gpucount.enable");

sub fetches {
	my ($statements, $rows, $workers, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	sql(q{SELECT gpucount_evict('t'), reset_last_job()});
	is(sql("BEGIN; $statements; ROLLBACK") =~ s/\A\n//r, $rows, $name);
	return is(sql('SELECT workers, heap_blocks > 0 FROM gpucount_last_job'), "$workers|t", "$name: workers");
}

fetches("DECLARE c CURSOR FOR $query; FETCH 1 c; INSERT INTO log VALUES (1); FETCH ALL c", $stock, 2, 'a write between fetches');
fetches("DECLARE c CURSOR FOR $query; DELETE FROM t WHERE v < 500; FETCH ALL c", $stock, 2, 'the snapshot of DECLARE');
fetches("DECLARE c SCROLL CURSOR FOR $query; MOVE ALL c; MOVE BACKWARD ALL c; FETCH ALL c", $stock, 2, 'a rewind');
fetches("DECLARE h CURSOR WITH HOLD FOR $query; COMMIT; BEGIN; FETCH ALL h", $stock, 2, 'a cursor that runs at COMMIT');
fetches(q{SET LOCAL gpucount.cache = off; DECLARE c CURSOR FOR SELECT (SELECT count(*) FROM t WHERE v > n) FROM generate_series(1, 2) n;
	FETCH 1 c; FETCH 1 c}, "19999\n19998", 2, 'a rescan');
fetches(q{CREATE TABLE names (s text PRIMARY KEY, odd boolean); INSERT INTO names VALUES ('name 1', true), ('name 2', false); ANALYZE names;
	DECLARE c CURSOR FOR SELECT odd, max(v) FROM t JOIN names USING (s) GROUP BY 1 ORDER BY 1; FETCH ALL c}, "f|20000\nt|19999", 2, 'a join');
fetches("SET LOCAL ROLE reader; SELECT open_cursor('$query'); FETCH ALL c", $stock, 0, 'another role fetches');
fetches('DECLARE c CURSOR FOR SELECT logged(count(v)) FROM t; FETCH ALL c', '20000', 0, 'a function that is not parallel safe');
fetches("CREATE TEMP TABLE t AS TABLE t; ANALYZE t; DECLARE c CURSOR FOR $query; FETCH ALL c", $stock, 0, 'a temporary table');

sql(qq{
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '@{[$node->host]}', port '@{[$node->port]}', dbname 'postgres');
	CREATE USER MAPPING FOR CURRENT_USER SERVER loopback;
	CREATE FOREIGN TABLE shard (v int, s text) SERVER loopback OPTIONS (table_name 't');
	CREATE FOREIGN TABLE shard_job (workers int) SERVER loopback OPTIONS (table_name 'gpucount_last_job');
	SELECT gpucount_evict('t')});
is(sql('SELECT gpu_mode(s) FROM shard; TABLE shard_job'), "name 1\n2", 'the first query of a shard');

done_testing();
