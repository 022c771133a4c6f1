#!/usr/bin/perl
# Every SQL object of the extension has a comment.
use strict;
use warnings;

use GpuCountTest qw(:all);
use Test::More;

# Newer servers also list a view's row type and its array type, which are parts of the view.
my $uncommented = q{
	SELECT pg_describe_object(classid, objid, 0) FROM pg_depend member
	WHERE deptype = 'e' AND refobjid = (SELECT oid FROM pg_extension WHERE extname = 'gpucount')
		AND NOT EXISTS (SELECT FROM pg_depend WHERE (classid, objid, deptype) = (member.classid, member.objid, 'i'))
		AND NOT EXISTS (SELECT FROM pg_description WHERE (classoid, objoid) = (member.classid, member.objid))};

start_cluster();
is(sql($uncommented), '', 'no object lacks a comment');
sql('COMMENT ON AGGREGATE gpu_mode(date) IS NULL');
is(sql($uncommented), 'function gpu_mode(date)', 'one that did would be found');

done_testing();
