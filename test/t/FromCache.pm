# Assertions on a query that runs twice: once to fill the cache, and once with every block from it.
package FromCache;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(sql);
use Test::More;

our @EXPORT_OK = qw(agrees_from_cache gives_from_cache);

my $WAS_CACHED = 'SELECT cached_blocks > 0 AND heap_blocks = 0 FROM gpucount_last_job';

sub agrees_from_cache {
	my ($query, $name) = @_;
	my $verdict = "SELECT compare(\$q\$$query\$q\$)";
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return like(sql("$verdict; $verdict; $WAS_CACHED"), qr/\A(agrees \(\d+ rows\): heap reader\n){2}t\z/, $name) || diag $query;
}

# `$rows` is what psql prints, with a space between rows.
sub gives_from_cache {
	my ($query, $rows, $name) = @_;
	local $Test::Builder::Level = $Test::Builder::Level + 1;

	return is(sql("SELECT reset_last_job() \\gset\n$query; $query; $WAS_CACHED") =~ tr/\n/ /r, "$rows $rows t", $name) || diag $query;
}

1;
