#!/usr/bin/perl
# What PostgreSQL's own nodes do besides returning rows. Each rule is shown to hold for them, and then for ours.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils qw(slurp_file);
use Test::More;

my $node = start_cluster();
my $version = sql('SHOW server_version_num');
sql(q{
	CREATE TABLE t AS SELECT n AS k, n % 7 AS v, timestamp '2024-01-01' + n * interval '1 hour' AS ts
		FROM generate_series(1, 1000) n;
	CREATE MATERIALIZED VIEW unpopulated AS TABLE t WITH NO DATA;
	CREATE VIEW filtered AS SELECT * FROM t WHERE k > 3;
	CREATE VIEW locking AS SELECT * FROM t FOR UPDATE;
	CREATE ROLE reader;
	GRANT SELECT ON t, filtered TO reader;
	VACUUM ANALYZE t});

sub fails_as_stock {
	my ($query, $sqlstate, $name) = @_;
	my $error = "SELECT error_of(\$q\$$query\$q\$)";
	my $stock = sql("SET gpucount.enable = off; $error; RESET gpucount.enable");

	like($stock, qr/\A$sqlstate /, "$name: in stock");
	return is(sql($error), $stock, $name);
}

for my $query (
	'SELECT count(DISTINCT v) FROM unpopulated WHERE (SELECT false)',
	'SELECT v, count(*) FROM unpopulated GROUP BY v LIMIT 0',
	'SELECT CASE WHEN random() > 2 THEN (SELECT max(v) FROM unpopulated) END')
{
	like(sql("EXPLAIN $query"), qr/Heap Reader/, "EXPLAIN needs no rows: $query");
	fails_as_stock($query, '55000', $query);
}
is(sql('CREATE TABLE shape AS SELECT max(v) FROM unpopulated WITH NO DATA; SELECT count(*) FROM shape'), 0, 'nor does WITH NO DATA');
fails_with("SELECT * FROM gpu_value_counts('locking', 'v')", '0A000', 'a stable function locks no rows');

my $twenty = join ', ', 1 .. 20;
for (
	[ 'int4gt', 'SELECT count(DISTINCT v) FROM t WHERE k > 3' ],
	[ 'int4gt', 'SELECT count(*) FILTER (WHERE k > 3), max(v) FROM t' ],
	[ 'int4gt', 'SELECT count(*) FROM (SELECT DISTINCT v FROM t WHERE NOT k <= 3) d' ],
	[ 'int4gt', "SELECT * FROM gpu_value_counts('filtered', 'v')" ],
	[ 'int4eq', 'SELECT max(v) FROM t WHERE k IN (1, 2)' ],
	[ 'hashint4', "SELECT max(v) FROM t WHERE k IN ($twenty)" ],
	[ 'timestamp_eq', 'SELECT ts, count(*) FROM t GROUP BY ts' ],
	[ 'timestamp_eq', 'SELECT DISTINCT ts FROM t' ],
	[ 'date(timestamp)', 'SELECT ts::date, count(*) FROM t GROUP BY 1' ],
	[ 'date_trunc(text, timestamp)', "SELECT count(DISTINCT date_trunc('day', ts)) FROM t" ],
	[ 'max(int)', 'SELECT v FROM t GROUP BY v HAVING max(k) > 0' ])
{
	my ($function, $query) = @$_;

	like(sql("SELECT compare(\$q\$$query\$q\$, ordered => false)"), qr/\Aagrees.*heap reader/, $query);
	sql("REVOKE EXECUTE ON FUNCTION $function FROM PUBLIC; SET ROLE reader");
	fails_as_stock($query, '42501', "$function is revoked: $query");
	sql("RESET ROLE; GRANT EXECUTE ON FUNCTION $function TO PUBLIC");
}

my $sorted = 'SELECT v, count(*) FROM t GROUP BY v ORDER BY v';
my $moves = join '', map { "FETCH $_ FROM c; " } 3, 'BACKWARD 2', 'LAST', 'NEXT', 'PRIOR', 'FIRST', 'ALL', 'BACKWARD ALL';
for my $query (
	$sorted,
	"WITH sorted AS ($sorted) TABLE sorted",
	"($sorted) UNION ALL ($sorted DESC)",
	'SELECT v, 2 * max(k) FROM t GROUP BY v HAVING count(*) > 142 ORDER BY v LIMIT 4 OFFSET 1')
{
	my $script = "BEGIN; DECLARE c CURSOR WITH HOLD FOR $query; $moves COMMIT; $moves CLOSE c";

	like(sql("EXPLAIN $query"), qr/GpuCount/, "on the node: $query");
	is(sql($script), sql("SET gpucount.enable = off; $script; RESET gpucount.enable"), "a cursor goes backward: $query");
}

SKIP: {
	skip 'PostgreSQL 18 counts disabled nodes', 2 if $version < 180000;
	my $explain = 'EXPLAIN SELECT v, max(k) FROM t WHERE xmin <> 0 GROUP BY v';

	unlike(sql("SET gpucount.min_rows = 1; $explain"), qr/GpuCount/, 'the node costs more than HashAggregate here');
	unlike(sql("SET enable_seqscan = off; $explain; RESET ALL"), qr/GpuCount/, 'and does not win by hiding a disabled scan');
}

# A table function has no other temporary file, given that one row is all it returns.
sql('CREATE TABLE wide AS SELECT n::bigint * 1000003 AS v FROM generate_series(1, 3000000) n');
my $top = "SELECT * FROM gpu_value_counts('wide', 'v', top => 1)";
my $logged = qr/temporary file: path "base\/pgsql_tmp\/pgsql_tmp.gpucount", size \d{7,}/;
restart_cluster('gpucount.memory_limit = 32MB');
for my $min_rows (0, 2_000_000_000) {
	my $before = times_logged($logged);

	sql("SET gpucount.min_rows = $min_rows; SET log_temp_files = '10GB'; $top; SET log_temp_files = 0; $top");
	strategy_is(qr/spill/, "min_rows $min_rows");
	is(sql('SELECT engine FROM gpucount_last_job'), $min_rows ? 'backend' : ENGINE, "min_rows $min_rows: engine");
	is(times_logged($logged), $before + 1, "min_rows $min_rows: the spill is logged, if it is large enough");
}

# A process's count takes in those of the children that it has waited for.
sub bytes_read_by {
	my ($pid) = @_;

	return (slurp_file("/proc/$pid/io") =~ /rchar: (\d+)/)[0];
}

# The view's last row starts the timeout. The backend is held still in its merge until that is due.
SKIP: {
	skip 'transaction_timeout came with PostgreSQL 17', 1 if $version < 170000;
	my $postmaster = (split /\n/, slurp_file($node->data_dir . '/postmaster.pid'))[0];
	my $victim = connection();
	my $pid = sql(q{
		CREATE FUNCTION start_timeout() RETURNS bigint LANGUAGE plpgsql AS $$
		BEGIN
			SET transaction_timeout = '3s';
			RAISE LOG 'fed after reading %', pg_read_file('/proc/self/io');
			RETURN 0;
		END $$;
		CREATE VIEW timed AS TABLE wide UNION ALL SELECT start_timeout();
		SET gpucount.min_rows = 2000000000;
		SELECT pg_backend_pid()}, $victim);
	my $fed;

	send_statement($victim, "SELECT pg_sleep(10) FROM gpu_value_counts('timed', 'v', top => 1)");
	wait_until(sub { ($fed) = slurp_file($node->logfile) =~ /fed after reading rchar: (\d+)/ });
	wait_until(sub { bytes_read_by($pid) > $fed + 100_000 });
	kill 'STOP', $pid;
	sleep 3;
	my $before = bytes_read_by($postmaster) + bytes_read_by($pid);
	kill 'CONT', $pid;
	wait_until(sub { !-e "/proc/$pid" });
	my $after_timeout = bytes_read_by($postmaster) - $before;

	ok(times_logged(qr/due to transaction timeout/) && $after_timeout >= 0 && $after_timeout < 20e6,
		"transaction_timeout stops the merge of a 70 MB file: it read $after_timeout more bytes");
}

restart_cluster("shared_preload_libraries = ''");
my $ours = 'SELECT v, gpu_mode(k) FROM t GROUP BY v ORDER BY v';
is(sql("BEGIN; DECLARE c CURSOR FOR $ours; MOVE 3 c; FETCH PRIOR FROM c; COMMIT; SELECT heap_blocks + cached_blocks > 0 FROM gpucount_last_job", connection()),
	"1|1\nt", "a connection's first cursor goes backward");
SKIP: {
	my $with_jit = 'SET jit = on; SET jit_above_cost = 0;';

	skip 'the server has no JIT', 1 if sql("$with_jit EXPLAIN SELECT sum(k + 1) FROM t", connection()) !~ /JIT/;
	like(sql("$with_jit EXPLAIN SELECT gpu_mode(k) + 1 FROM t", connection()), qr/\A(?!.*JIT).*Heap Reader/s, 'its first query is not compiled');
}

# PL/pgSQL looks its callee up only when the parallel query is under way.
sql(q{
	CREATE FUNCTION min_rows_after_loading() RETURNS text LANGUAGE plpgsql PARALLEL SAFE AS $$
	BEGIN
		PERFORM FROM gpu_array_value_counts('{}');
		RETURN (SELECT setting FROM pg_settings WHERE name = 'gpucount.min_rows');
	END $$});
my $force = $version < 160000 ? 'force_parallel_mode' : 'debug_parallel_query';
for my $workers (0, 2) {
	is(
		sql(qq{
			SET gpucount.min_rows = 1234; SET $force = on; SET max_parallel_workers_per_gather = 2;
			SET max_parallel_workers = $workers; SELECT min_rows_after_loading()}, connection()),
		1234, "settings outlast loading in a parallel query with $workers workers");
}

done_testing();
