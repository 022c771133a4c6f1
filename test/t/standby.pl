#!/usr/bin/perl
# A running service does not trouble a base backup, and a standby answers with a service of its own.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Cluster;
use PostgreSQL::Test::Utils;
use Test::More;

my $primary = start_cluster('max_wal_senders = 4', 'hot_standby = on');
my $query = ten_blocks();
counted_from($query, '0/0/10', 'the primary fills its cache');

command_checks_all(
	[ 'pg_basebackup', '--no-sync', '--checkpoint=fast', '-d', $primary->connstr, '-D', $primary->backup_dir . '/base' ],
	0, [qr/\A\z/], [qr/\A\z/], 'pg_basebackup');
unlike(slurp_file($primary->logfile), qr/WARNING/, 'the server gives no warning either');

my $standby = PostgreSQL::Test::Cluster->new('standby');
$standby->init_from_backup($primary, 'base', has_streaming => 1);
$standby->start;

sub standby_agrees {
	my ($facts, $name) = @_;

	return like(
		$standby->safe_psql('postgres', "SELECT compare('$query');"
			  . 'SELECT cached_blocks, cache_note FROM gpucount_last_job'),
		qr/\Aagrees \(\d+ rows\): heap reader\n$facts/, $name);
}

standby_agrees(qr/0\|.*(recovery|standby)/, 'a standby reads the heap, and says why');
isnt($standby->safe_psql('postgres', 'SELECT service_pid FROM gpucount_status'), service_pid(), 'its service is its own');
# Only a later commit is sure to flush what VACUUM wrote.
sql('UPDATE t SET v = 100 WHERE id % 9 = 0; VACUUM t; CREATE TABLE later ()');
$primary->wait_for_catchup($standby);
standby_agrees(qr/0\|/, 'after a replayed change');
$standby->promote;
standby_agrees(qr/0\|/, 'after promotion');
standby_agrees(qr/10\|/, 'and then from the cache');

done_testing();
