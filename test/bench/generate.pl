#!/usr/bin/perl
# Usage: generate.pl ROWS QUERIES
#
# Prints, as JSON, the SQL that makes the tables of test/t/RandomQueries.pm, and that many queries over {source}.
use strict;
use warnings;

use JSON::PP;

my @statements;

# The generators get this in place of the tests' module, which needs a cluster of its own.
BEGIN {

	package GpuCountTest;
	use Exporter qw(import);

	our @EXPORT_OK = qw(SEED one_of sql);
	$INC{'GpuCountTest.pm'} = __FILE__;    ## no critic (RequireLocalizedPunctuationVars)

	sub SEED { return $ENV{GPUCOUNT_SEED} || 1 }
	sub one_of { my @choices = @_; return $choices[ rand @choices ] }
	sub sql { my ($statement) = @_; return push @statements, $statement }
}

use RandomQueries qw(create_random_tables random_query);

my ($rows, $queries) = @ARGV;

binmode STDOUT;
srand GpuCountTest::SEED();
create_random_tables($rows);
print JSON::PP->new->latin1->encode({ tables => \@statements, queries => [ map { random_query('{source}') } 1 .. $queries ] });
