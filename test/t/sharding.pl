#!/usr/bin/perl
# A table partitioned over three shards and the coordinator, against the same rows in one ordinary table.
use strict;
use warnings;

use GpuCountTest qw(:all);
use List::Util qw(all sum);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'this PostgreSQL lacks pg_stat_statements, which counts the rows shipped'
  if !-e "@{[(run_command([ 'pg_config', '--pkglibdir' ]))[0]]}/pg_stat_statements.so";

my $PAUSE_LOCK = 7;
my $coordinator = start_cluster();
my @shards =
  map { new_cluster("shard$_", "shared_preload_libraries = 'gpucount, pg_stat_statements'", "gpucount.test_pause_lock = $PAUSE_LOCK") }
  0 .. 2;
my @on_shards = map { connection($_) } @shards;

sub on_each_shard {
	my ($statement) = @_;
	return map { sql($statement, $_) } @on_shards;
}

# Each site is a partition: 0 and 1 are shards; 2, a shard, and 3, local, lie a level deeper, with other column orders.
my $columns = 'site int, k smallint, "V ""x" bigint, tags int[]';
on_each_shard("CREATE EXTENSION pg_stat_statements; CREATE TABLE part ($columns)");
sql('CREATE EXTENSION postgres_fdw');
for my $n (0 .. 2) {
	my ($host, $port) = ($shards[$n]->host, $shards[$n]->port);
	sql(qq{
		CREATE SERVER shard$n FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres',
			async_capable 'true', fetch_size '10000', batch_size '1000', extensions 'gpucount');
		CREATE USER MAPPING FOR PUBLIC SERVER shard$n OPTIONS (user '@{[sql('SELECT user')]}', password_required 'false')});
}
sql(qq{
	CREATE TABLE whole ($columns);
	CREATE TABLE sharded (gone int, $columns) PARTITION BY LIST (site);
	ALTER TABLE sharded DROP gone;
	CREATE SCHEMA hidden;
	CREATE FOREIGN TABLE hidden.p0 PARTITION OF sharded FOR VALUES IN (0) SERVER shard0 OPTIONS (schema_name 'public', table_name 'part');
	CREATE FOREIGN TABLE p1 PARTITION OF sharded FOR VALUES IN (1) SERVER shard1 OPTIONS (table_name 'part');
	CREATE TABLE deeper PARTITION OF sharded DEFAULT PARTITION BY LIST (site);
	CREATE FOREIGN TABLE p2 (tags int[], "V ""x" bigint, site int, k smallint) SERVER shard2 OPTIONS (table_name 'part');
	CREATE TABLE p3 ("V ""x" bigint, k smallint, tags int[], site int);
	ALTER TABLE deeper ATTACH PARTITION p2 FOR VALUES IN (2);
	ALTER TABLE deeper ATTACH PARTITION p3 FOR VALUES IN (3);
	ANALYZE sharded});

# Every site gets every value, and NULL. The statistics go on saying that the shards are empty.
sub load {
	my ($rows, $values) = @_;

	return sql(qq{
		TRUNCATE whole, sharded;
		INSERT INTO whole SELECT n % 4, nullif(n / 4 % 5, 0), nullif(n / 4 % $values, 1) * 5000000000, ARRAY[n / 4 % 3, 2, NULL]
			FROM generate_series(0, $rows - 1) n;
		INSERT INTO sharded SELECT * FROM whole});
}

sub same_as_one_server {
	my ($query, $path, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return agrees($query, $path, $name, stock => $query =~ s/sharded/whole/r);
}

sub on_one_server {
	my ($query) = @_;
	return sql("SELECT stock_rows_of(\$q\$@{[$query =~ s/sharded/whole/r]}\$q\$, true)");
}

# Runs a query, and returns how many rows the shards sent for it, by their own account.
sub rows_shipped {
	my ($query) = @_;

	on_each_shard('SELECT pg_stat_statements_reset()');
	sql($query);
	return sum on_each_shard("SELECT coalesce(sum(rows), 0) FROM pg_stat_statements WHERE query LIKE 'FETCH%'");
}

sub each_shard_counts {
	my ($query, $name) = @_;
	my @before = on_each_shard('SELECT jobs FROM gpucount_status');
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	sql($query);
	is_deeply([ on_each_shard('SELECT jobs FROM gpucount_status') ], [ map { $_ + 1 } @before ], "$name: a job on each shard");
	return;
}

my $counts = q{SELECT * FROM gpu_value_counts('sharded', 'V "x')};
my $top = q{SELECT * FROM gpu_value_counts('sharded', 'V "x', ignore => 0, top => 3)};
same_as_one_server($counts, 'function', 'no rows');
load(4003, 10);
for my $query (
	$counts, $top,
	q{SELECT * FROM gpu_histogram('sharded', 'k', lo => 0, width => 2)},
	q{SELECT * FROM gpu_grouped_distinct('sharded', 'k', 'V "x')},
	q{SELECT * FROM gpu_segment_bounds('sharded', 'V "x', 'k')})
{
	same_as_one_server($query, 'function', $query);
	each_shard_counts($query, $query);
}

same_as_one_server(q{SELECT * FROM gpu_grouped_distinct('sharded', 'k', 'k')}, 'function', 'one column twice');

my $elements = q{SELECT * FROM gpu_grouped_distinct('sharded', 'k', 'tags')};
same_as_one_server($elements, 'function', 'array elements');
is(rows_shipped($elements), 3 * 5 * 3, 'the shards send each distinct array once');

for my $size ([ 4_000, 10 ], [ 40_000, 10 ], [ 40_000, 1_000 ]) {
	my ($rows, $values) = @$size;

	load($rows, $values);
	is(rows_shipped($counts), 3 * $values, "$rows rows of $values values: each shard sends each value once");
}

# An inheritance parent has rows of its own, and postgres_fdw would not push down a domain.
sql(q{
	CREATE DOMAIN amount AS bigint;
	CREATE TABLE elder (k smallint, "V ""x" amount);
	INSERT INTO elder VALUES (1, 0), (9, 9);
	CREATE FOREIGN TABLE heir () INHERITS (elder) SERVER shard0 OPTIONS (table_name 'part')});
for my $case ([ 'k', 5 ], [ 'V "x', 1_000 ]) {
	my $query = "SELECT * FROM gpu_value_counts('elder', '$case->[0]')";

	agrees($query, 'function', $query);
	is(rows_shipped($query), $case->[1], "$query: rows shipped");
}

# Plain queries and aggregates.
my $by_value = 'SELECT k, count(*), gpu_modes("V ""x") FROM sharded GROUP BY k ORDER BY k';
same_as_one_server($by_value, 'heap reader', 'groups that span the shards');
is(rows_shipped($by_value), 3_000, 'each shard sends each pair once');
each_shard_counts($by_value, 'groups that span the shards');
my $average = q{SELECT k, avg("V ""x"), max("V ""x") FROM sharded WHERE k < extract(year FROM now())::int GROUP BY k ORDER BY k};
same_as_one_server($average, 'heap reader', 'states');
is(rows_shipped($average), 3 * 4, 'each shard sends each group once');
is_deeply([ on_each_shard(q{SELECT count(*) FROM gpucount_cache WHERE column_name <> 'site'}) ], [ 2, 2, 2 ], 'the shards cache their columns');
sql('ANALYZE sharded; SET enable_partitionwise_aggregate = on');
for my $aggregate ('count(DISTINCT k)', 'gpu_mode(k)') {
	my $by_site = "SELECT site, $aggregate FROM sharded GROUP BY site ORDER BY site";

	is(sql("SELECT rows_of('$by_site', true)"), on_one_server($by_site), "$aggregate by the partition key");
	is(rows_shipped($by_site), 3, "$aggregate: a row from each shard");
	each_shard_counts($by_site, $aggregate);
}
sql('RESET enable_partitionwise_aggregate');

# Only the named table's privileges and policies count, as in stock PostgreSQL.
sql('CREATE ROLE reader; GRANT SELECT ON whole TO reader; GRANT SELECT ON p1, p2, p3 TO reader; SET ROLE reader');
fails_with($counts, '42501', 'no privilege on the parent');
sql(q{
	RESET ROLE; REVOKE SELECT ON p1, p2, p3 FROM reader; GRANT SELECT ("V ""x") ON sharded TO reader;
	ALTER TABLE p3 ENABLE ROW LEVEL SECURITY; SET ROLE reader});
same_as_one_server($counts, 'function', 'a privilege on the column, and none on the partitions');
is(rows_shipped($counts), 3_000, 'that is enough to ship counts');
fails_with(q{SELECT gpu_grouped_distinct('sharded', 'k', 'V "x')}, '42501', 'no privilege on one of two columns');
sql('RESET ROLE');
sql("ALTER TABLE $_ ENABLE ROW LEVEL SECURITY; CREATE POLICY some_rows ON $_ USING (k = 2)") for qw(sharded whole);
sql('SET ROLE reader');
same_as_one_server($counts, 'function', 'row security on the parent');
is(rows_shipped($counts), 600, 'the shards count the rows which the policy allows');
sql('RESET ROLE');

# Sends the query, and returns when all three shards are held in mid-scan, which one after another they never would be.
sub start_on_all_shards {
	my ($connection, $statement) = @_;

	on_each_shard("SELECT pg_advisory_lock($PAUSE_LOCK, point) FROM generate_series(1, 4) point");
	send_statement($connection, $statement);
	return wait_until(sub { all { $_ } on_each_shard("SELECT count(*) FROM pg_locks WHERE locktype = 'advisory' AND NOT granted") });
}

my $waiting = connection();
for my $query ($top, $average) {
	start_on_all_shards($waiting, "SELECT rows_of(\$q\$$query\$q\$, true)");
	on_each_shard('SELECT pg_advisory_unlock_all()');
	is(result_of($waiting), on_one_server($query), "the shards count at the same time: $query");
}

start_on_all_shards($waiting, $by_value);
pop @on_shards;
$shards[2]->stop('immediate');
on_each_shard('SELECT pg_advisory_unlock_all()');
like(($waiting->query('\echo :LAST_ERROR_SQLSTATE'))[0], qr/\A08006\z/, 'a shard that stops in mid-query gives an error, and no rows');
use_connection(connection());
fails_with($_, '08001', "a shard that is down gives an error: $_") for $counts, $average;

# It comes back without gpucount, and another has only version 1.0.
$shards[2]->append_conf('postgresql.conf', q{shared_preload_libraries = 'pg_stat_statements'});
$shards[2]->start;
push @on_shards, connection($shards[2]);
sql('DROP EXTENSION gpucount CASCADE', $_) for @on_shards[ 1, 2 ];
sql(q{CREATE EXTENSION gpucount VERSION '1.0'}, $on_shards[1]);
same_as_one_server($counts, 'function', 'shards with no gpucount and an older one: a table function');
same_as_one_server($by_value, 'heap reader', 'the same for an aggregate');
is(rows_shipped($by_value), 3_000, 'they send no more rows');
sql('SET enable_partitionwise_aggregate = on');
fails_with('SELECT site, gpu_mode(k) FROM sharded GROUP BY site', '42883', 'an aggregate that postgres_fdw was told the shard has');

done_testing();
