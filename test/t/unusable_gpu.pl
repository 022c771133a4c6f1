#!/usr/bin/perl
# A GPU that fails after its context was made is given back whole, and the CPU engine answers.
use strict;
use warnings;

use Cwd qw(abs_path);
use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

plan skip_all => 'failures of a GPU need one, and GPUCOUNT_ENGINE=gpu' if ENGINE ne 'gpu';

my $trigger = abs_path(PostgreSQL::Test::Utils::tempdir()) . '/fault';
local $ENV{GPUCOUNT_TEST_FAULT_FILE} = $trigger;
start_cluster('gpucount.engine = auto');
my $query = ten_blocks();
my $status = 'SELECT engine, reason FROM gpucount_status';

# The driver's library and its devices, as far as the service has them mapped or open.
sub driver_files {
	my $service = service_pid();

	return grep { m{/libcuda[.]so|/dev/nvidia} } descriptors($service), split /\n/, slurp_file("/proc/$service/maps");
}

# The trigger is used up by the start that meets it, so the next start succeeds.
sub start_with_fault {
	my ($fault, $engine) = @_;

	restart_cluster("gpucount.engine = $engine");
	append_to_file("$trigger.$fault", '');
	return;
}

like(sql($status), qr/\Agpu\|/, 'without a fault the GPU counts');
cmp_ok(scalar driver_files(), '>', 0, 'and the service holds its driver');

my %reason_of = (pools => qr/memory pools/, pinning => qr/cudaHostRegister/);
for my $fault (sort keys %reason_of) {
	start_with_fault($fault, 'auto');
	like(sql($status), qr/\Acpu\|.*$reason_of{$fault}/, "$fault: auto takes the CPU engine, and says why");
	agrees($query, 'heap reader', "$fault: it answers");
	is(join("\n", driver_files()), '', "$fault: the service holds nothing of the GPU");

	start_with_fault($fault, 'gpu');
	like(sql($status), qr/\Abackend\|.*$reason_of{$fault}/, "$fault: gpu leaves no service, and says why");
}

done_testing();
