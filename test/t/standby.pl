#!/usr/bin/perl
# A running service does not trouble a base backup, and a standby has a service and a cache of its own.
# cache_snapshots.pl runs the rule's interleavings there; these are the cases that only a standby has.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(:all);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = start_cluster('max_wal_senders = 4', 'hot_standby = on', 'max_standby_streaming_delay = 0');
my $query = ten_blocks();
counted_from($query, '0/0/10', 'the primary fills its cache');

command_checks_all(
	[ 'pg_basebackup', '--no-sync', '--checkpoint=fast', '-d', $primary->connstr, '-D', $primary->backup_dir . '/base' ],
	0, [qr/\A\z/], [qr/\A\z/], 'pg_basebackup');
unlike(slurp_file($primary->logfile), qr/WARNING/, 'the server gives no warning either');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

my $primary_service = service_pid();
read_from($standby, $primary);
my ($reader, $writer) = (connection($standby), connection($primary));

written('CREATE TABLE other (n int)');
counted_from($query, '0/0/10', 'a standby fills its cache');
counted_from($query, '10/0/0', 'and uses it');
isnt(service_pid(), $primary_service, 'its service is its own');

# No query would read this much WAL, so only the map can spare the visits.
my $follower = follower_pid();
stop_process($follower);
written(q{SELECT pg_logical_emit_message(false, '', repeat('x', 3000000))});
counted_from($query, '10/0/0', 'the map serves a standby');
written('UPDATE t SET v = 100 WHERE id = 1; VACUUM t');
counted_from($query, '9/9/1', 'and its LSN shows that a bit was set again');
continue_process($follower);
wait_for_follower();

# The primary removes a row that the paused reader would have to see.
new_table();
sql(q{SELECT gpucount_load('t', 'v')});
my $victim = connection($standby);
my $victim_pid = sql('SELECT pg_backend_pid()', $victim);
start_paused($victim, 2, $query);
written('DELETE FROM t WHERE id = 1; VACUUM t');
wait_until("NOT EXISTS (SELECT FROM pg_stat_activity WHERE pid = $victim_pid AND state = 'active')");
like(slurp_file($standby->logfile), qr/conflict with recovery/, 'a recovery conflict cancels a reader');
sql('SELECT pg_advisory_unlock_all()');
agrees($query, 'heap reader', 'after the conflict');
counted_from($query, '10/0/0', 'after the conflict');

# Some releases export an overflowed snapshot without its list, and the importer then takes the writer for ended.
written('BEGIN; ' . 'SAVEPOINT s; INSERT INTO other VALUES (1);' x 70 . 'UPDATE t SET v = 100 WHERE id = 100', $writer);
hold_snapshot($reader);
my $exported = sql('SELECT pg_export_snapshot()', $reader);
my $is_without_list = slurp_file($standby->data_dir . "/pg_snapshots/$exported") !~ /^sxp:/m;
my $importer = connection($standby);
sql("BEGIN ISOLATION LEVEL REPEATABLE READ; SET TRANSACTION SNAPSHOT '$exported'", $importer);
written('COMMIT', $writer);
counted_from($query, '9/0/1', 'a writer with many subtransactions commits');
counted_from($query, '9/0/1', 'the exporter does not see it', on => $reader);
counted_from($query, $is_without_list ? '0/0/10' : '9/0/1', 'the importer', on => $importer,
	note => $is_without_list ? qr/exported/ : qr/not ended/);
sql('COMMIT', $importer);
release_snapshot($reader);

my @open = map { connection($primary) } 1 .. 3;
written('BEGIN; ' . 'SAVEPOINT a; INSERT INTO other VALUES (1); RELEASE a; ' x 50, $_) for @open;
new_table();
sql($query);
counted_from($query, '10/0/0', 'old transactions with many subtransactions hold nothing back');
written('COMMIT', $_) for @open;

# The writer of block 9 never ends: the promotion leaves it behind.
new_table();
sql(q{SELECT gpucount_load('t', 'v')});
written('BEGIN; UPDATE t SET v = 100 WHERE id = 220', $writer);
hold_snapshot($reader);
written('UPDATE t SET v = 101 WHERE id = 1');
agrees($query, 'heap reader', 'before the promotion');
written('UPDATE t SET v = 102 WHERE id = 30');
$standby->promote;
sql('UPDATE t SET v = 103 WHERE id = 60');
counted_from($query, '7/*/3', 'entries survive a promotion');
counted_from($query, '6/*/4', 'and so does a snapshot from before it', on => $reader);
wait_until(sub { sql("INSERT INTO other VALUES (1); $query"); sql('SELECT rechecked_blocks FROM gpucount_last_job') == 0 });
sql('UPDATE t SET v = 104 WHERE id = 90');
counted_from($query, '9/0/1', 'the new timeline is followed');

done_testing();
