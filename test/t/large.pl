#!/usr/bin/perl
# The cases that need a large machine to themselves: 16 cores, 16 GB of memory and 5 GB of disk.
use strict;
use warnings;

use GpuCountTest qw(:all);
use IPC::Run;
use List::Util qw(min);
use Test::More;
use Time::HiRes qw(time);

plan skip_all => 'set GPUCOUNT_FULL=1 to run the large cases' if !FULL;

start_cluster('max_worker_processes = 20', 'max_parallel_workers = 16', 'max_parallel_workers_per_gather = 15',
	'parallel_setup_cost = 0', 'gpucount.memory_limit = 8GB');

# Joins make the rows, faster than they could be stored.
sql(q{
	CREATE TABLE high WITH (parallel_workers = 15) AS SELECT generate_series(0, 3384528::bigint) AS h;
	CREATE TABLE low AS SELECT generate_series(0, 1268::bigint) AS l;
	VACUUM ANALYZE high, low});

# Values that need all of eight bytes. Returns the seconds taken.
sub counts_right {
	my ($rows, $distinct, $strategy) = @_;
	my $name = "$distinct distinct values in $rows rows";
	my $value = "(h * 100 + l) % $distinct * 40000000001";
	my $start = time;

	is(sql("SELECT gpu_count_distinct($value), gpu_mode_count($value) FROM high, low WHERE h < $rows / 100 AND l < 100"),
		"$distinct|" . $rows / $distinct, $name);
	my $seconds = time - $start;
	is(sql('SELECT engine FROM gpucount_last_job'), ENGINE, "$name: engine");
	strategy_is($strategy, $name);
	diag sprintf '%s: %.2f s', $name, $seconds;
	return $seconds;
}

sub grows_linearly {
	my ($rows, $strategy) = @_;
	my ($small, $large) = map { min(counts_right($_, $_, $strategy), counts_right($_, $_, $strategy)) } $rows / 10, $rows;

	return cmp_ok($large / $small, '<=', 12, 'ten times the rows take at most twelve times as long');
}

sub set_limit {
	my ($megabytes) = @_;

	sql("ALTER SYSTEM SET gpucount.memory_limit = '${megabytes}MB'; SELECT pg_reload_conf()");
	return wait_until("memory_limit = $megabytes * 1048576::bigint FROM gpucount_status");
}

grows_linearly(140_000_000, qr/\w/);

my $start = time;
is(sql('SELECT gpu_mode_count(h >> 40) FROM high, low'), 4_294_967_301, 'one value 2^32 + 5 times');
strategy_is(qr/merge/, 'counted in parts');
diag sprintf 'one value 2^32 + 5 times: %.1f s', time - $start;

set_limit(256);
counts_right(140_000_000, 1000, qr/merge/);
counts_right(140_000_000, 140_000_000, qr/spill/);
set_limit(32);
grows_linearly(40_000_000, qr/spill/);

SKIP: {
	skip 'taking the memory of a GPU needs one', 2 if ENGINE ne 'gpu';
	my $hog = <<'PYTHON';
import ctypes, sys
cuda, handle, size = ctypes.CDLL("libcuda.so.1"), ctypes.c_void_p(), 1 << 36
assert cuda.cuInit(0) == cuda.cuDevicePrimaryCtxRetain(ctypes.byref(handle), 0) == cuda.cuCtxSetCurrent(handle) == 0
while size >= 1 << 20:
    size >>= cuda.cuMemAlloc_v2(ctypes.byref(handle), ctypes.c_size_t(size)) != 0
print("taken", flush=True)
sys.stdin.read()
PYTHON
	my ($input, $output) = ('', '');

	restart_cluster('gpucount.engine = auto');
	my $process = IPC::Run::start([ '/usr/bin/python3', '-c', $hog ], \$input, \$output);
	$process->pump until $output =~ /taken/;
	like(sql('SELECT engine, reason FROM gpucount_status'), qr/\Acpu\|.*out of memory/, 'a GPU whose memory is taken');
	agrees('SELECT gpu_count_distinct(l) FROM low', 'heap reader', 'the CPU engine answers');
	$process->finish;
}

done_testing();
