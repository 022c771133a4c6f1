#!/usr/bin/perl
# WAL that is awkward to read, or is gone, costs rechecks at most. Table t is never vacuumed, so only the WAL can
# spare its pages a visit.
use strict;
use warnings;

use Cwd qw(abs_path);
use GpuCountTest qw(:all);
use LiveTables qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;
use Time::HiRes qw(sleep);

my $SEGMENT = 1 << 20;
my $FOLLOWER_ROUND = 0.1;

local $ENV{GPUCOUNT_TEST_FAULT_FILE} = abs_path(PostgreSQL::Test::Utils::tempdir()) . '/fault';
my $node = start_cluster('min_wal_size = 32MB', 'wal_buffers = 64kB', 'bgwriter_lru_maxpages = 0', 'log_statement = none');
run_offline($node, 'pg_resetwal', '--wal-segsize=1');
read_from($node, $node);
my $value = 100;

sub change_a_block { return sql('UPDATE t SET v = ' . $value++ . ' WHERE id = 1') }

# One record, which nothing flushes.
sub insert_record {
	my ($bytes) = @_;

	return sql("SELECT pg_logical_emit_message(false, '', repeat('x', $bytes))");
}

sub insert_position { return sql(q{SELECT pg_current_wal_insert_lsn() - '0/0'}) }

sub rechecked_blocks {
	my ($table) = @_;

	sql("SELECT gpu_mode(v) FROM $table");
	return sql('SELECT rechecked_blocks FROM gpucount_last_job');
}

sub back_at_rest {
	my ($name) = @_;

	wait_until(sub { write_wal(1); rechecked_blocks('t') == 0 });
	change_a_block();
	return counted_from(QUERY, '9/0/1', "$name: the WAL is followed again");
}

new_table();
sql(q{CREATE TABLE other AS TABLE t; SELECT gpucount_load('t', 'v')});
my $follower = follower_pid();
my $wal_writer = sql(q{SELECT pid FROM pg_stat_activity WHERE backend_type = 'walwriter'});

stop_process($follower);
# Anywhere but in its sleep, it might hold a lock.
wait_until(
	sub {
		continue_process($wal_writer);
		sleep 0.01;
		stop_process($wal_writer);
		return sql("SELECT wait_event FROM pg_stat_activity WHERE pid = $wal_writer") eq 'WalWriterMain';
	});
sql('SET synchronous_commit = off');
change_a_block();
is(sql('SELECT pg_current_wal_lsn() < pg_current_wal_insert_lsn()'), 't', 'a commit is in no file yet');
counted_from(QUERY, '9/0/1', 'an asynchronous commit');

# Messages grow by steps of 8 bytes until one ends where its page does. The query must itself write no WAL.
change_a_block();
sql('SELECT count(*) FROM other; SET gpucount.enable = off; SELECT count(*) FROM t; RESET gpucount.enable');
insert_record(8192 - insert_position() % 8192 + 1000);
my $before = insert_position();
insert_record(1000);
my $overhead = insert_position() - $before - 1000;
insert_record(8192 - insert_position() % 8192 - $overhead);
is(insert_position() % 8192, insert_position() % $SEGMENT < 8192 ? 40 : 24, 'the next record would start a page');
sql(QUERY);
blocks_are('9/0/1', 'at the end of a page');
agrees(QUERY, 'heap reader', 'at the end of a page');

change_a_block();
sql('SELECT pg_switch_wal()');
is(insert_position() % $SEGMENT, 40, 'the next record would start a segment');
sql(QUERY);
blocks_are('9/0/1', 'at the end of a segment');
change_a_block();
counted_from(QUERY, '9/0/1', 'from the start of a segment');

# The record is larger than the WAL's buffers, so its first part has been written and its last has not.
continue_process($follower);
change_a_block();
my $start = insert_position();
insert_record(200_000);
my $written = sql(q{SELECT pg_current_wal_lsn() - '0/0'});
ok($start < $written && $written < insert_position(), 'a record lies across the written position');
sleep 3 * $FOLLOWER_ROUND;
counted_from(QUERY, '9/0/1', 'the follower has stopped before it');
continue_process($wal_writer);
sql('RESET synchronous_commit');

stop_process($follower);
change_a_block();
my $segment = sql('SELECT pg_walfile_name(pg_current_wal_insert_lsn())');
sql('SELECT pg_switch_wal(); CHECKPOINT');
ok(!-e $node->data_dir . "/pg_wal/$segment", 'the segment with a change has been recycled');
counted_from(QUERY, '9/9/1', 'a query finds it gone');
back_at_rest('a recycled segment');

change_a_block();
write_wal(3 * $SEGMENT);
counted_from(QUERY, '9/9/1', 'a query rechecks rather than read much WAL');
change_a_block();
sql('SELECT pg_switch_wal(); CHECKPOINT');
continue_process($follower);
sleep 3 * $FOLLOWER_ROUND;
counted_from(QUERY, '9/9/1', 'the follower finds a segment gone');
back_at_rest('after the follower\'s gap');

my $service = service_pid();
append_to_file("$ENV{GPUCOUNT_TEST_FAULT_FILE}.follower", '');
wait_until(sub { write_wal(1); times_logged(qr/a test fails the follower/) });
is(service_pid(), $service, 'an error in the follower does not end the service');

# No query would read this much, so only the follower can spare the rechecks.
wait_until(sub { write_wal(3 * $SEGMENT); sleep 3 * $FOLLOWER_ROUND; rechecked_blocks('t') == 0 });
pass('the follower reads the WAL between queries');

# The follower goes on for the other table, but forgets t's marks.
change_a_block();
for (1 .. 9) {
	write_wal(8 * $SEGMENT);
	rechecked_blocks('other');
}
sleep 3 * $FOLLOWER_ROUND;
counted_from(QUERY, '9/9/1', 'a table is not followed through much WAL without a query');
back_at_rest('after a lapse');

# A vacuumed table needs no WAL.
sql('VACUUM t; ' . QUERY);
stop_process($follower);
write_wal(3 * $SEGMENT);
counted_from(QUERY, '10/0/0', 'the map serves a quiet table in a busy cluster');
continue_process($follower);

kill 'KILL', $service;
wait_for_exit($service);
change_a_block();
counted_from(QUERY, '0/0/10', 'a new service');
back_at_rest('a new service');

# A database's files can change with no record that names them. The service is stopped, or it would see them gone.
sub in_copy {
	my ($statements) = @_;

	return $node->safe_psql('copy', $statements);
}

sub copy_counts_from {
	my ($blocks, $name) = @_;
	my $facts = q{SELECT concat_ws('/', cached_blocks, rechecked_blocks, heap_blocks) FROM gpucount_last_job};

	return like(in_copy("SELECT compare('@{[QUERY]}'); $facts"), qr/\Aagrees .*: heap reader\n$blocks\z/, $name);
}

sql('CREATE DATABASE origin STRATEGY file_copy');
sql(q{SET allow_in_place_tablespaces = on; CREATE TABLESPACE elsewhere LOCATION ''});
$node->safe_psql(
	'origin', join "\n", 'CREATE EXTENSION gpucount;', slurp_file('test/reference.sql'), slurp_file('sql/include/checks.sql'),
	'CREATE TABLE t (id int, v int) WITH (fillfactor = 10); INSERT INTO t SELECT n, n % 7 FROM generate_series(1, 220) n;');
my $make_copy = 'DROP DATABASE IF EXISTS copy; CREATE DATABASE copy TEMPLATE origin OID 50000 STRATEGY file_copy';
$service = service_pid();
for my $is_vacuumed (0, 1) {
	# With checksums, hint bits that were first set in the copy would move its pages' LSNs.
	$node->safe_psql('origin', $is_vacuumed ? 'VACUUM (FREEZE) t' : 'TABLE t');
	sql("SET client_min_messages = error; $make_copy");
	in_copy(q{SELECT gpucount_evict('t'); UPDATE t SET v = 100 WHERE id = 1});
	copy_counts_from('0/0/10', 'a copy of a database, changed');
	stop_process($service);
	sql($make_copy);
	continue_process($service);
	copy_counts_from('9/\d/1', "vacuumed $is_vacuumed: it is dropped and copied again, with the same OID");
}
stop_process($service);
sql('ALTER DATABASE copy SET TABLESPACE elsewhere');
in_copy('UPDATE t SET v = 100 WHERE id = 1');
sql('ALTER DATABASE copy SET TABLESPACE pg_default');
continue_process($service);
copy_counts_from('9/\d/1', 'it is moved, changed and moved back');

stop_process($service);
write_wal(1);
sleep 3 * $FOLLOWER_ROUND;
restart_cluster('wal_level = minimal', 'max_wal_senders = 0', 'wal_skip_threshold = 0');
isnt(service_pid(), $service, 'the server shuts down while the follower waits for a service that hangs');
continue_process($service);

# Pages that were never logged all have LSN 0, as does one that has been added to a file and not yet used.
sql(q{DROP TABLE t; BEGIN; CREATE TABLE t (v int) WITH (fillfactor = 10); COPY t FROM PROGRAM 'seq 220' (FREEZE); COMMIT});
my $blocks = sql(q{SELECT pg_relation_size('t') / 8192});
counted_from(QUERY, "0/0/$blocks", 'COPY FREEZE without WAL');
write_wal(1);
counted_from(QUERY, "$blocks/0/0", 'is cached');
sql('DELETE FROM t WHERE v > 110');
for my $cached ('rows', 'empty pages') {
	sql('VACUUM t');
	is(sql(q{SELECT pg_relation_size('t') / 8192}), 5, 'it is truncated');
	truncate $node->data_dir . '/' . sql(q{SELECT pg_relation_filepath('t')}), $blocks * 8192 or BAIL_OUT("truncate: $!");
	counted_from(QUERY, '5/0/' . ($blocks - 5), "it grows by empty pages where $cached were cached");
}
make_gap();
agrees(QUERY, 'heap reader', 'after a gap');
is(sql('SELECT heap_blocks >= 5 FROM gpucount_last_job'), 't', 'no recheck passes at LSN 0');

done_testing();
