#!/usr/bin/perl
# Generated queries are compared with stock PostgreSQL in the same snapshot, on a primary and on its standby, beside
# writers, rollbacks, prepared transactions and VACUUM. GPUCOUNT_LIVE_QUERIES sets how many.
use strict;
use warnings;

use GpuCountTest qw(:all);
use IPC::Run;
use LiveTables qw(make_gap new_standby);
use PostgreSQL::Test::Utils;
use RandomQueries qw(create_random_tables random_query random_time_zone);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_LIVE_QUERIES} || (FULL ? 20_000 : 4000);
my $READERS_PER_SERVER = 2;
# Readers take turns of this length, so that no one statement runs into the tests' timeout.
my $TURN = 250;

srand SEED;
my $primary = start_cluster(
	'max_wal_senders = 4', 'max_prepared_transactions = 4', 'max_connections = 20', 'max_standby_streaming_delay = -1',
	'deadlock_timeout = 50ms', 'shared_buffers = 32MB', 'log_statement = none');
require_icu();
create_random_tables(160);
# A few rows a block, so that tables which stock PostgreSQL counts quickly have bases, patches and folds.
sql(q{
	SELECT format('ALTER TABLE %I SET (fillfactor = 10)', relname), format('VACUUM FULL %I', relname)
	FROM pg_class WHERE relnamespace = 'public'::regnamespace AND relkind = 'r' \gexec
	CREATE TABLE queries (id serial PRIMARY KEY, zone text, query text)});
my $distinct_queries = $QUERIES < 5000 ? $QUERIES : 5000;
$primary->safe_psql(
	'postgres', 'INSERT INTO queries (zone, query) VALUES ' . join ', ',
	map { "('@{[random_time_zone()]}', \$q\$@{[random_query(one_of(qw(plain plain parted parent)))]}\$q\$)" } 1 .. $distinct_queries);
sql(<<'SQL');
-- Each of these takes one row that nobody else has locked.
CREATE FUNCTION write_row(kind int) RETURNS void LANGUAGE plpgsql AS $$
DECLARE
	source text := (ARRAY['plain', 'plain', 'parted', 'parent'])[1 + floor(random() * 4)];
	chosen text := format('(tableoid, ctid) = (SELECT tableoid, ctid FROM %s ORDER BY random() LIMIT 1 FOR NO KEY UPDATE SKIP LOCKED)', source);
BEGIN
	EXECUTE format((ARRAY[
		'UPDATE %1$s SET small = floor(random() * 9), mid = nullif(floor(random() * 50), 7) WHERE %2$s',
		'UPDATE %1$s SET amount = floor(random() * 11), mid = CASE WHEN random() < 0.1 THEN -2000000000 ELSE 3 END WHERE %2$s',
		'WITH gone AS (DELETE FROM %1$s WHERE %2$s RETURNING *) INSERT INTO %1$s SELECT * FROM gone',
		-- Values that no dictionary has yet. The longest notes are stored out of line.
		'UPDATE %1$s SET note = repeat(md5(random()::text), pick(1, 1, 200, 9000)), city = md5(random()::text),
			price = random(), ratio = random(), token = gen_random_uuid() WHERE %2$s',
		'SELECT FROM %1$s ORDER BY random() LIMIT 10 FOR KEY SHARE SKIP LOCKED'])[kind], source, chosen);
END $$;

-- A snapshot serves a few queries, so that it grows older than the entries that others publish.
CREATE PROCEDURE compare_queries(first int, queries int, OUT tally text) LANGUAGE plpgsql AS $$
DECLARE
	known int := (SELECT count(*) FROM queries);
	next record;
	verdict text;
	job record;
	faults text := '';
	untouched int := 0;
	beside_heap int := 0;
	unsettled int := 0;
	rechecked int := 0;
BEGIN
	FOR n IN first .. first + queries - 1 LOOP
		SELECT * INTO next FROM queries WHERE id = 1 + n % known;
		PERFORM set_config('TimeZone', next.zone, false);
		verdict := compare(next.query);
		SELECT * INTO job FROM gpucount_last_job;
		IF verdict !~ '^agrees' THEN
			faults := faults || format(' in %s: %s: %s', next.zone, next.query, verdict);
		END IF;
		untouched := untouched + (job.cached_blocks > job.rechecked_blocks)::int;
		beside_heap := beside_heap + (job.cached_blocks > 0 AND job.heap_blocks > 0)::int;
		unsettled := unsettled + coalesce(job.cache_note ~ 'not ended', false)::int;
		rechecked := rechecked + (job.rechecked_blocks > 0)::int;
		IF random() < 0.3 THEN
			COMMIT;
		END IF;
	END LOOP;
	tally := format('%s %s %s %s%s', untouched, beside_heap, unsettled, rechecked, faults);
END $$;
SQL
my %servers = (primary => $primary, standby => new_standby($primary));

my $write = "SELECT write_row(1 + floor(random() * 4)::int);\n";
my $linger = "\\set pause random(0, 20)\n\\sleep :pause ms\n";
my $subtransactions = "DO 'BEGIN FOR n IN 1 .. 70 LOOP BEGIN PERFORM pg_logical_emit_message(true, '''', ''''); "
  . "EXCEPTION WHEN raise_exception THEN NULL; END; END LOOP; END';\n";
my %scripts = (
	'write@30'        => $write,
	'slow@10'         => "BEGIN;\n$write$linger${write}COMMIT;",
	'roll_back@10'    => "BEGIN;\n$write${linger}ROLLBACK;",
	'savepoints@5'    => "BEGIN;\nSAVEPOINT a;\n$write${linger}ROLLBACK TO a;\n$write${linger}COMMIT;",
	'overflow@2'      => "BEGIN;\n${subtransactions}SAVEPOINT a;\n$write${linger}COMMIT;",
	'lock@5'          => "BEGIN;\nSELECT write_row(5);\n${linger}COMMIT;",
	'asynchronous@10' => "BEGIN;\nSET LOCAL synchronous_commit = off;\n${write}COMMIT;",
	'prepared@5'      => "BEGIN;\n${write}PREPARE TRANSACTION 'p:client_id';\n${linger}COMMIT PREPARED 'p:client_id';",
	'unprepared@3'    => "BEGIN;\n${write}PREPARE TRANSACTION 'p:client_id';\n${linger}ROLLBACK PREPARED 'p:client_id';",
	'long@1'          => "BEGIN;\n$write\\sleep 300 ms\nCOMMIT;",
	'much_wal@1'      => q{SELECT pg_logical_emit_message(true, '', repeat('x', 3000000));},
	'evict@1'         => q{SELECT gpucount_evict('plain');},
	'vacuum@4'        => 'VACUUM (TRUNCATE off, SKIP_LOCKED) plain, parted, parent, child;',
	'freeze@1'        => 'VACUUM (TRUNCATE off, SKIP_LOCKED, FREEZE) plain, parted, parent, child;');
my $folder = PostgreSQL::Test::Utils::tempdir();
append_to_file("$folder/" . s/@.*//r, "$scripts{$_}\n") for keys %scripts;
my $writers = IPC::Run::start(
	[   'pgbench', '--no-vacuum', '--client=4', '--rate=150', '--time=86400', '--random-seed=' . SEED,
		(map { "--file=$folder/$_" } sort keys %scripts), $primary->connstr('postgres') . " options='-c client_min_messages=error'"
	],
	'>', \my $output, '2>', \my $errors);

END {
	local $?;    ## no critic (RequireInitializationForLocalVars)
	$writers->kill_kill if $writers;
}

my @readers = map { ({ server => $_, connection => connection($servers{$_}) }) } (sort keys %servers) x $READERS_PER_SERVER;
my %tallies;
my $rechecks = 0;
sql(q{SET default_transaction_isolation = 'repeatable read'}, $_->{connection}) for @readers;
my $sent = 0;
for my $round (0 .. ($QUERIES - 1) / ($TURN * @readers)) {
	for my $reader (@readers) {
		send_statement($reader->{connection}, "CALL compare_queries($sent, $TURN, NULL)");
		$sent += $TURN;
	}
	make_gap() if $round % 10 == 1;
	for my $reader (@readers) {
		my ($untouched, $beside_heap, $unsettled, $rechecked, $faults) = split / /, result_of($reader->{connection}), 5;
		my $tally = $tallies{ $reader->{server} } //= {};

		is($faults, undef, "$TURN queries on the $reader->{server}");
		$tally->{queries} += $TURN;
		$tally->{'took blocks from the cache with no visit'} += $untouched;
		$tally->{'read changed blocks beside cached ones'} += $beside_heap;
		$tally->{'met a transaction that had not ended'} += $unsettled;
		$rechecks += $rechecked;
	}
}

$writers->pump_nb;
unlike($errors, qr/error|abort/, 'the writers went on throughout');
for my $server (sort keys %tallies) {
	my $queries = delete $tallies{$server}{queries};

	cmp_ok($tallies{$server}{$_}, '>=', $queries / 20, "on the $server, $tallies{$server}{$_} of $queries queries $_")
	  for sort keys %{ $tallies{$server} };
}
cmp_ok($rechecks, '>', 0, "$rechecks queries rechecked pages") if $QUERIES >= 3000;
is(times_logged(qr/service ended/), 0, 'the service never ended');

done_testing();
