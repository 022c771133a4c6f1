#!/usr/bin/perl
# Beside an extension that changes what queries return, in both load orders. test/neighbor/neighbor.c is that extension.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

my $node = start_cluster();
my ($host, $port) = ($node->host, $node->port);

# Three tables of twelve blocks as partitions, two levels deep, and three as inheritance children.
sql(qq{
	CREATE TABLE parted (id int, v int, w int) PARTITION BY RANGE (id);
	CREATE TABLE parted_1 PARTITION OF parted FOR VALUES FROM (0) TO (200) WITH (fillfactor = 10);
	CREATE TABLE parted_rest PARTITION OF parted FOR VALUES FROM (200) TO (600) PARTITION BY RANGE (id);
	CREATE TABLE parted_2 (gone int, w int, v int, id int) WITH (fillfactor = 10);
	ALTER TABLE parted_2 DROP gone;
	ALTER TABLE parted_rest ATTACH PARTITION parted_2 FOR VALUES FROM (200) TO (400);
	CREATE TABLE parted_3 PARTITION OF parted_rest FOR VALUES FROM (400) TO (600) WITH (fillfactor = 10);
	INSERT INTO parted SELECT n, nullif(n % 7, 3), n % 5 FROM generate_series(0, 599) n;
	CREATE TABLE family (id int, v int, w int);
	@{[ map { "CREATE TABLE family_$_ () INHERITS (family) WITH (fillfactor = 10);
		INSERT INTO family_$_ SELECT id, v, w FROM parted_$_;" } 1 .. 3 ]}

	CREATE EXTENSION postgres_fdw;
	CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw
		OPTIONS (host '$host', port '$port', dbname 'postgres', async_capable 'true');
	CREATE USER MAPPING FOR CURRENT_USER SERVER loopback;
	CREATE TABLE sharded (id int, v int, w int) PARTITION BY RANGE (id);
	CREATE TABLE sharded_1 PARTITION OF sharded FOR VALUES FROM (0) TO (200) WITH (fillfactor = 10);
	INSERT INTO sharded TABLE parted_1;
	CREATE FOREIGN TABLE sharded_2 PARTITION OF sharded FOR VALUES FROM (200) TO (400)
		SERVER loopback OPTIONS (table_name 'parted_2');
	CREATE FOREIGN TABLE sharded_3 PARTITION OF sharded FOR VALUES FROM (400) TO (600)
		SERVER loopback OPTIONS (table_name 'parted_3');
	VACUUM (FREEZE, ANALYZE)});

sub change_scan {
	my ($table, $change) = @_;

	# PostgreSQL's pruning asserts that it meets each partition once.
	return sql("SET neighbor.relation = $table; SET neighbor.scan = '$change'; SELECT set_config('enable_partition_pruning', ('$change' <> 'append')::text, false)");
}

sub queries_over {
	my ($table) = @_;

	return (
		"SELECT v, count(*), gpu_mode(w) FROM $table GROUP BY v ORDER BY v",
		"SELECT count(DISTINCT id) FROM $table WHERE w <> 2 AND (id < 500 OR v IS NULL)",
		"SELECT * FROM gpu_value_counts('$table', 'v')");
}

sub check_scans {
	my ($order) = @_;

	for my $change (qw(custom append limit filter)) {
		change_scan('family_1', $change);
		agrees('SELECT v, count(*) FROM family_1 GROUP BY v ORDER BY v', 'child plan', "$order: $change on a table")
		  if $change ne 'filter';
		for my $parent (qw(family parted)) {
			change_scan("${parent}_1", $change);
			for my $query (queries_over($parent)) {
				agrees($query, 'heap reader', "$order: $change on a child: $query");
				counted_from($query, '24/0/0', "$order: $change: the other children are cached", note => qr/another extension/);
			}
		}
	}
	change_scan('family_1', 'filter');
	agrees('SELECT v, count(*) FROM family_1 GROUP BY v ORDER BY v', 'heap reader', "$order: the engine takes an added filter");
	change_scan('family_2', 'mask');
	agrees((queries_over('family'))[0], 'child plan', "$order: a child's values are masked");
	for my $change (qw(custom append limit)) {
		change_scan('family', $change);
		agrees((queries_over('family'))[$_], $_ == 2 ? 'function' : 'child plan', "$order: $change on the parent, query $_") for 0 .. 2;
	}
	change_scan('family', 'hide');
	agrees($_, 'heap reader', "$order: a child is hidden: $_") for queries_over('family');
	return;
}

sub check_grouping {
	my ($order, $is_called_first) = @_;

	for my $goes_first (qw(off on)) {
		my $is_too_late = $is_called_first && $goes_first eq 'on';

		for my $change (qw(custom append)) {
			sql("SET neighbor.groups = $change; SET neighbor.goes_first = $goes_first");
			agrees($_, $is_too_late ? 'no job' : 'heap reader', "$order: $change around the groups, first $goes_first: $_")
			  for 'SELECT v, count(DISTINCT w) FROM parted GROUP BY v ORDER BY v', 'SELECT DISTINCT v FROM parted ORDER BY v';
		}
	}
	sql('RESET neighbor.groups');
	return;
}

sub check_shards {
	my ($order) = @_;
	my $counts = "SELECT * FROM gpu_value_counts('sharded', 'v')";

	sql('RESET neighbor.scan; SET neighbor.skips_planner_hooks = on');
	agrees($counts, 'function', "$order: shards, when the next planner hook is not called");
	change_scan('sharded_2', 'custom');
	agrees($counts, 'heap reader', "$order: a shard whose scan is changed is not counted apart");
	sql('RESET neighbor.skips_planner_hooks');
	return;
}

# The library that is loaded last is called first.
for my $order ('gpucount, neighbor', 'neighbor, gpucount') {
	restart_cluster("shared_preload_libraries = '$order'");
	check_scans($order);
	check_grouping($order, scalar $order =~ /neighbor\z/);
	check_shards($order);
}

# Both feeds of a mixed job, with workers and again for each outer row.
change_scan('parted_1', 'custom');
sql(q{
	SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0; SET parallel_setup_cost = 0;
	SET parallel_tuple_cost = 0});
for my $cache (qw(off on)) {
	sql("SET gpucount.cache = $cache");
	agrees($_, 'heap reader with workers', "in parallel, cache $cache: $_") for queries_over('parted');
}
like(sql('EXPLAIN ' . (queries_over('parted'))[0]), qr/Gather.*Heap Reader: parted_2, parted_3.*Gather.*Twice/s, 'each feed has a Gather');
sql('SET max_parallel_workers_per_gather = 0');
agrees('SELECT n, (SELECT gpu_count_distinct(id) FROM parted WHERE w < n) FROM generate_series(0, 5) n', 'heap reader', 'rescans');
is(sql("SELECT gpucount_load('parted', 'w')"), 400, 'gpucount_load takes the children that it can');
sql('SET gpucount.min_rows = 10000');
agrees((queries_over('parted'))[0], 'heap reader in the backend', 'a small mixed job');
sql('RESET ALL');

sql(q{
	CREATE FUNCTION neighbor_step(internal, regprocedure, regprocedure, anyelement) RETURNS internal AS 'neighbor' LANGUAGE c;
	CREATE FUNCTION neighbor_final(internal) RETURNS text AS 'neighbor' LANGUAGE c STRICT;
	CREATE AGGREGATE delegated(regprocedure, regprocedure, anyelement)
		(SFUNC = neighbor_step, STYPE = internal, FINALFUNC = neighbor_final)});
my %values = (
	(map { $_ => "(-v)::$_" } qw(int2 int4 int8)),
	(map { $_ => "v::text::$_" } qw(text varchar bpchar name bytea numeric float4 float8 money interval jsonb)),
	(map { $_ => "('10.0.0.' || v % 200)::$_" } qw(inet cidr)),
	bool => 'v % 3 = 0',
	uuid => 'md5(v::text)::uuid',
	time => q{time '12:00' + v * interval '1 minute'},
	map { $_ => "(date '1999-12-30' + v)::$_" } qw(date timestamp timestamptz));
for my $type (sort keys %values) {
	for my $name (qw(mode mode_count modes count_distinct distinct)) {
		my $functions = "'gpucount_add(internal, $type)', 'gpucount_${name}_final(internal, $type)'";

		is(
			sql("SELECT delegated($functions, $values{$type}) FROM parted"),
			sql("SELECT reference.gpu_$name($values{$type}) FROM parted"),
			"gpu_$name($type) is called without an expression");
	}
}
fails_with(
	q{SELECT delegated('gpucount_add(internal, anyelement)', 'gpucount_mode_final(internal, anyelement)', ARRAY[1])},
	'42P18', 'a polymorphic overload cannot be');

for my $function (qw(int4gt int4eq count int8inc)) {
	my $query = 'SELECT v, count(*) FROM parted WHERE w > 3 GROUP BY v';

	agrees("$query ORDER BY v", 'heap reader', 'the node takes the query');
	for my $enable (qw(off on)) {
		sql("SET gpucount.enable = $enable; SET neighbor.forbids = $function");
		fails_with($query, '42501', "the object access hook sees $function with the node $enable");
		sql('RESET ALL');
	}
}

# Without the neighbor, nothing but the children's own kinds says that WHERE's columns will be needed.
if (has_module('file_fdw')) {
	restart_cluster('shared_preload_libraries = gpucount');
	sql(q{
		CREATE EXTENSION file_fdw;
		CREATE SERVER files FOREIGN DATA WRAPPER file_fdw;
		COPY parted_2 (id, v, w) TO PROGRAM 'cat >parted_2';
		DROP FOREIGN TABLE sharded_2, sharded_3;
		CREATE FOREIGN TABLE filed PARTITION OF sharded DEFAULT SERVER files OPTIONS (filename 'parted_2')});
	my $filtered = (queries_over('sharded'))[1];
	agrees($filtered, 'heap reader', 'a heap partition beside a foreign one');
	sql($filtered);
	blocks_are('12/0/0', 'it is cached', note => qr/foreign/);
	is(sql("SELECT gpucount_load('sharded', 'v')"), 200, 'gpucount_load takes the heap partition');
}

done_testing();
