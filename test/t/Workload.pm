# Mixed queries whose right answers are stored beforehand, for pgbench to run while something goes wrong.
package Workload;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(:all);

our @EXPORT_OK = qw(create_workload);

my %QUERIES = (
	small    => 'SELECT gpu_modes(k) FROM little',
	array    => q{SELECT * FROM gpu_array_value_counts('{3,1,3}')},
	nested   => 'SELECT gpu_distinct((SELECT gpu_mode(k) FROM little WHERE k < n)) FROM generate_series(2, 4) n',
	cached   => 'SELECT gpu_mode(k), gpu_mode_count(k) FROM big',
	distinct => 'SELECT gpu_count_distinct(a), gpu_mode(b) FROM big',
	grouped  => 'SELECT k, gpu_count_distinct(c) FROM big GROUP BY k ORDER BY k',
	child    => 'SELECT gpu_count_distinct(a # b) FROM big WHERE xmin <> 0',
	probed   => 'SELECT k # 1, gpu_count_distinct(a / 2 - b / 2) FROM big WHERE k < 2 GROUP BY 1 ORDER BY 1',
	top      => q{SELECT * FROM gpu_value_counts('big', 'b', top => 5)});

# Each run of `SELECT attempt(NAME)` leaves a row in table outcomes: right, WRONG, or the error's SQLSTATE.
sub create_workload {
	my ($rows) = @_;

	sql(qq{
		CREATE TABLE little AS SELECT n % 7 AS k FROM generate_series(1, 2000) n;
		CREATE TABLE big AS SELECT n % 11 AS k, hashint8extended(n, 1) AS a, hashint8extended(n % 90001, 2) AS b,
			hashint8extended(n % 5003, 3) AS c
		FROM generate_series(1, $rows) n;
		VACUUM ANALYZE little, big;
		CREATE TABLE expected (name text, query text, rows text[]);
		CREATE UNLOGGED TABLE outcomes (name text, outcome text, engine text, strategy text)});
	sql("INSERT INTO expected SELECT '$_', query, stock_rows_of(query, true) FROM (VALUES (\$q\$$QUERIES{$_}\$q\$)) one(query)")
	  for sort keys %QUERIES;
	return sql(q{
		CREATE FUNCTION attempt(wanted text) RETURNS void LANGUAGE plpgsql AS $$
		DECLARE
			is_right boolean;
		BEGIN
			is_right := (SELECT rows_of(query, true) = rows FROM expected WHERE name = wanted);
			INSERT INTO outcomes
			SELECT wanted, CASE WHEN is_right THEN 'right' ELSE 'WRONG' END, engine, strategy FROM gpucount_last_job;
		EXCEPTION WHEN OTHERS THEN
			INSERT INTO outcomes VALUES (wanted, SQLSTATE, NULL, SQLERRM);
		END $$});
}

1;
