#!/usr/bin/perl
# Views over gpucount's functions outlive pg_dump with pg_restore, and pg_upgrade.
# The old cluster is of this version, or of the installation whose bin folder lies in $GPUCOUNT_OLD_INSTALL.
use strict;
use warnings;

use File::Spec;
use GpuCountTest qw(ENGINE);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'this PostgreSQL lacks pg_upgrade' if !-e "@{[(run_command([ 'pg_config', '--bindir' ]))[0]]}/pg_upgrade";

# Each view's query, and the same in stock SQL.
my %views = (
	aggregates => [
		'SELECT k, counting.gpu_mode(v), counting.gpu_count_distinct(v) FROM t GROUP BY k',
		'SELECT k, mode() WITHIN GROUP (ORDER BY v), count(DISTINCT v) FROM t GROUP BY k' ],
	sliding => [
		'SELECT id, counting.gpu_count_distinct(id) OVER (ORDER BY id ROWS 2 PRECEDING) FROM t',
		'SELECT id, least(id, 3) FROM t' ],
	over_table => [
		q{SELECT * FROM counting.gpu_value_counts('t', 'v', ignore => 1)},
		'SELECT v, count(*) FROM t WHERE v <> 1 GROUP BY v' ],
	over_array => [
		'SELECT * FROM counting.gpu_array_value_counts(ARRAY(SELECT v FROM t))',
		'SELECT v, count(*) FROM t GROUP BY v' ]);

sub initialized {
	my ($name, @options) = @_;
	my $cluster = PostgreSQL::Test::Cluster->new($name, @options);

	# pg_upgrade needs the two to agree on checksums, whose default differs between versions.
	$cluster->init(extra => [qw(--data-checksums --locale=C --encoding=UTF8)]);
	$cluster->append_conf('postgresql.conf', join "\n",
		'gpucount.engine = ' . ENGINE, 'gpucount.min_rows = 0', 'gpucount.fallback = off');
	return $cluster;
}

sub views_work {
	my ($cluster, $database, $when) = @_;
	my $rows = sub { $cluster->safe_psql($database, "SELECT * FROM ($_[0]) answer ORDER BY 1") };

	is($rows->("TABLE $_"), $rows->($views{$_}[1]), "$when: view $_") for sort keys %views;
	is($rows->('TABLE stored'), $rows->($views{over_table}[1]), "$when: a materialized view");
	is($cluster->safe_psql($database, 'SELECT count(*) > 0 FROM over_table; SELECT engine FROM last_job'),
		"t\n" . ENGINE, "$when: the service counts");
	return;
}

my $old = initialized('old', $ENV{GPUCOUNT_OLD_INSTALL} ? (install_path => $ENV{GPUCOUNT_OLD_INSTALL}) : ());
my $new = initialized('main');
note 'from ', $old->pg_version, ' to ', $new->pg_version;
$old->start;
$old->safe_psql(
	'postgres', join ";\n",
	'CREATE SCHEMA counting', 'CREATE EXTENSION gpucount SCHEMA counting',
	'CREATE TABLE t AS SELECT n AS id, n % 3 AS k, n * n % 11 AS v FROM generate_series(1, 500) n', 'VACUUM t',
	(map { "CREATE VIEW $_ AS $views{$_}[0]" } sort keys %views),
	"CREATE MATERIALIZED VIEW stored AS $views{over_table}[0]",
	'CREATE VIEW last_job AS TABLE counting.gpucount_last_job');
views_work($old, 'postgres', 'at first');

my $folder = PostgreSQL::Test::Utils::tempdir;
command_ok([ 'pg_dump', '--format=custom', "--file=$folder/dump", $old->connstr('postgres') ], 'pg_dump');
$old->stop;

# pg_upgrade leaves scripts in its working directory.
command_ok(
	[
		'env', '-C', $folder, 'pg_upgrade', '--no-sync', '--socketdir=' . $new->host,
		'--old-bindir=' . $old->config_data('--bindir'), '--new-bindir=' . $new->config_data('--bindir'),
		'--old-datadir=' . File::Spec->rel2abs($old->data_dir), '--old-port=' . $old->port,
		'--new-datadir=' . File::Spec->rel2abs($new->data_dir), '--new-port=' . $new->port
	],
	'pg_upgrade')
  or diag map { slurp_file($_) =~ /^(pg_restore: error.*(?:\n.*){0,8})/m } glob $new->data_dir . '/pg_upgrade_output.d/*/log/*dump*.log';
$new->start;
views_work($new, 'postgres', 'upgraded');

$new->safe_psql('postgres', 'CREATE DATABASE restored');
command_ok([ 'pg_restore', '--exit-on-error', '--dbname=' . $new->connstr('restored'), "$folder/dump" ], 'pg_restore');
views_work($new, 'restored', 'restored');

done_testing();
