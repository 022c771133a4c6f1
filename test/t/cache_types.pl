#!/usr/bin/perl
# Columns that are cached as codes follow the same rule as integers: on a primary, on its standby, through a promotion,
# and after a load without WAL. No table here is ever vacuumed.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(:all);
use Test::More;

my @COLUMNS = qw(word toasted price ratio tag mood span);
my $DEFINITION = '(id int, word text, toasted text, price numeric, ratio float8, tag uuid, mood mood, span interval)';
my $primary = start_cluster('max_wal_senders = 4', 'max_connections = 20', 'log_statement = none');
my $value = 100;

sql(qq{
	CREATE TYPE mood AS ENUM ('sad', 'fine', 'glad');
	CREATE TYPE sample AS $DEFINITION;
	CREATE FUNCTION sample(id int, n int) RETURNS sample LANGUAGE sql RETURN (
		id, 'w' || n, repeat(md5(n::text), 100), n / 4.0, n / 3.0, md5(n::text), (enum_range(NULL::mood))[1 + n % 3], n * interval '1 day')::sample});

sub create_table {
	return qq{
		DROP TABLE IF EXISTS t;
		CREATE TABLE t $DEFINITION WITH (fillfactor = 10);
		ALTER TABLE t ALTER toasted SET STORAGE EXTERNAL;};
}

my $ROWS = 'SELECT (sample(n, n % 7)).* FROM generate_series(1, 84) n';

# Each row gets values that no dictionary has, and stays in its block.
sub change {
	my @ids = @_;

	return join '', map { "UPDATE t SET (id, @{[join ', ', @COLUMNS]}) = (SELECT * FROM sample($_, @{[$value++]})) WHERE id = $_;" } @ids;
}

sub each_column {
	my ($blocks, $name, %options) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	counted_from("SELECT $_, count(*) FROM t GROUP BY 1 ORDER BY 1", $blocks, "$name, $_", %options) for @COLUMNS;
	return;
}

sub follow_writes {
	my ($server, $place) = @_;
	my ($reader, $writer) = (connection($server), connection($primary));

	read_from($server, $primary);
	written(create_table() . "INSERT INTO t $ROWS");
	each_column('0/0/12', "$place: first");
	each_column('12/0/0', "$place: again");

	written(change(2) . 'CREATE DATABASE gap STRATEGY file_copy; DROP DATABASE gap');
	each_column('11/11/1', "$place: a gap");

	written('BEGIN; ' . change(84), $writer);
	hold_snapshot($reader);
	written(change(1, 20, 40));
	each_column('8/0/4', "$place: three updates beside an old writer");
	each_column('11/0/1', "$place: and then its block alone");
	each_column('8/0/4', "$place: an older snapshot", on => $reader);
	release_snapshot($reader);
	written('ROLLBACK', $writer);
	each_column('11/0/1', "$place: the writer rolls back");

	my $service = service_pid();
	kill 'KILL', $service;
	wait_for_exit($service);
	written(change(3));
	return each_column('0/0/12', "$place: a new service");
}

follow_writes($primary, 'primary');
my $standby = new_standby($primary);
follow_writes($standby, 'standby');
$standby->promote;
sql(change(4));
each_column('11/*/1', 'promoted');
$standby->stop;

restart_cluster('wal_level = minimal', 'max_wal_senders = 0', 'wal_skip_threshold = 0');
my $file = sql('SHOW data_directory') . '/rows';
sql("COPY ($ROWS) TO '$file'; BEGIN; @{[create_table()]} COPY t FROM '$file' (FREEZE); COMMIT");
my $blocks = sql(q{SELECT pg_relation_size('t') / 8192});
each_column("0/0/$blocks", 'COPY FREEZE without WAL');
sql(change(1));
each_column(($blocks - 1) . '/0/1', 'and an update after it');

done_testing();
