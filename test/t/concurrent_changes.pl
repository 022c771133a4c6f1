#!/usr/bin/perl
# Queries that wait for another transaction, and go on after it has changed what they were using.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();
my ($waiter, $holder) = map { connection() } 1 .. 2;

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

done_testing();
