#!/usr/bin/perl
# The CPU engine takes no more threads than its control group's quota pays for. The test supplies /proc and /sys.
use strict;
use warnings;

use Cwd qw(abs_path);
use File::Basename qw(dirname);
use File::Path qw(make_path remove_tree);
use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

my $root = abs_path(PostgreSQL::Test::Utils::tempdir());
local $ENV{GPUCOUNT_TEST_SYSTEM_ROOT} = $root;
start_cluster('gpucount.engine = cpu');

# Takes the text of /proc/self/cgroup, and those of files in /sys/fs/cgroup by their names.
sub threads_under {
	my ($groups, %limits) = @_;
	my %files = ('proc/self/cgroup' => $groups, map { ("sys/fs/cgroup/$_" => $limits{$_}) } keys %limits);
	my $service = service_pid();

	remove_tree("$root/proc", "$root/sys");
	for my $name (keys %files) {
		make_path(dirname("$root/$name"));
		append_to_file("$root/$name", "$files{$name}\n");
	}
	kill 'KILL', $service;
	wait_for_exit($service);
	return sql('SELECT device FROM gpucount_status') =~ s/ CPU threads\z//r;
}

sub version_1_quota {
	my ($group, $microseconds) = @_;

	return ("cpu$group/cpu.cfs_quota_us" => $microseconds, "cpu$group/cpu.cfs_period_us" => 100_000);
}

my $all = threads_under('');
plan skip_all => 'a quota shows only on two cores or more' if $all < 2;

is(threads_under('0::/', 'cpu.max' => '100000 100000'), 1, 'a container of one core');
is(threads_under('0::/', 'cpu.max' => '5000 100000'), 1, 'less than a core');
is(threads_under('0::/', 'cpu.max' => '75000 50000'), 2, 'a part of a core is rounded up');
is(threads_under('0::/', 'cpu.max' => 'max 100000'), $all, 'no quota');
is(threads_under('0::/', 'cpu.max' => '9000000000000 1000'), $all, 'a quota above the cores');
is(threads_under('0::/a/b', 'a/b/cpu.max' => '200000 100000', 'a/cpu.max' => '100000 100000'), 1, "a parent's quota");
is(threads_under('0::/a', 'b/cpu.max' => '100000 100000'), $all, "another group's quota");

is(threads_under("5:memory:/m\n4:cpu,cpuacct:/a\n0::/", version_1_quota('/a', 100_000)), 1, 'version 1');
is(threads_under('4:cpu:/docker/1f', version_1_quota('', 100_000)), 1, 'version 1, mounted as the root');
is(threads_under('4:cpu:/', version_1_quota('', -1)), $all, 'version 1, no quota');
is(threads_under("4:cpu:/\n3:cpuset:/a", version_1_quota('/a', 100_000)), $all, "another controller's group");

done_testing();
