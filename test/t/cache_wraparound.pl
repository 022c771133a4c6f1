#!/usr/bin/perl
# Entries stay right, and stay useful, when transaction ids wrap around.
use strict;
use warnings;

use GpuCountTest qw(:all);
use LiveTables qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

my $WRAP = 2**32;
my $node = start_cluster();

sql('VACUUM FREEZE');
append_to_file($node->data_dir . '/pg_xact/0FFF', "\0" x (256 * 1024));
run_offline($node, 'pg_resetwal', '--next-transaction-id=' . ($WRAP - 100), '--oldest-transaction-id=' . ($WRAP - 200));
read_from($node, $node);
my ($reader, $writer) = (connection(), connection());

new_table();
written('BEGIN; UPDATE t SET v = 100 WHERE id = 220', $writer);
counted_from(QUERY, '0/0/10', 'before the wraparound');
hold_snapshot($reader);
cmp_ok(sql('SELECT pg_current_xact_id()', $reader), '<', $WRAP, 'an old snapshot is in the first epoch');
sql('DO $$ BEGIN FOR n IN 1 .. 100 LOOP PERFORM pg_current_xact_id(); COMMIT; END LOOP; END $$');
cmp_ok(sql('SELECT pg_current_xact_id()'), '>', $WRAP, 'xids have wrapped around');

written('DELETE FROM t WHERE id = 1');
counted_from(QUERY, '8/0/2', 'blocks from the first epoch are still cached');
counted_from(QUERY, '9/0/1', 'and so is one from the second, beside a writer from the first');
counted_from(QUERY, '8/0/2', 'but not for the old snapshot', on => $reader);
release_snapshot($reader);
written('COMMIT', $writer);
counted_from(QUERY, '9/0/1', 'the writer commits');

done_testing();
