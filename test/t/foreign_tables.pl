#!/usr/bin/perl
# A foreign table as a source, alone and as a partition. Its server is this cluster.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

my $node = start_cluster();
my ($host, $port) = ($node->host, $node->port);
ten_blocks();
sql(qq{
	CREATE EXTENSION postgres_fdw;
	CREATE SERVER loopback FOREIGN DATA WRAPPER postgres_fdw OPTIONS (host '$host', port '$port', dbname 'postgres');
	CREATE USER MAPPING FOR CURRENT_USER SERVER loopback;
	CREATE TABLE mixed (id int, v int) PARTITION BY RANGE (id);
	CREATE FOREIGN TABLE remote PARTITION OF mixed FOR VALUES FROM (1) TO (1000) SERVER loopback OPTIONS (table_name 't');
	CREATE TABLE nearby PARTITION OF mixed DEFAULT;
	INSERT INTO nearby VALUES (1000, 6), (1001, 6), (1002, NULL)});

for my $source (qw(remote mixed)) {
	agrees("SELECT * FROM gpu_$_", 'function', $_)
	  for "value_counts('$source', 'v', top => 3)", "histogram('$source', 'id', width => 50)",
	  "segment_bounds('$source', 'v', 'id')";
	agrees("SELECT gpu_modes(v) FROM $source", $source eq 'mixed' ? 'heap reader' : 'child plan', "an aggregate over $source");
}

done_testing();
