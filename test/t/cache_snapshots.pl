#!/usr/bin/perl
# Every reader gets the rows of its own snapshot, however it interleaves with writers, VACUUM and other readers: on a
# primary and on its standby, with and without checksums. The follower is stopped, so that no count depends on it.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(:all);
use Test::More;

my ($place, $reader, $writer, $other_writer);

sub blocks {
	my ($blocks, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return counted_from(QUERY, $blocks, "$place: $name", %options);
}

sub cached_table {
	my ($then) = @_;

	new_table();
	written($then) if $then;
	return sql(q{SELECT gpucount_load('t', 'v')});
}

sub never_vacuumed {
	new_table();
	blocks('0/0/10', 'a table that was never vacuumed');
	blocks('10/0/0', 'is cached', note => qr/(?<=\|)\z/);
	written('UPDATE t SET v = 100 WHERE id IN (1, 100, 220)');
	blocks('7/0/3',  'three updates');
	blocks('10/0/0', 'are cached in turn');
	written(q{UPDATE t SET v = 101, pad = repeat('x', 7500) WHERE id = 30});
	blocks('9/0/2', 'an update that leaves its block');
	written('CHECKPOINT; SELECT FROM t WHERE id = 50 FOR UPDATE; VACUUM (FREEZE) t');
	return blocks('11/0/0', 'hint bits, a row lock, pruning and freezing cost no visit');
}

sub older_snapshots {
	my %changes = ('an insert' => [ 'INSERT INTO t VALUES (0, 100)', 10 ], 'a delete' => [ 'DELETE FROM t WHERE id = 1', 9 ]);

	for my $name (sort keys %changes) {
		my ($change, $unchanged) = @{ $changes{$name} };

		for my $cache (qw(base patch)) {
			$cache eq 'patch' ? cached_table() : new_table();
			hold_snapshot($reader);
			written($change);
			blocks($cache eq 'patch' ? "$unchanged/0/1" : '0/0/*', "$name goes into a $cache");
			blocks("$unchanged/0/1", "$name: an older snapshot reads that block", on => $reader) for 1, 2;
			blocks('*/0/0', "$name: and leaves the newer entry");
			release_snapshot($reader);
		}
	}

	# The block's newest xid has ended for the old snapshot, but an older one has not.
	cached_table();
	written('BEGIN; DELETE FROM t WHERE id = 1', $writer);
	written('DELETE FROM t WHERE id = 2');
	hold_snapshot($reader);
	written('COMMIT', $writer);
	blocks('9/0/1', 'the older xid commits last');
	blocks('9/0/1', 'and is still running for an older snapshot', on => $reader);
	release_snapshot($reader);

	cached_table();
	my $old_rows = sql('SET gpucount.enable = off; ' . QUERY . '; RESET gpucount.enable');
	hold_snapshot($reader);
	sql('DECLARE early CURSOR FOR ' . QUERY, $reader);
	written('UPDATE t SET v = 100 WHERE id = 1; INSERT INTO t SELECT n, n FROM generate_series(221, 242) n; VACUUM t');
	blocks('9/0/2', 'a newer snapshot fills the cache');
	is(sql('FETCH ALL FROM early', $reader), $old_rows, "$place: a cursor that was declared before the writes");
	blocks_are('9/0/2', "$place: the cursor", on => $reader);
	return release_snapshot($reader);
}

# No record names the page when its writer ends, so it must not have been cached.
sub undecided_writers {
	my $update = 'UPDATE t SET v = 100 WHERE id = 1';
	my %writers = (
		'open' => { begin => $update },
		'deleting' => { begin => 'DELETE FROM t WHERE id = 1' },
		'prepared' => { begin => "$update; PREPARE TRANSACTION 'p'", suffix => q{PREPARED 'p'} },
		'in a subtransaction' => { begin => "SAVEPOINT s; $update" },
		'past 64 subtransactions' => { begin => 'SAVEPOINT s; INSERT INTO other VALUES (1);' x 70 . "SAVEPOINT s; $update" },
		'inside a multixact' => { begin => q{UPDATE t SET v = 100, pad = repeat('x', 7500) WHERE id = 1}, is_locked => 1 });

	for my $name (sort keys %writers) {
		for my $end (qw(COMMIT ROLLBACK)) {
			my %how = %{ $writers{$name} };
			my $blocks = $how{is_locked} ? '9/0/2' : '9/0/1';

			cached_table();
			written('BEGIN; SELECT FROM t WHERE id = 1 FOR KEY SHARE', $other_writer) if $how{is_locked};
			written("BEGIN; $how{begin}", $writer);
			blocks($blocks, "a writer that is $name", note => qr/not ended/) for 1, 2;
			written("$end " . ($how{suffix} // ''), $writer);
			blocks($blocks, "$name, then $end", note => qr/(?<=\|)\z/);
			blocks('*/0/0', "$name, then $end: at rest");
			written('COMMIT', $other_writer) if $how{is_locked};
		}
	}
	return;
}

# The commit is in the log, and its hint bits may be set, but it has not ended for any snapshot.
sub writer_waiting_for_standby {
	my $pid = sql('SELECT pg_backend_pid()', $writer);

	cached_table();
	sql('SET synchronous_commit = on; SET client_min_messages = error', $writer);
	written('BEGIN; UPDATE t SET v = 100 WHERE id = 1', $writer);
	send_statement($writer, 'COMMIT');
	wait_until("(SELECT wait_event = 'SyncRep' FROM pg_stat_activity WHERE pid = $pid)");
	blocks('9/0/1', 'a writer that waits for a standby') for 1, 2;
	sql("SELECT pg_cancel_backend($pid)");
	sql('RESET ALL', $writer);
	blocks('9/0/1', 'it has stopped waiting');
	return blocks('10/0/0', 'at rest');
}

sub own_writes {
	for my $end (qw(COMMIT ROLLBACK)) {
		cached_table();
		written('BEGIN; UPDATE t SET v = 100 WHERE id = 1; SAVEPOINT s; DELETE FROM t WHERE id = 220', $writer);
		written('UPDATE t SET v = 101 WHERE id = 100');
		blocks('7/0/3', 'a transaction sees its own writes', on => $writer);
		blocks('8/0/2', 'nobody else does');
		written('UPDATE t SET v = 102 WHERE id = 100');
		blocks('7/0/3', 'it publishes again', on => $writer);
		written($end, $writer);
		blocks('8/0/2', "its own writes, after $end");
	}
	return;
}

sub long_writer {
	cached_table();
	written('BEGIN; UPDATE t SET v = 100 WHERE id = 220', $writer);
	for my $id (1, 30, 60, 90) {
		written("UPDATE t SET v = 101 WHERE id = $id");
		blocks('8/0/2', 'beside a long writer, a query reads its block and the one changed since');
	}
	blocks('9/0/1', 'and then its block alone');
	return written('COMMIT', $writer);
}

# Block 5 has changed, so that the paused reader publishes. During the pause block 0 changes, unseen by it.
sub pauses {
	my @points = (
		# The blocks of the paused reader when it is alone, and when another has published both changes.
		[ 1, 'after the snapshot',        '8/0/2', '9/0/1' ],
		[ 5, 'after the first position',  '8/0/2', '9/0/1' ],
		[ 6, 'after the map',             'either', '9/0/1' ],
		[ 2, 'after the second position', '9/0/1', '9/0/1' ],
		[ 7, 'after pinning',             '9/0/1', 'either' ],
		[ 3, 'before the visits',         '9/0/1', '9/0/1' ],
		[ 4, 'before publishing',         '9/0/1', '9/0/1' ]);

	for my $is_vacuumed (0, 1) {
		for my $point (@points) {
			for my $meanwhile ('an update', 'VACUUM', 'another query') {
				my ($number, $when, $alone, $second) = @{$point};
				my $name = "$place, vacuumed $is_vacuumed, $meanwhile $when";
				my $blocks = $meanwhile eq 'another query' ? $second : $alone;

				# The WAL marks block 0, but the map proves it, on the releases where clearing a bit moves no LSN.
				$blocks = $is_vacuumed ? '(9/0/1|8/0/2)' : '8/0/2' if $blocks eq 'either';
				cached_table($is_vacuumed ? 'VACUUM (FREEZE) t' : undef);
				written('UPDATE t SET v = 100 WHERE id = 111');
				hold_snapshot($reader);
				start_paused($reader, $number, "SELECT compare('@{[QUERY]}')");
				written('UPDATE t SET v = 200 WHERE id = 1');
				written('VACUUM t') if $meanwhile eq 'VACUUM';
				counted_from(QUERY, '8/0/2', "$name: the other reader") if $meanwhile eq 'another query';
				like(resume($reader), qr/\Aagrees .*: heap reader\z/, $name);
				blocks_are($blocks, $name, on => $reader);
				release_snapshot($reader);
				counted_from(QUERY, $meanwhile eq 'another query' ? '10/0/0' : '9/0/1', "$name: what it left");
			}
		}
	}
	return;
}

my $HAS_SURGERY = has_module('pg_surgery');

# While a snapshot is open, only surgery can change a block and leave it all-visible. An entry whose copy of the map
# were newer than its proof by the WAL would then be believed for ever.
sub change_and_vacuum_within_a_scan {
	for my $point (1, 5, 6, 2, 7, 3, 4) {
		cached_table('VACUUM (FREEZE) t');
		written('UPDATE t SET v = 100 WHERE id = 111');
		hold_snapshot($reader);
		start_paused($reader, $point, 'SELECT gpu_mode(v) FROM t');
		written(q{SELECT heap_force_kill('t'::regclass, '{"(0,1)"}'); VACUUM t});
		resume($reader);
		release_snapshot($reader);
		agrees(QUERY, 'heap reader', "$place: a row is killed and its bit set again, at point $point");
		blocks('10/0/0', 'at rest');
	}
	return;
}

# A second reader restamps the entry while block 0 has an open writer. Were the block carried along, the change
# before that would be lost.
sub carried_block {
	cached_table();
	written('UPDATE t SET v = 100 WHERE id = 1');
	written('BEGIN; UPDATE t SET v = 200 WHERE id = 2', $writer);
	blocks('9/0/1', 'a block with an open writer');
	is(sql(q{SELECT rows FROM gpucount_cache WHERE relation = 't'::regclass}), 9 * 22, "$place: it leaves the entry");
	written('ROLLBACK', $writer);
	blocks('9/0/1', 'and is read again');

	start_paused($reader, 3, "SELECT compare('@{[QUERY]}')");
	sql(q{SELECT gpucount_evict('t')});
	like(resume($reader), qr/\Aagrees/, "$place: pinned rows outlive eviction");
	return blocks_are('10/0/0', "$place: pinned rows", on => $reader);
}

# With checksums, a truncation logs an image of the last map page, which on a standby marks its whole chunk.
sub truncation {
	my $marks_chunk = on_standby() && sql('SHOW data_checksums') eq 'on';

	cached_table();
	written('DELETE FROM t WHERE id > 110; VACUUM t');
	blocks($marks_chunk ? '0/0/5' : '5/0/0', 'VACUUM truncates the heap');
	written('DELETE FROM t WHERE id > 66; VACUUM t; INSERT INTO t SELECT n, -n FROM generate_series(67, 110) n');
	return blocks($marks_chunk ? '3/3/2' : '3/0/2', 'the heap is truncated, and grows to its old size');
}

sub run_all {
	my ($server, $primary, $name) = @_;

	$place = $name;
	read_from($server, $primary);
	($reader, $writer, $other_writer) = map { connection($_) } $server, $primary, $primary;
	my $follower = follower_pid();

	stop_process($follower);
	$_->() for \&never_vacuumed, \&older_snapshots, \&undecided_writers, \&long_writer, \&pauses,
	  ($HAS_SURGERY ? \&change_and_vacuum_within_a_scan : ()), \&carried_block, \&truncation;
	$_->() for on_standby() ? () : (\&own_writes, \&writer_waiting_for_standby);
	return continue_process($follower);
}

for my $checksums (0, 1) {
	local $GpuCountTest::CHECKSUMS = $checksums;
	my $primary = new_cluster(
		"checksums_$checksums", 'max_prepared_transactions = 1', 'max_wal_senders = 4', 'max_connections = 20',
		'synchronous_standby_names = nobody', 'synchronous_commit = local', 'log_statement = none');

	is($primary->safe_psql('postgres', 'SHOW data_checksums'), $checksums ? 'on' : 'off', "checksums $checksums");
	$primary->safe_psql('postgres', 'CREATE TABLE other (n int);' . ($HAS_SURGERY ? 'CREATE EXTENSION pg_surgery' : ''));
	run_all($primary, $primary, "primary, checksums $checksums") if FULL || $checksums;
	run_all(new_standby($primary), $primary, "standby, checksums $checksums") if FULL || !$checksums;
}

done_testing();
