#!/usr/bin/perl
# Runs the SQL of docs/recipes.md, and checks each query against a stock spelling of its own.
use strict;
use warnings;

use GpuCountTest qw(:all);
use PostgreSQL::Test::Utils;
use Test::More;

# By heading: the path, and the answer.
my %recipes = (
	'From an ORM or a dashboard tool' => [
		'heap reader',
		'SELECT id, name, (SELECT count(*) FROM tickets WHERE author_id = authors.id) FROM authors ORDER BY id' ],
	'Sizing the memory for text columns' => [
		'heap reader',
		'SELECT pg_size_pretty(5 * count(*)), (SELECT pg_size_pretty(sum(length(url) + 74) * 9 / 8 + 8 * count(*)) '
		  . 'FROM (SELECT DISTINCT url FROM visits) urls) FROM visits' ],
	'Particles per cell of a grid' => [
		'heap reader',
		'SELECT floor(x), floor(y), floor(z), count(*) FROM particles GROUP BY 3, 2, 1 ORDER BY 3, 2, 1' ],
	'Counts and cumulative counts without the zeros' => [
		'heap reader',
		'SELECT reading, count(*), sum(count(*)) OVER (ORDER BY reading) FROM samples WHERE reading <> 0 GROUP BY 1 ORDER BY 1' ],
	'The mode with its frequency' => [
		'heap reader',
		'SELECT reading, count(*) FROM samples WHERE reading <> 0 GROUP BY 1 ORDER BY 2 DESC, 1 LIMIT 1' ],
	'The distinct values of each of 2,000 arrays' => [
		'heap reader',
		'SELECT id, ARRAY(SELECT DISTINCT unnest(items) ORDER BY 1) FROM baskets ORDER BY id' ],
	'Segment bounds joined back to their rows' => [
		'heap reader',
		'SELECT id, count(*) OVER (ORDER BY track, level), count(*) OVER (ORDER BY track) FROM events ORDER BY id' ]);

start_cluster();
sql('SELECT setseed(0.5)');
my (undef, %sections) = split /^## (.*)\n/m, slurp_file('docs/recipes.md');
my @headings = slurp_file('docs/recipes.md') =~ /^## (.*)/mg;
is_deeply([ sort @headings ], [ sort keys %recipes ], 'every recipe has an answer here');

for my $heading (@headings) {
	my @blocks = $sections{$heading} =~ /^```sql\n(.*?);\n```/msg;
	my $query = pop @blocks;
	my ($path, $stock) = @{ $recipes{$heading} };

	sql($_) for @blocks;
	agrees($query, $path, $heading, stock => $stock);
}

done_testing();
