#!/usr/bin/perl
# An unusable GPU must not stop the server.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

local $ENV{CUDA_VISIBLE_DEVICES} = '';
start_cluster('gpucount.engine = auto');
my $query = ten_blocks();
my $status = q{SELECT engine, service_pid IS NOT NULL, reason <> '' FROM gpucount_status};
my $job = q{SELECT job.engine, engine_note = reason FROM gpucount_last_job job, gpucount_status};

is(sql($status), 'cpu|t|t', 'auto takes the CPU engine, and says why');
agrees($query, 'heap reader', 'it answers');
is(sql($job), 'cpu|t', 'the job gives the same reason');

restart_cluster('gpucount.engine = gpu');
is(sql($status), 'backend|f|t', 'gpu leaves the server without a service, and says why');
fails_with($_, 58000, "without fallback: $_")
  for $query, 'SELECT gpu_mode(v) FROM t WHERE xmin <> 0', q{SELECT gpu_array_value_counts('{1}')};

sql('SET gpucount.fallback = on');
agrees($query, 'heap reader in the backend', 'with fallback, the backend counts');
is(sql($job), 'backend|t', 'and gives the reason');
agrees('SELECT v % 3, sum(id * 1.5), max(v::text) FROM t GROUP BY 1 ORDER BY 1', 'heap reader in the backend', 'expressions');
agrees('SELECT gpu_modes(v) FROM t WHERE xmin <> 0', 'child plan in the backend', 'a child plan');
agrees(q{SELECT * FROM gpu_grouped_distinct('t', 'v', 'id')}, 'heap reader in the backend', 'a table function');
is(sql(q{SELECT gpucount_load('t', 'v')}), 0, 'nothing can be cached');

sql('SET max_parallel_workers_per_gather = 2; SET min_parallel_table_scan_size = 0');
sql('SET parallel_setup_cost = 0; SET parallel_tuple_cost = 0');
agrees($query, 'heap reader in the backend', 'a parallel plan runs in the leader alone');
agrees('SELECT gpu_modes(v) FROM t WHERE xmin <> 0', 'child plan in the backend', 'so does a parallel child plan');

done_testing();
