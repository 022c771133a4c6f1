#!/usr/bin/perl
# Usage: generate.pl ROWS QUERIES
#
# Prints, as JSON, the SQL that makes the tables of the tests' generators, and that many queries. Each is the name of a
# table with a column `mid`, and a query over {source}.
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

use RandomExpressions qw(create_expression_tables random_expression random_type);
use RandomQueries qw(create_random_tables random_query);
use RandomShapes qw(random_shapes);

my ($rows, $queries) = @ARGV;

sub expression_query {
	my $where = GpuCountTest::one_of('', 'WHERE ' . random_expression('bool', 2));

	return "SELECT k, count(DISTINCT @{[random_expression(random_type(), 2)]}) FROM {source} $where GROUP BY k ORDER BY k";
}

sub query_number {
	my ($number) = @_;
	my $maker = $number % 4 == 1 ? GpuCountTest::one_of(random_shapes())->[1] : \&random_query;

	return $number % 4 == 3 ? [ 'tame', expression_query() ] : [ GpuCountTest::one_of(qw(plain plain parted)), $maker->('{source}') ];
}

binmode STDOUT;
srand GpuCountTest::SEED();
create_random_tables($rows);
# Both generators make functions of the same names.
push @statements, 'CREATE SCHEMA expressions; SET search_path = expressions, public';
create_expression_tables($rows);
push @statements, 'DROP TABLE wild; ALTER TABLE tame SET SCHEMA public; RESET search_path',
  'ALTER TABLE tame ADD mid int GENERATED ALWAYS AS (id % 100) STORED';
print JSON::PP->new->latin1->encode({ tables => \@statements, queries => [ map { query_number($_) } 1 .. $queries ] });
