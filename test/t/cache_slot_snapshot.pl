#!/usr/bin/perl
# The snapshot that a new logical slot exports can have its xmin above its xmax. The xids between them rolled back.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(:all);
use Test::More;

plan skip_all => 'a module is missing' if !has_module('pgoutput');

my $node = start_cluster('wal_level = logical', 'max_wal_senders = 2', 'max_replication_slots = 2', 'max_connections = 20');
read_from($node, $node);
new_table();
my ($old_reader, $importer, @writers) = map { connection() } 1 .. 6;
my $sender = $node->background_psql('postgres', replication => 'database');

sub begin_writer {
	my ($number, $statement) = @_;

	return sql("BEGIN; $statement; SELECT pg_current_xact_id()", $writers[$number]);
}

sub slot_waits_for {
	my ($xid) = @_;

	return wait_until("EXISTS (SELECT FROM pg_locks WHERE transactionid = '$xid' AND NOT granted)");
}

# The slot waits for two generations of transactions. Its xmax follows the last commit, and its xmin is the last writer.
hold_snapshot($old_reader);
my $first = begin_writer(0, '');
send_statement($sender, q{CREATE_REPLICATION_SLOT s TEMPORARY LOGICAL pgoutput (SNAPSHOT 'export')});
slot_waits_for($first);
my $committed = begin_writer(1, 'DELETE FROM t WHERE id = 1');
sql('COMMIT', $writers[0]);
slot_waits_for($committed);
begin_writer(2, 'UPDATE t SET v = 100 WHERE id = 2');
begin_writer(3, '');
sql('ROLLBACK', $writers[2]);
sql('COMMIT', $writers[1]);
# Any further command, even an empty one, would withdraw the snapshot.
my $exported = (split /[|]/, $sender->query_until(qr/pgoutput/, ''))[2];

sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$exported'", $importer);
is(sql('SELECT pg_snapshot_xmin(s) > pg_snapshot_xmax(s) FROM pg_current_snapshot() s', $importer), 't', 'xmin is above xmax');
counted_from(QUERY, '0/0/10', 'the importer fills the cache', on => $importer);
counted_from(QUERY, '9/0/1', 'an older snapshot still sees the deleted row', on => $old_reader);
$sender->quit;

done_testing();
