# One cluster for a test file, and the assertions that the files share. sql/include/checks.sql does the comparing.
package GpuCountTest;

use strict;
use warnings;

use Carp qw(croak);
use Exporter qw(import);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep time);

our @EXPORT_OK = qw(
  ENGINE SEED FULL new_cluster start_cluster restart_cluster connection use_connection sql wait_until
  agrees blocks_are counted_from fails_with ten_blocks start_paused resume pgbench service_pid
  wait_for_exit descriptors spill_files send_statement result_of strategy_is one_of times_logged has_module require_icu);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

sub ENGINE { return $ENV{GPUCOUNT_ENGINE} || 'cpu' }
sub SEED   { return $ENV{GPUCOUNT_SEED}   || 1 }
sub FULL   { return $ENV{GPUCOUNT_FULL} }

# A test may set this around new_cluster(); otherwise the release's default holds.
our $CHECKSUMS;

my $PAUSE_LOCK = 7;
my $IS_CANCELLED = <<'SQL';
CREATE FUNCTION is_cancelled(statement text) RETURNS boolean LANGUAGE plpgsql AS $$
BEGIN
	EXECUTE statement;
	RETURN false;
EXCEPTION WHEN query_canceled THEN
	RETURN true;
END $$;
SQL
my ($node, $default, @connections);

# A running cluster, for a test that needs more than the main one.
sub new_cluster {
	my ($name, @settings) = @_;
	my $cluster = PostgreSQL::Test::Cluster->new($name);
	my $default = $cluster->pg_version >= 18;

	$cluster->init(extra => [ ($CHECKSUMS // $default) == $default ? () : $default ? '--no-data-checksums' : '--data-checksums' ]);
	# Autovacuum would move the block counts, and hold snapshots that keep VACUUM from setting bits.
	$cluster->append_conf(
		'postgresql.conf', join "\n",
		'autovacuum = off', 'jit = off', 'client_min_messages = warning',
		'wal_level = replica', 'max_parallel_workers_per_gather = 0',
		'shared_preload_libraries = gpucount', 'gpucount.engine = ' . ENGINE,
		'gpucount.min_rows = 0', 'gpucount.fallback = off', 'gpucount.prewarm = off', @settings);
	$cluster->start;
	$cluster->safe_psql(
		'postgres', join "\n", 'CREATE EXTENSION gpucount;',
		slurp_file('test/reference.sql'), slurp_file('sql/include/checks.sql'),
		'GRANT USAGE ON SCHEMA reference TO PUBLIC;', $IS_CANCELLED);
	return $cluster;
}

# Not every installation has all of PostgreSQL's own modules. A test that passes over a part for that says so.
sub has_module {
	my ($name) = @_;
	my ($directory) = PostgreSQL::Test::Utils::run_command([qw(pg_config --pkglibdir)]);

	return 1 if -e "$directory/$name.so";
	Test::More::diag("skipped: what needs the module $name");
	return 0;
}

# Before a test's first assertion, once its cluster is up.
sub require_icu {
	Test::More::plan(skip_all => 'this PostgreSQL is built without ICU')
	  if !sql(q{SELECT count(*) FROM pg_collation WHERE collname = 'en-x-icu'});
	return;
}

sub start_cluster {
	my @settings = @_;

	$node = new_cluster('main', @settings);
	use_connection(connection());
	return $node;
}

sub restart_cluster {
	my @settings = @_;

	$node->append_conf('postgresql.conf', join "\n", @settings);
	$node->restart;
	return use_connection(connection());
}

sub connection {
	my ($cluster) = @_;
	my $connection = ($cluster // $node)->background_psql('postgres', on_error_stop => 0);

	$connection->set_query_timer_restart;
	push @connections, $connection;
	return $connection;
}

# Chooses the connection that the functions below use when they are given none.
sub use_connection {
	($default) = @_;
	return $default;
}

END {
	local $?;    ## no critic (RequireInitializationForLocalVars)
	$_->{run}->kill_kill for @connections;
}

sub sql {
	my ($statements, $connection) = @_;

	return ($connection // $default)->query_safe($statements);
}

sub one_of {
	my @choices = @_;

	return $choices[ rand @choices ];
}

sub times_logged {
	my ($pattern) = @_;

	return scalar(() = slurp_file($node->logfile) =~ /$pattern/g);
}

sub service_pid {
	return sql('SELECT service_pid FROM gpucount_status');
}

# The condition is a Perl function or an SQL expression.
sub wait_until {
	my ($condition) = @_;
	my $deadline = time + $PostgreSQL::Test::Utils::timeout_default;

	until (ref $condition ? $condition->() : sql("SELECT $condition") eq 't') {
		croak "timed out waiting for $condition" if time > $deadline;
		sleep 0.002;
	}
	return;
}

sub wait_for_exit {
	my ($pid) = @_;

	# A zombie has no executable, and nothing may be there to reap an orphan.
	return wait_until(sub { !readlink "/proc/$pid/exe" });
}

# What each of a process's descriptors is open on.
sub descriptors {
	my ($pid) = @_;

	return grep { defined } map { readlink } glob "/proc/$pid/fd/*";
}

sub spill_files {
	my ($pid) = @_;

	return scalar grep { /pgsql_tmp[.]gpucount/ } descriptors($pid);
}

# Does not wait for the statement to end.
sub send_statement {
	my ($connection, $statement) = @_;

	return $connection->query_until(qr/sent/, "\\echo sent\n$statement;\n");
}

sub result_of {
	my ($connection) = @_;

	return sql('', $connection);
}

sub strategy_is {
	my ($pattern, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like(sql('SELECT strategy FROM gpucount_last_job'), $pattern, "$name: strategy");
}

# Options: `stock`, another spelling of the query to compare with; `on`, a connection.
sub agrees {
	my ($query, $path, $name, %options) = @_;
	my $stock = $options{stock} ? "\$q\$$options{stock}\$q\$" : 'NULL';
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like(sql("SELECT compare(\$q\$$query\$q\$, $stock)", $options{on}),
		qr/\Aagrees \(\d+ rows\): \Q$path\E\z/, $name);
}

# `$blocks` is "cached/rechecked/heap". A * stands for a count that depends on the server's version: only some move
# the visibility map's LSN when they clear a bit. Options: `note`, a pattern for the cache note; `on`.
sub blocks_are {
	my ($blocks, $name, %options) = @_;
	my $counts = $blocks =~ s/[*]/\\d+/gr;
	my $note = $options{note} // qr//;
	my $facts = "concat_ws('/', cached_blocks, rechecked_blocks, heap_blocks), cache_note";
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like(sql("SELECT $facts FROM gpucount_last_job", $options{on}), qr/\A$counts\|.*$note/, "$name: blocks");
}

sub counted_from {
	my ($query, $blocks, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	agrees($query, $options{path} // 'heap reader', $name, %options);
	return blocks_are($blocks, $name, %options);
}

sub fails_with {
	my ($statement, $sqlstate, $name, $connection) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like(sql("SELECT error_of(\$q\$$statement\$q\$)", $connection), qr/\A$sqlstate /, $name);
}

# Makes table t anew: ten all-visible blocks of 22 rows, with room for updates to stay in their block.
# Returns a query that notices any changed value.
sub ten_blocks {
	my ($kind) = @_;

	$kind //= '';
	sql(qq{
		DROP TABLE IF EXISTS t;
		CREATE $kind TABLE t (id int, v int) WITH (fillfactor = 10);
		INSERT INTO t SELECT n, n % 7 FROM generate_series(1, 220) n;
		VACUUM (FREEZE) t});
	return 'SELECT v, count(*) FROM t GROUP BY v ORDER BY v';
}

# Sends a statement, and returns when its scan waits at a PausePoint of src/feed/cache_proof.h.
sub start_paused {
	my ($connection, $point, $statement) = @_;

	sql("SELECT pg_advisory_lock($PAUSE_LOCK, $point)");
	send_statement($connection, "SET gpucount.test_pause_lock = $PAUSE_LOCK; $statement");
	return wait_until("EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)");
}

# Returns what the paused statement prints.
sub resume {
	my ($connection) = @_;

	sql('SELECT pg_advisory_unlock_all()');
	return sql('RESET gpucount.test_pause_lock', $connection);
}

# `$scripts` maps NAME or NAME@WEIGHT to a script.
sub pgbench {
	my ($options, $scripts, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return $node->pgbench("--no-vacuum --random-seed=@{[SEED]} $options", 0, [qr/processed/], [qr/seed/], $name, $scripts);
}

1;
