#!/usr/bin/perl
# The cached columns come back by themselves after a restart of the server or the service, and hold up nobody.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(new_standby);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_cluster('gpucount.prewarm = on', 'gpucount.memory_limit = 64MB', 'restart_after_crash = on',
	'max_wal_senders = 4');
my $list = $node->data_dir . '/gpucount.columns';
my $cached = q{SELECT string_agg(name, ' ' ORDER BY name)
	FROM gpucount_cache, format('%s.%s', relation, column_name) name};
my $is_paused = q{EXISTS (SELECT FROM pg_locks WHERE locktype = 'advisory' AND NOT granted)};

sub warmings { return times_logged(qr/prewarm loaded/) }

# Returns once the warming that the action causes has ended.
sub warmed_after {
	my ($action) = @_;
	my $before = warmings();

	$action->();
	wait_until(sub { warmings() > $before });
	return wait_until('NOT EXISTS (SELECT FROM gpucount_activity)');
}

sub kill_service {
	my $pid = service_pid();

	kill 'KILL', $pid;
	return wait_for_exit($pid);
}

sub wait_until_listed {
	my ($columns) = @_;

	return wait_until(sub { -e $list && (slurp_file($list) =~ tr/\n//) == $columns });
}

sub restart_with_list {
	my ($text) = @_;

	$node->stop;
	unlink $list;
	append_to_file($list, $text);
	$node->start;
	return use_connection(connection());
}

sub reload {
	my ($setting, $value) = @_;

	sql("ALTER SYSTEM SET $setting = $value; SELECT pg_reload_conf()");
	return wait_until("current_setting('$setting') = '$value'");
}

sub loaded_in_other {
	return $node->safe_psql('other', 'SELECT sum(rows) FROM gpucount_cache');
}

my $by_value = ten_blocks();
sql(q{
	CREATE TABLE parted (k int, word text, ratio float8, extra int) PARTITION BY LIST (k);
	CREATE TABLE part0 PARTITION OF parted FOR VALUES IN (0);
	CREATE TABLE part1 (extra int, ratio float8, word text, k int);
	ALTER TABLE parted ATTACH PARTITION part1 FOR VALUES IN (1);
	INSERT INTO parted SELECT n % 2, 'w' || n % 5, n % 3 / 2.0 FROM generate_series(1, 100) n;
	CREATE TABLE notes AS SELECT nullif(n % 3, 0)::text AS note FROM generate_series(1, 100) n;
	ALTER TABLE notes ALTER note SET (n_distinct = 5000000);
	ANALYZE notes;
	CREATE FUNCTION spy(int) RETURNS int IMMUTABLE LANGUAGE plpgsql AS $$
	BEGIN
		RAISE LOG 'spy in a %', (SELECT backend_type FROM pg_stat_activity WHERE pid = pg_backend_pid());
		RETURN $1;
	END $$;
	CREATE TABLE spied AS SELECT 1 AS v;
	CREATE INDEX ON spied ((v + spy(1))) WHERE v > spy(1);
	CREATE STATISTICS spied_on ON (v + spy(2)) FROM spied;
	CREATE DATABASE other;
	ALTER DATABASE other SET default_transaction_isolation = serializable});
$node->safe_psql(
	'other', q{
	SET default_transaction_isolation = 'read committed';
	CREATE EXTENSION gpucount;
	CREATE TABLE u AS SELECT generate_series(1, 50) AS v;
	SELECT gpucount_load('u', 'v')});
my %queries = (
	$by_value => '10/0/0',
	'SELECT count(*) FROM t' => '10/0/0',
	'SELECT word, max(ratio) FROM parted GROUP BY 1 ORDER BY 1' => '2/0/0',
	'SELECT count(note) FROM notes' => '1/0/0',
	'SELECT sum(v) FROM spied' => '1/0/0');
sql($_) for sort(keys %queries), $by_value, $by_value;
my $all = 'part0.ratio part0.word part1.ratio part1.word spied.v t.v';
my $listed = 9;

sub is_warm {
	my ($when) = @_;

	is(sql($cached), $all, "$when: the columns are back");
	is(loaded_in_other(), 50, "$when: in another database too");
	# t.v stays the most used.
	counted_from($_, $queries{$_}, "$when: $_") for $by_value, sort keys %queries;
	return;
}

warmed_after(sub { restart_cluster() });
my $most_used = sql(q{SELECT oid, 't'::regclass::oid, 2 FROM pg_database WHERE datname = 'postgres'}) =~ tr/|/ /r;
like(slurp_file($list), qr/\A$most_used 10 \d+\n(?:\d+(?: \d+){4}\n){8}\z/, 'the list has only numbers, the most used first');
is_warm('after a restart');
cmp_ok(times_logged(qr/LOG:  spy in a client backend/), '>', 0, q{planning a query runs a user's function});
is(times_logged(qr/LOG:  spy in a (?!client backend)/), 0, 'warming does not');

warmed_after(\&kill_service);
is_warm('after the service was killed');

warmed_after(
	sub {
		my $log_size = -s $node->logfile;

		kill 'KILL', sql('SELECT pg_backend_pid()');
		$node->wait_for_log(qr/ready to accept connections/, $log_size);
		use_connection(connection());
	});
is_warm('after a crash');

my $standby = new_standby($node);
$standby->wait_for_log(qr/prewarm loaded $listed of $listed/);
is($standby->safe_psql('postgres', $cached), $all, 'a new standby caches what its primary had');
$standby->stop('immediate');

# The worker now stops at the end of each table, as long as this lock is held.
warmed_after(sub { restart_cluster('gpucount.test_pause_lock = 7', q{lock_timeout = '30s'}) });

sub pause_warming {
	sql('SELECT pg_advisory_lock(7, 4)');
	kill_service();
	return wait_until($is_paused);
}

sub gives_way_to {
	my ($command) = @_;

	is(sql("$command; SELECT 'done'"), 'done', "warming gives way to $command");
	warmed_after(sub { sql('SELECT pg_advisory_unlock_all()') });
	return is(sql($cached), $all, 'and takes the table again later');
}

pause_warming();
is( sql(q{SELECT backend_type, query, phase, blocks_done < blocks_total, blocks_total
		FROM gpucount_activity LEFT JOIN pg_stat_activity USING (pid)}),
	'gpucount prewarm worker|gpucount prewarm: public.t|warming|t|25',
	'the most used table comes first, and the progress shows');
is(sql('SET ROLE pg_read_all_data; SELECT count(*) FROM gpucount_activity; RESET ROLE'), 0, 'only to a monitor');
gives_way_to('ALTER TABLE t ALTER id SET DEFAULT 0');
pause_warming();
gives_way_to('CREATE INDEX CONCURRENTLY ON notes (note)');

my $whole_list = slurp_file($list);
pause_warming();
reload('gpucount.prewarm', 'off');
wait_until('NOT EXISTS (SELECT FROM gpucount_activity)');
is(sql($cached), '', 'turning it off ends a warming');
reload('gpucount.prewarm', 'on');
wait_until($is_paused);
warmed_after(sub { restart_cluster() });
is(sql($cached), $all, 'a restart in the middle of one loses no column');

# The connection that pauses the worker would itself prevent the drop, so it leaves after the worker.
sql('CREATE DATABASE doomed TEMPLATE other');
$node->safe_psql('doomed', q{SET default_transaction_isolation = 'read committed'; SELECT gpucount_load('u', 'v')});
wait_until_listed($listed + 1);
my $holder = $node->background_psql('doomed');
sql('SELECT pg_advisory_lock(7, 4)', $holder);
kill_service();
wait_until($is_paused);
wait_until(q{blocks_done > 0 FROM gpucount_activity});
my $given_way = times_logged(qr/prewarm gives way/);
warmed_after(
	sub {
		send_statement(use_connection(connection()), 'DROP DATABASE doomed');
		wait_until(sub { times_logged(qr/prewarm gives way/) > $given_way });
		$holder->quit;
	});
is(sql(q{SELECT count(*) FROM pg_database WHERE datname = 'doomed'}), 0, 'warming gives way to DROP DATABASE');
is(sql($cached), $all, 'and goes on with the others');

my ($database, $table) = split / /, $most_used;
sql('DROP TABLE spied; ALTER TABLE parted DROP ratio; ALTER TABLE notes SET UNLOGGED');
my $strays = sql(qq{SELECT $database, oid, 1, 1, 1 FROM pg_class WHERE relname IN ('pg_authid', 'notes_note_idx', 'parted')}) =~ tr/|/ /r;
warmed_after(
	sub {
		restart_with_list("$strays\n$database $table 900 1 1\n99 99 1 1 1\n$whole_list$whole_list$database $table \xff\n");
	});
is(sql($cached), 'part0.word part1.word t.v', 'what is gone, cannot be cached or makes no sense is passed over');
is(times_logged(qr/"gpucount.columns" is damaged from line 24 on/), 1, 'the log tells of the damage');
counted_from($by_value, '10/0/0', 'the rest is whole');

# These take 8 MB of the 64. The list claims that t.id would then need nearly all.
sql('CREATE TABLE wide AS SELECT n AS a, n AS b, n AS c FROM (SELECT hashint8extended(generate_series(1, 340000), 0) n) numbers');
my $wide = sql(q{SELECT 'wide'::regclass::oid});
warmed_after(
	sub {
		restart_with_list(
			join '', map { "$database $_\n" } (map { "$wide $_ 2200 2800000" } 1 .. 3), "$table 1 10 40000000", "$table 2 10 1000");
	});
is(sql($cached), 't.v wide.a wide.b wide.c', 'a column that could evict a more used one is left out');

my $services = times_logged(qr/counting on/);
warmed_after(\&kill_service) for 2 .. 5;
kill_service();
$node->wait_for_log(qr/prewarm gives up/);
is(times_logged(qr/counting on/) - $services, 4, 'a service that keeps dying is started no more');
counted_from($by_value, '0/0/10', 'but by a query');
wait_until_listed(1);

restart_cluster("shared_preload_libraries = ''");
counted_from($by_value, '0/0/10', 'nothing is warmed without preloading');
reload('gpucount.prewarm', 'off');
restart_cluster('shared_preload_libraries = gpucount');
counted_from($by_value, '0/0/10', 'nor with the setting off');

done_testing();
