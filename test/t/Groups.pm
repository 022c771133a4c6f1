# A table for tests of HAVING and ORDER BY, and the means to tell where those ran.
package Groups;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(:all);

our @EXPORT_OK = qw(create_groups_table count_node);

# Group 0 has only NULL values, and one key is NULL. Sums of `big` pass 64 bits in both directions.
sub create_groups_table {
	my ($rows) = @_;

	return sql(qq{
		CREATE TABLE t AS
		SELECT nullif(k, 1) AS k, (n % 3)::smallint AS j, nullif(n % 4, 0) * 3000000000000000000 AS far, n % 5 < 2 AS flag,
			timestamptz '2024-03-20 00:00+00' + n % 199 * interval '5 hours' AS at, date '2024-01-01' + (h % 40)::int AS day,
			(h % 32768)::smallint AS small, (h % 2147483648)::int AS mid, (h % 4)::int AS tiny,
			CASE k % 3 WHEN 0 THEN h WHEN 1 THEN h | 9223372036854775000 & 9223372036854775807 ELSE -abs(h / 2) END AS big
		FROM generate_series(1, $rows) n, LATERAL (SELECT n * n % 37 + n % 2) keys(k),
			LATERAL (SELECT CASE WHEN k > 0 AND n % 11 > 0 THEN hashint8extended(n, @{[SEED]}) END) hashes(h);
		VACUUM ANALYZE t;
		SELECT gpucount_load('t', 'k', 'j', 'far', 'flag', 'at', 'day', 'small', 'mid', 'tiny', 'big')});
}

# Runs the statement, and says how many groups the node itself rejected, and whether PostgreSQL sorts them.
sub count_node {
	my ($statement) = @_;
	my $facts = sql(qq{
		SELECT node IS NOT NULL, coalesce(node ->> 'Rows Removed by Filter', '0'), plan @? '\$.**."Sort Key"'
		FROM plan_of(\$q\$$statement\$q\$, 'ANALYZE') plan,
			jsonb_path_query_first(plan, 'strict \$.** ? (@."Custom Plan Provider" == "GpuCount")') node});
	my ($is_there, $rejected, $is_sorted) = split /[|]/, $facts;

	return { is_there => $is_there eq 't', rejected => $rejected, sorted_above => $is_sorted eq 't' };
}

1;
