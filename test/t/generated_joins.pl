#!/usr/bin/perl
# Seeded random joins, each compared with gpucount.enable = off: at rest, and then beside writers to every table.
use strict;
use warnings;

use GpuCountTest qw(:all);
use RandomJoins qw(create_join_tables random_join);
use Test::More;

my $QUERIES = $ENV{GPUCOUNT_QUERIES} || 130;

srand SEED;
start_cluster('min_parallel_table_scan_size = 8kB', 'log_statement = none');
require_icu();
create_join_tables();
sql(q{
	CREATE TABLE looked_up (id serial, query text);
	CREATE TABLE verdicts (verdict text, query text, was_cached boolean);
	CREATE FUNCTION judge(query text) RETURNS text LANGUAGE plpgsql AS $$
	DECLARE
		verdict text := compare(query, ordered => false);
		plan jsonb := plan_of(query, 'ANALYZE, VERBOSE');
	BEGIN
		PERFORM gpucount_explain(query);
		RETURN concat(verdict, CASE WHEN NOT plan @? '$.**.Joins' THEN ' | not looked up'
			WHEN plan @? '$.**."Plan Note"' THEN ' | given up' ELSE ' | looked up' END);
	EXCEPTION WHEN OTHERS THEN
		RETURN SQLERRM;
	END $$});

my %outcomes;

for my $number (1 .. $QUERIES) {
	my $query = random_join();
	my $settings = join '', map { "SET $_;" } 'max_parallel_workers_per_gather = ' . ($number % 20 ? 0 : 2),
	  'enable_partitionwise_join = ' . one_of(qw(on off)), 'gpucount.cache = ' . one_of(qw(on on on off)),
	  # Above the sides' size, so that those are counted in the backend.
	  'gpucount.min_rows = ' . ($number % 6 ? 0 : 100);
	my $verdict = sql("$settings SELECT judge(\$q\$$query\$q\$)");
	my ($outcome) = $verdict =~ /\Aagrees .* [|] (.*)/;

	ok($outcome, "query $number") or diag "$settings $query\n$verdict";
	$outcomes{ $outcome // 'wrong' }++;
	sql("INSERT INTO looked_up (query) VALUES (\$q\$$query\$q\$)") if ($outcome // '') eq 'looked up';
}
note explain \%outcomes;
cmp_ok($outcomes{'looked up'}, '>=', 0.35 * $QUERIES, 'many joins were look-ups');
cmp_ok($outcomes{'given up'}, '>', 0, 'some met keys that repeat');

# A writer replaces a row by one with other keys. Each has rows of its own, so none waits for another.
sub writer {
	my ($table, $like, $rows, $ending) = @_;

	return qq{
		\\set id random(0, $rows / 4) * 4 + :client_id
		BEGIN;
		DELETE FROM $table WHERE id = :id;
		INSERT INTO $table SELECT * FROM ${like}_row(:id) WHERE random() < 0.9;
		$ending;};
}

pgbench(
	"--client=4 --transactions=@{[int $QUERIES / 2]}",
	{
		'read@30' => qq{
			\\set id random(1, $outcomes{'looked up'})
			BEGIN ISOLATION LEVEL REPEATABLE READ;
			SELECT compare(query, ordered => false) AS verdict FROM looked_up WHERE id = :id \\gset
			INSERT INTO verdicts SELECT \$v\$:verdict\$v\$, query, cached_blocks > 0 FROM looked_up, gpucount_last_job WHERE id = :id;
			COMMIT;},
		(map { ("$_\@8" => writer($_, s/parted_//r, 60, 'COMMIT')) } qw(facts parted_facts users parted_users teams)),
		'roll_back@8' => writer('users', 'users', 60, 'ROLLBACK'),
		'repeat@2'    => 'UPDATE teams SET by_int = 1, by_text = $$k1$$ WHERE id = :client_id;',
		'vacuum@6'    => 'VACUUM (SKIP_LOCKED, TRUNCATE false) facts, users, teams;',
	},
	'readers beside writers');
is(sql(q{SELECT verdict, query FROM verdicts WHERE verdict !~ '^agrees' LIMIT 3}), '', 'every reader agrees');
cmp_ok(sql('SELECT count(*) FROM verdicts WHERE was_cached'), '>=', $QUERIES / 5, 'with rows from the cache');

done_testing();
