#!/usr/bin/perl
# A malformed or cut-off message closes its own connection, and nothing else. test/fuzz/write_messages.c makes them.
use strict;
use warnings;

use Cwd qw(getcwd);
use GpuCountTest qw(:all);
use IO::Select;
use IO::Socket::UNIX;
use PostgreSQL::Test::Utils;
use Test::More;

my ($written) = run_command(['build/write_messages']);
my @lines = map { [ split /\t/ ] } split /\n/, $written;
my %value = map { @$_ } grep { @$_ == 2 } @lines;
my @faults = grep { @$_ == 5 } @lines;
my ($open, $lease) = map { pack 'H*', $_ } @value{qw(OPEN LEASE)};

my $node = start_cluster();
my $query = ten_blocks();
my $service = service_pid();
my $descriptors = descriptors($service);
local $SIG{PIPE} = 'IGNORE';

# Fewer bytes if the service hangs up.
sub receive {
	my ($socket, $size) = @_;
	my $bytes = '';

	while (length $bytes < $size) {
		IO::Select->new($socket)->can_read($PostgreSQL::Test::Utils::timeout_default) or BAIL_OUT('the service is silent');
		last if !sysread $socket, $bytes, $size - length $bytes, length $bytes;
	}
	return $bytes;
}

# Sends the bytes, and says what comes back, up to that many answers. With `then_stop`, no more will be sent.
sub exchange {
	my ($bytes, $most_answers, %options) = @_;
	my ($here, @answers) = getcwd();

	# The whole path may be too long for a socket's address.
	chdir $node->data_dir;
	my $socket = IO::Socket::UNIX->new(Peer => 'pg_stat_tmp/gpucount.socket') or BAIL_OUT("connect: $!");
	chdir $here;
	receive($socket, $value{HELLO_BYTES});
	syswrite $socket, $bytes;
	$socket->shutdown(1) if $options{then_stop};
	while (@answers < $most_answers) {
		my ($type, $size) = unpack 'L L', receive($socket, length pack 'L L', 0, 0);

		return join ' ', @answers, 'closed' if !defined $size;
		receive($socket, $size);
		push @answers, $type == $value{REPLY} ? 'reply' : 'failure' if $type != $value{ROWS};
	}
	return "@answers";
}

my $reader = connection();
start_paused($reader, 3, 'SELECT gpu_count_distinct(v) FROM t');

cmp_ok(scalar @faults, '>', 0, 'the messages were written');
for my $fault (@faults) {
	my ($name, $count, @hex) = @$fault;
	my ($earlier, $sound, $malformed) = map { pack 'H*', $_ } @hex;

	is(length $malformed, length $sound, "$name: is as long as its sound twin");
	is(exchange($earlier . $sound, $count + 1), 'reply ' x $count . 'reply', "$name: the twin is answered");
	is(exchange($earlier . $malformed, $count + 1), 'reply ' x $count . 'closed', "$name: closes the connection");
}
is(exchange(substr($open, 0, $_), 1, then_stop => 1), 'closed', "cut off after $_ bytes") for 0, 3, 8, length($open) - 1;
is(exchange($open . $open, 2), 'reply closed', 'a second job closes the connection');
is(scalar(grep { exchange($open . $lease x 2, 3) eq 'reply reply closed' } 1 .. 40),
	40, 'and a second lease, more often than there are slots');

srand SEED;
exchange(pack('L L/a', int rand $value{REPLY}, pack 'C*', map { rand(4) < 1 ? rand(256) : 0 } 0 .. rand 3000), 1, then_stop => 1)
  for 1 .. 300;

is(resume($reader), 7, 'a job that was open all the while ends well');
counted_from($query, '10/0/0', 'the cache is whole');
is(service_pid(), $service, 'the service did not restart');
$reader->quit;
# The process that follows the WAL may have connected meanwhile.
wait_until(sub { descriptors($service) <= $descriptors + 1 });

done_testing();
