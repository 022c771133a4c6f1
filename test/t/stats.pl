#!/usr/bin/perl
# gpucount_stats adds up what all connections have done, and outlasts the service.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

my $node = start_cluster('gpucount.memory_limit = 32MB', q{shared_preload_libraries = ''});
my $query = ten_blocks();

sub counts {
	return map { split /[|]/ } split /\n/, sql(q{SELECT counter || ' ' || kind, count FROM gpucount_stats});
}

# The counts that the statements raise, from another connection.
sub raised_by {
	my ($statements) = @_;
	my %before = counts();

	$node->safe_psql('postgres', "LOAD 'gpucount'; $statements");
	my %after = counts();
	return { map { $_ => $after{$_} - $before{$_} } grep { $after{$_} != $before{$_} } keys %after };
}

is(sql('SELECT sum(count) FROM gpucount_stats'), 0, 'nothing is counted at first');
is(times_logged(qr/counting on/), 0, 'the view does not start the service');

my $jobs = 'jobs ' . ENGINE;
is_deeply(raised_by($query), { $jobs => 1, 'blocks heap' => 10 }, 'a first query');
is_deeply(raised_by("$query; $query"), { $jobs => 2, 'blocks cache' => 20 }, 'two repeats');
is_deeply(raised_by('SET gpucount.min_rows = 1000; SELECT gpu_mode(v) FROM t'),
	{ 'jobs backend' => 1, 'blocks heap' => 10 }, 'a job in the backend');

sql('CREATE TABLE indexed AS SELECT n AS id, n % 7 AS v FROM generate_series(1, 30000) n; CREATE INDEX ON indexed (id); VACUUM ANALYZE indexed');
my %declined = (
	small => 'SELECT count(*) FROM t',
	unsupported => 'SELECT cardinality(array_agg(v)) FROM indexed',
	cost => 'SELECT max(id) FROM indexed',
	early_stop => 'SELECT id, count(*) FROM indexed GROUP BY 1 ORDER BY 1 LIMIT 1',
	not_cached => 'SELECT sum(v) FROM indexed WHERE id < 11000');
for my $cause (sort keys %declined) {
	is_deeply(raised_by("SET gpucount.min_rows = 10000; $declined{$cause}"), { "declined $cause" => 1 }, "declined as $cause");
}
is_deeply(raised_by("SET gpucount.enable = off; $query"), {}, 'with the node off, nothing is declined');
is_deeply(raised_by(q{SET gpucount.min_rows = 10000; SELECT FROM gpucount_explain('SELECT count(*) FROM t')}), {}, 'nor by gpucount_explain');

my $spilled = raised_by(
	q{SET gpucount.min_rows = 1000000; SET work_mem = '64kB'; CREATE TABLE many AS SELECT generate_series(1, 200000) AS v;
	SELECT gpu_count_distinct(v) FROM many; SELECT pg_stat_force_next_flush()});
is($spilled->{'spills jobs'}, 1, 'a spill');
wait_until(q{temp_files > 0 FROM pg_stat_database WHERE datname = 'postgres'});
is($spilled->{'spills bytes'}, sql(q{SELECT temp_bytes FROM pg_stat_database WHERE datname = 'postgres'}),
	'of as many bytes as PostgreSQL has noted');

# 2 MB a column.
my @columns = map { "c$_" } 1 .. 20;
is_deeply(raised_by(q{SELECT gpucount_evict('t')}), {}, 'gpucount_evict is no eviction for room');
sql('CREATE TABLE wide AS SELECT ' . join(', ', map { "n AS $_" } @columns)
	  . ' FROM (SELECT hashint8extended(generate_series(1, 250000), 0) n) numbers');
my $evictions = raised_by(join ';', map { "SELECT gpucount_load('wide', '$_')" } @columns)->{'evictions columns'};
cmp_ok($evictions, '>', 0, 'columns that do not all fit');
is($evictions, @columns - sql('SELECT count(*) FROM gpucount_cache'), 'each one that is gone was counted');

my %before = counts();
my $service = service_pid();
kill 'KILL', $service;
wait_for_exit($service);
is_deeply({ counts() }, \%before, 'the counts outlast the service');

done_testing();
