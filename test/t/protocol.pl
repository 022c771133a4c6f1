#!/usr/bin/perl
# A malformed or cut-off message closes its own connection, and nothing else. src/protocol/messages.h has the types.
use strict;
use warnings;

use Cwd qw(getcwd);
use GpuCountTest qw(:all);
use IO::Select;
use IO::Socket::UNIX;
use List::Util qw(first);
use Test::More;

my ($OPEN, $JOIN, $LEASE, $BATCH, $FINISH, $STATUS, $REPLY) = (0, 1, 3, 4, 6, 7, 11);

my $node = start_cluster();
my $query = ten_blocks();
my $service = service_pid();
my $descriptors = descriptors($service);
local $SIG{PIPE} = 'IGNORE';

sub message {
	my ($type, $body) = @_;

	return pack 'L L/a', $type, $body // '';
}

# Sends the bytes, and returns what comes back after the greeting, until the service hangs up.
sub exchange {
	my ($bytes, $then_stop) = @_;
	my ($here, $answer) = (getcwd(), '');

	# The whole path may be too long for a socket's address.
	chdir $node->data_dir;
	my $socket = IO::Socket::UNIX->new(Peer => 'pg_stat_tmp/gpucount.socket') or BAIL_OUT("connect: $!");
	chdir $here;
	sysread $socket, my $greeting, 4096;
	syswrite $socket, $bytes;
	$socket->shutdown(1) if $then_stop;
	while (IO::Select->new($socket)->can_read($PostgreSQL::Test::Utils::timeout_default)) {
		return $answer if !sysread $socket, $answer, 4096, length $answer;
	}
	return 'still open';
}

my $reader = connection();
start_paused($reader, 3, 'SELECT gpu_count_distinct(v) FROM t');

is(unpack('L', exchange(message($STATUS), 1)), $REPLY, 'a sound request is answered');
my %malformed = (
	'an unknown type'            => message(999),
	'a reply'                    => message($REPLY),
	'a body of 4 GB'             => pack('L L', $OPEN, 0xffff_ffff),
	'a body where none belongs'  => message($STATUS, 'x'),
	'a short body'               => message($JOIN, 'x'),
	'a job that makes no sense'  => message($OPEN, "\xff" x 4000),
	'a lease without a job'      => message($LEASE),
	'a finish without a job'     => message($FINISH, "\0" x 24),
	'a batch without its header' => message($BATCH, "\0" x 8));
is(exchange($malformed{$_}), '', "$_ closes the connection") for sort keys %malformed;
is(exchange(substr(message($JOIN, "\0" x 8), 0, $_), 1), '', "cut off after $_ bytes") for 0, 3, 8, 15;

# The least job has one column and no pass. `columns` lies 30 bytes from the end of an OpenJob, whose size is found by trying.
my $open = first { exchange($_, 1) } map { message($OPEN, "\0" x (8 * $_ + 2) . "\1" . "\0" x 29) } 0 .. 1000;
my $opened = length exchange($open // BAIL_OUT('no job could be opened'), 1);
my $leased = length message($REPLY, 'slot');

sub batch {
	my ($rows, @report) = @_;

	return message($BATCH, pack('L S S S x6 x24 L x4', $rows, @report ? 1 : 0, 0, 1, $rows) . (@report ? pack 'Q L S S', @report : ''));
}
is(length exchange($open . batch(0) . message($LEASE) . batch(5) . message($LEASE), 1), $opened + 2 * $leased, 'sound batches');
is(length exchange($open . batch(5)), $opened, 'rows without a lease close the connection');
is(length exchange($open . batch(0, 1, 7, 0, 2)), $opened, 'so does a block of no table');
is(length exchange($open . $open), $opened, 'and a second job');
is(scalar(grep { length(exchange($open . message($LEASE) x 2)) == $opened + $leased } 1 .. 40),
	40, 'and a second lease, more often than there are slots');

srand SEED;
exchange(message(int rand $REPLY, pack 'C*', map { rand(4) < 1 ? rand(256) : 0 } 0 .. rand 3000), 1) for 1 .. 300;

is(resume($reader), 7, 'a job that was open all the while ends well');
counted_from($query, '10/0/0', 'the cache is whole');
is(service_pid(), $service, 'the service did not restart');
$reader->quit;
wait_until(sub { descriptors($service) <= $descriptors });

done_testing();
