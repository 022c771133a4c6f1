#!/usr/bin/perl
# Rows that change while the visibility map and the page LSNs stay as they were.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

start_cluster();

my $query = ten_blocks('UNLOGGED');
counted_from($query, '0/0/10', 'an unlogged table', note => qr/unlogged/);
sql('UPDATE t SET v = 100 WHERE id = 1; VACUUM t');
counted_from($query, '0/0/10', 'an unlogged table after UPDATE and VACUUM', note => qr/unlogged/);
ten_blocks('TEMPORARY');
counted_from($query, '0/0/10', 'a temporary table', note => qr/temporary/);

my $sizes = 'SELECT relpages, count(*) FROM pg_class GROUP BY 1 ORDER BY 1';
ten_blocks();
sql('VACUUM pg_class');
counted_from($sizes, '0/0/*', 'a catalog', note => qr/catalogs/);
sql('INSERT INTO t SELECT n, n FROM generate_series(1, 999) n; VACUUM t');
counted_from($sizes, '0/0/*', 'a catalog after an update in place', note => qr/catalogs/);

# Most calls of nextval() log nothing, and none makes a new tuple.
sql('CREATE SEQUENCE counter');
for my $call (1 .. 3) {
	sql(q{SELECT nextval('counter')});
	counted_from('SELECT gpu_mode(last_value) FROM counter', '0/0/1', "a sequence after call $call", note => qr/sequences/);
}

ten_blocks();
for my $default (1, 2) {
	sql("BEGIN; ALTER TABLE t ADD c int DEFAULT $default");
	counted_from('SELECT gpu_distinct(c) FROM t', $_, "a column added with default $default") for '0/0/10', '10/0/0';
	sql('ROLLBACK');
}

sql(q{CREATE DOMAIN whole AS int; SELECT gpucount_load('t', 'v')});
my $file = sql(q{SELECT pg_relation_filenode('t')});
sql('ALTER TABLE t ALTER v TYPE whole');
is(sql(q{SELECT pg_relation_filenode('t')}), $file, 'ALTER TYPE rewrites nothing');
counted_from($query, '0/0/10', 'a column of another type is read anew');
sql('UPDATE t SET v = -1 WHERE id = 1; ALTER TABLE t ALTER v TYPE int; VACUUM t');
counted_from($query, '0/0/10', 'and so is one of its first type again');
sql('ALTER TABLE t ALTER v TYPE oid');
counted_from($query, '0/0/10', 'oid has the same bytes but another order');

sub copy_frozen {
	my ($range) = @_;

	return sql("COPY t FROM PROGRAM 'seq $range' (FREEZE)");
}

for my $wal_level (qw(replica minimal)) {
	my %bypassed = (note => qr/in this transaction/);

	restart_cluster('wal_level = minimal') if $wal_level eq 'minimal';
	sql('DROP TABLE t; BEGIN; CREATE TABLE t (v int)');
	copy_frozen('1 10');
	counted_from($query, '0/0/1', "$wal_level: COPY FREEZE into a new table", %bypassed);
	copy_frozen('11 20');
	counted_from($query, '0/0/1', "$wal_level: a second one into the same block", %bypassed);
	sql('TRUNCATE t');
	copy_frozen('21 30');
	counted_from($query, '0/0/1', "$wal_level: TRUNCATE keeps the new file", %bypassed);
	sql('COMMIT');
	counted_from($query, '0/0/1', "$wal_level: committed");
	counted_from($query, '1/0/0', "$wal_level: once more");

	sql('BEGIN; TRUNCATE t');
	for my $range ('31 40', '41 50') {
		copy_frozen($range);
		counted_from($query, '0/0/1', "$wal_level: COPY FREEZE into a truncated table", %bypassed);
	}
	sql('ROLLBACK');
	agrees($query, 'heap reader', "$wal_level: the truncation is rolled back");
}

done_testing();
