#!/usr/bin/perl
# Writes and VACUUM never leave a stale row in the cache, and cost only the blocks that they touch.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(continue_process follower_pid make_gap stop_process wait_for_follower);
use Test::More;

start_cluster();
sql('CREATE EXTENSION pg_visibility');

my $query = ten_blocks();
counted_from($query, '0/0/10', 'the first query reads the heap');
counted_from($query, '10/0/0', 'the second touches no page');
counted_from($query, '10/0/0', 'nor does another connection', on => connection());
sql('VACUUM t');
counted_from($query, '10/0/0', 'a VACUUM with nothing to do costs nothing');

sql('UPDATE t SET v = 100 WHERE id = 1; VACUUM t');
counted_from($query, '9/0/1',  'a stale cache: UPDATE and VACUUM restore every bit');
counted_from($query, '10/0/0', 'the changed block is cached again');

sql('DELETE FROM t WHERE id = 100');
counted_from($query, '9/0/1',  'DELETE');
counted_from($query, '10/0/0', 'the block is cached with its bit clear');
make_gap();
counted_from($query, '10/1/0', 'without the WAL, the map proves the others');
sql('VACUUM t');
counted_from($query, '10/0/0', 'VACUUM costs no visit');
sql('UPDATE t SET v = 101 WHERE id = 1; VACUUM t');
make_gap();
counted_from($query, '8/8/2', 'without the WAL, a bit that was set again costs rechecks, and pruning a reload');
make_gap();
counted_from($query, '10/0/0', 'the map proves all');

$query = ten_blocks();
sql(q{SELECT gpucount_load('t', 'v'); INSERT INTO t SELECT n, n FROM generate_series(221, 330) n});
counted_from($query, '10/0/5', 'appended blocks');
counted_from($query, '15/0/0', 'all are cached');
sql('DELETE FROM t WHERE id > 110; VACUUM t');
counted_from($query, '5/0/0', 'VACUUM truncates the heap');

sql(q{SELECT pg_truncate_visibility_map('t'); UPDATE t SET v = 200 WHERE id = 1; VACUUM t});
make_gap();
agrees($query, 'heap reader', 'the map is truncated and rebuilt');
is(sql('SELECT cached_blocks = rechecked_blocks AND heap_blocks > 0 FROM gpucount_last_job'),
	't', 'no block is believed unchecked');
sql(q{SELECT pg_truncate_visibility_map('t')});
counted_from($query, '5/0/0', 'the WAL needs no map');

sql(q{VACUUM t; SELECT gpucount_load('t', 'v'); TRUNCATE t; INSERT INTO t SELECT n, 9 FROM generate_series(1, 110) n; VACUUM t});
counted_from($query, '0/0/5', 'TRUNCATE, and as many blocks again');

sql('BEGIN; SELECT FROM t WHERE id = 1 FOR UPDATE; COMMIT');
agrees($query, 'heap reader', 'a row lock');
blocks_are('5/0/0', 'a row lock');

# The rows of a block must line up across columns that were cached before and after its tuples moved.
my $pairs = 'SELECT id, v, count(*) FROM t GROUP BY id, v ORDER BY id, v';
ten_blocks();
sql(q{SELECT gpucount_load('t', 'v'); UPDATE t SET v = -1 WHERE id = 2; VACUUM t; SELECT gpucount_load('t', 'id')});
counted_from($pairs, '9/0/1',  'columns loaded at different times');
counted_from($pairs, '10/0/0', 'both columns are cached');

# From PostgreSQL 16, a bulk load leaves unused blocks at the end, which VACUUM neither marks nor truncates.
sql(q{CREATE TABLE bulk AS SELECT n % 7 AS v FROM generate_series(1, 250000) n; VACUUM bulk});
wait_for_follower();
counted_from('SELECT gpu_modes(v) FROM bulk', $_, 'a bulk load', note => qr/(?<=\|)\z/) for '0/0/*', '*/0/0';

# One row a block. A page of the map covers 32672 blocks.
sql(q{
	CREATE TABLE big (id int, v int, pad char(400)) WITH (fillfactor = 10);
	INSERT INTO big SELECT n, n % 7, '' FROM generate_series(0, 32699) n;
	VACUUM (FREEZE) big;
	SET max_parallel_workers_per_gather = 2});
wait_for_follower();
$query = 'SELECT v, count(*) FROM big GROUP BY v ORDER BY v';
counted_from($query, '0/0/32700', 'workers load two map pages of blocks', path => 'heap reader with workers');
counted_from($query, '32700/0/0', 'no workers start for cached blocks');
sql('SET max_parallel_workers_per_gather = 0; UPDATE big SET v = 100 WHERE id = 32672; VACUUM big');
make_gap();
counted_from($query, '32699/27/1', 'only the second map page is rechecked');
# The query finds this gap by itself, and must still give the second map page's blocks a stamp from after it.
my $follower = follower_pid();
stop_process($follower);
sql('UPDATE big SET v = 101 WHERE id = 32671; VACUUM big');
make_gap();
counted_from($query, '32699/32671/1', 'only the first map page is rechecked');
continue_process($follower);
sql('UPDATE big SET v = 102 WHERE id IN (0, 31, 32, 32671, 32672, 32699)');
counted_from($query, '32694/0/6', 'the WAL marks blocks at the edges of both');

done_testing();
