#!/usr/bin/perl
# Queries that wait for another transaction, and go on after it has changed what they were using.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
my ($waiter, $holder, $detacher) = map { connection() } 1 .. 3;

sub wait_for_waiters {
	my ($count) = @_;

	return wait_until("(SELECT count(*) FROM pg_locks WHERE NOT granted) = $count");
}

sql('CREATE TABLE votes AS SELECT n, n % 3 AS v FROM generate_series(1, 9) n');
sql('CREATE TABLE totals AS SELECT 1 AS since, 0::bigint AS total');
sql('BEGIN; UPDATE totals SET since = 8', $holder);
send_statement(
	$waiter, 'UPDATE totals SET total = (SELECT count(DISTINCT v) FROM votes WHERE n >= since)
		+ (SELECT count(*) FROM (SELECT DISTINCT v FROM votes WHERE n > since) later)');
wait_for_waiters(1);
sql('COMMIT', $holder);
result_of($waiter);
is(sql('SELECT total FROM totals'), 3, 'subqueries count again for a row that was updated meanwhile');

# A snapshot from before DETACH CONCURRENTLY still has the partition, whose bounds are gone once it gets the lock.
sql('CREATE TABLE parts (v int) PARTITION BY RANGE (v);
	CREATE TABLE low PARTITION OF parts FOR VALUES FROM (0) TO (5);
	CREATE TABLE high PARTITION OF parts FOR VALUES FROM (5) TO (10);
	INSERT INTO parts SELECT generate_series(0, 9)');
sql('BEGIN ISOLATION LEVEL REPEATABLE READ; SELECT 1', $waiter);
sql('BEGIN; LOCK high IN ACCESS SHARE MODE', $holder);
send_statement($detacher, 'ALTER TABLE parts DETACH PARTITION high CONCURRENTLY');
wait_for_waiters(1);
send_statement($waiter, 'SELECT count(DISTINCT v) FROM parts');
wait_for_waiters(2);
sql('COMMIT', $holder);
is(result_of($waiter), 10, 'a partition that is detached during planning');

done_testing();
