#!/usr/bin/perl
# On some releases pg_surgery logs a heap page first and its map page after, so between the two a standby has a changed
# block whose bit is still set. This standby is fed from the archive, and a segment ends inside the second record.
use strict;
use warnings;

use Cwd qw(abs_path);
use GpuCountTest qw(:all);
use LiveTables qw(:all);
use PostgreSQL::Test::Cluster;
use Test::More;

plan skip_all => 'a module is missing' if !has_module('pg_surgery') || !has_module('pg_walinspect');

# Small enough that a query reads the WAL itself, and does not recheck, wherever the follower is.
my $SEGMENT = 1 << 20;
my $primary = start_cluster('max_wal_senders = 4', 'wal_retrieve_retry_interval = 20ms', 'log_statement = none');
my $archive = abs_path($primary->archive_dir);
run_offline($primary, 'pg_resetwal', '--wal-segsize=1');
restart_cluster(
	'archive_mode = on', "archive_command = 'cp %p $archive/part && mv $archive/part $archive/%f'",
	"restore_command = 'cp $archive/%f %p'");
sql('CREATE EXTENSION pg_surgery; CREATE EXTENSION pg_walinspect');

sub kill_row { return sql(q{SELECT heap_force_kill('t'::regclass, '{"(0,1)"}')}) }

ten_blocks();
my $start = sql('SELECT pg_current_wal_insert_lsn()');
kill_row();
write_wal(1);
plan skip_all => 'this release logs both pages in one record'
  if sql("SELECT count(*) FROM pg_get_wal_records_info('$start', pg_current_wal_flush_lsn()) WHERE record_type = 'FPI'") == 1;

ten_blocks();
$primary->backup('base');
my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base');
$standby->set_standby_mode;
$standby->start;
my ($reader, $writer) = (connection($standby), connection($primary));

sub wait_for_replay {
	my ($position) = @_;

	return wait_until(sub { sql("SELECT pg_last_wal_replay_lsn() >= '$position'", $reader) eq 't' });
}

sub room_in_segment { return $SEGMENT - sql(q{SELECT pg_current_wal_insert_lsn() - '0/0'}) % $SEGMENT }

# Beside an open writer, every query gives the entry a new stamp.
sql('BEGIN; UPDATE t SET v = 100 WHERE id = 111', $writer);
write_wal(1);
wait_for_replay(sql('SELECT pg_switch_wal()'));
counted_from(QUERY, '0/0/10', 'the standby fills its cache', on => $reader);

write_wal(int((room_in_segment() - 5000) * 0.99)) while room_in_segment() > 7000;
kill_row();
write_wal(1);
wait_until(sub { sql('SET gpucount.enable = off; SELECT count(*) FROM t; RESET gpucount.enable', $reader) == 219 });
sql(QUERY, $reader);
blocks_are('9/0/1', 'between the two records, the map still proves the block', on => $reader);

wait_for_replay(sql('SELECT pg_switch_wal()'));
agrees(QUERY, 'heap reader', 'after the second, the row is gone', on => $reader);
counted_from(QUERY, '9/0/1', 'at rest', on => $reader);

done_testing();
