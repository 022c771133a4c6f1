#!/usr/bin/perl
# Whatever keeps the service from starting, queries are answered, and `reason` names the cause.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Copy qw(cp);
use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

my $node = start_cluster('gpucount.fallback = on');
my $query = ten_blocks();

sub answers_without_service {
	my ($reason, $name) = @_;

	like(sql('SELECT engine, reason FROM gpucount_status'), qr/\Abackend\|.*$reason/, "$name: the reason");
	return agrees($query, 'heap reader in the backend', "$name: the answer");
}

restart_cluster('max_worker_processes = 0');
answers_without_service(qr/max_worker_processes/, 'no worker slot');

restart_cluster('max_worker_processes = 8', 'gpucount.engine = auto', 'gpucount.device = 999');
like(sql('SELECT engine, reason FROM gpucount_status'), ENGINE eq 'gpu' ? qr/\Acpu\|.*device/ : qr/\Acpu\|./, 'no such device');
agrees($query, 'heap reader', 'the CPU engine answers');

# The service is looked for beside the library, so a copy of the library can have any service, or none.
my $installed = sql(q{SELECT setting FROM pg_config WHERE name = 'PKGLIBDIR'});
my $folder = abs_path(PostgreSQL::Test::Utils::tempdir());
cp("$installed/gpucount.so", $folder) or BAIL_OUT("cp: $!");
sql(q{UPDATE pg_proc SET probin = 'gpucount' WHERE probin = '$libdir/gpucount'});
restart_cluster("dynamic_library_path = '$folder:\$libdir'", 'gpucount.device = 0', 'gpucount.engine = ' . ENGINE);
answers_without_service(qr/gpucountd": No such file/, 'a missing program');

wait_until(sub { service_pid(); slurp_file($node->logfile) =~ /not be tried again for 2 s/ });
cmp_ok(times_logged(qr/service did not start/), '<=', 3, 'restarts back off');

sub install_service {
	my ($script) = @_;

	unlink "$folder/gpucountd";
	append_to_file("$folder/gpucountd", "#!/bin/sh\n$script\n");
	chmod oct 700, "$folder/gpucountd";
	return;
}

install_service("shift; exec '$installed/gpucountd' 0 \"\$@\"");
restart_cluster();
answers_without_service(qr/speaks protocol/, 'a program of another version');

install_service('exit 3');
restart_cluster();
answers_without_service(qr/ended while starting/, 'a program that ends at once');

install_service("exec '$installed/gpucountd' \"\$@\"");
wait_until('service_pid IS NOT NULL FROM gpucount_status');
agrees($query, 'heap reader', 'once the cause is gone, the service starts by itself');

# A backend keeps the library that it has loaded. A new supervisor loads it anew, and ends before any of it has run.
restart_cluster("shared_preload_libraries = ''", "session_preload_libraries = '$installed/gpucount'");
sql("UPDATE pg_proc SET probin = '$installed/gpucount' WHERE probin = 'gpucount'");
truncate "$folder/gpucount.so", 0 or BAIL_OUT("truncate: $!");
answers_without_service(qr/supervisor could not start/, 'a library that cannot be loaded');
wait_until(sub { service_pid(); times_logged(qr/supervisor could not start.*\n.*tried again for 2 s/) });
like(times_logged(qr/could not load library/), qr/\A[23]\z/, 'the log says why, and those restarts back off too');

cp("$installed/gpucount.so", $folder) or BAIL_OUT("cp: $!");
wait_until('service_pid IS NOT NULL FROM gpucount_status');
agrees($query, 'heap reader', 'and end when the library is back');

done_testing();
