# Writing on a primary while reading there or on its standby, for the tests of the cache's rule.
package LiveTables;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(:all);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;

our @EXPORT_OK = qw(
  run_offline new_standby read_from on_standby written new_table QUERY hold_snapshot release_snapshot follower_pid
  stop_process continue_process write_wal make_gap wait_for_follower);
our %EXPORT_TAGS = (all => \@EXPORT_OK);

my ($main_writer, $ticker, $feedback, $reads_standby, %stopped);

# It notices any changed value of table t.
sub QUERY { return 'SELECT v, count(*) FROM t GROUP BY v ORDER BY v' }

# Runs a program on a cluster's files. The connections to it are lost.
sub run_offline {
	my ($cluster, @command) = @_;

	$cluster->stop;
	system_or_bail(@command, '-D', $cluster->data_dir);
	return $cluster->start;
}

sub new_standby {
	my ($primary) = @_;
	my $standby = PostgreSQL::Test::Cluster->new($primary->name . '_standby');

	$primary->backup('base');
	$standby->init_from_backup($primary, 'base', has_streaming => 1);
	$standby->start;
	return $standby;
}

# From now on the default connection is to $server, which is the primary or its standby.
sub read_from {
	my ($server, $primary) = @_;

	($main_writer, $ticker, $feedback) = map { connection($primary) } 1 .. 3;
	$reads_standby = $server != $primary;
	return use_connection(connection($server));
}

sub on_standby { return $reads_standby }

# Runs statements on the primary, and returns when readers can know of them. The commit that follows them flushes
# the WAL, and takes an xid, so that a transaction left open lies below the xmax of the next snapshot.
sub written {
	my ($statements, $connection) = @_;

	sql($statements, $connection // $main_writer);
	sql(q{SELECT pg_logical_emit_message(true, 'tick', '')}, $ticker);
	my $flushed = sql('SELECT pg_current_wal_flush_lsn()', $ticker);
	wait_until("pg_last_wal_replay_lsn() >= '$flushed'") if $reads_standby;
	return;
}

# Makes table t anew, never vacuumed: ten blocks of 22 rows. An update stays in its block unless it fills the pad.
sub new_table {
	return written(q{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t (id int, v int, pad text) WITH (fillfactor = 10);
		ALTER TABLE t ALTER pad SET STORAGE PLAIN;
		INSERT INTO t SELECT n, n % 7 FROM generate_series(1, 220) n});
}

# For a reader on a standby, a snapshot on the primary does at once what hot_standby_feedback would do in time.
sub hold_snapshot {
	my ($reader) = @_;

	sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1', $_) for $reads_standby ? $feedback : (), $reader;
	return;
}

sub release_snapshot {
	my ($reader) = @_;

	sql('COMMIT', $_) for $reader, $reads_standby ? $feedback : ();
	return;
}

sub write_wal {
	my ($bytes) = @_;

	return sql("SELECT pg_logical_emit_message(true, '', repeat('x', $bytes))");
}

# After this, the WAL proves nothing about what was cached before.
sub make_gap {
	return sql('CREATE DATABASE gap STRATEGY file_copy; DROP DATABASE gap');
}

# After much WAL, queries recheck blocks until the follower has caught up. A table of one block shows when it has.
sub wait_for_follower {
	my $write = $main_writer ? \&written : \&sql;

	$write->('CREATE TABLE probe AS SELECT 1 AS v');
	wait_until(
		sub {
			$write->(q{SELECT pg_logical_emit_message(true, 'tick', '')});
			sql(q{SELECT gpucount_load('probe', 'v')});
			return sql('SELECT cached_blocks - rechecked_blocks FROM gpucount_last_job') == 1;
		});
	return $write->(q{DROP TABLE probe});
}

# The follower runs in the supervisor, which is the service's parent.
sub follower_pid {
	return (slurp_file('/proc/' . service_pid() . '/status') =~ /^PPid:\s+(\d+)/m)[0];
}

sub stop_process {
	my ($pid) = @_;

	$stopped{$pid} = 1;
	kill 'STOP', $pid;
	return wait_until(sub { slurp_file("/proc/$pid/stat") =~ /[)] T / });
}

sub continue_process {
	my ($pid) = @_;

	delete $stopped{$pid};
	return kill 'CONT', $pid;
}

END { kill 'CONT', keys %stopped }

1;
