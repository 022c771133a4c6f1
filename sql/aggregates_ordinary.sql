-- The aggregates where the node does not apply: ordinary, parallel and window aggregates.
\i sql/include/connection.sql
-- The node cannot compute string_agg, so it leaves the whole query alone.
SELECT col, compare(format('SELECT k, %s, length(string_agg(label, '''')) FROM samples GROUP BY k ORDER BY k',
	five_aggregates(col))) FROM countable;
SELECT compare(format('SELECT k, id %% 2, bit_or(id), %s FROM samples GROUP BY CUBE (1, 2) ORDER BY grouping(k, id %% 2), 1, 2',
	five_aggregates('i4')));
SELECT compare('SELECT gpu_modes(DISTINCT i2), gpu_mode(i4 ORDER BY id DESC) FROM samples');

SET gpucount.enable = off;
SELECT compare(format('SELECT %s FROM samples', five_aggregates('i8', 'FILTER (WHERE id % 7 = 1)')));
SELECT gpu_mode(i2), gpu_mode_count(i2), gpu_modes(i2), gpu_count_distinct(i2), gpu_distinct(i2) FROM samples WHERE k = 4;
SELECT gpu_mode(i2), gpu_mode_count(i2), gpu_modes(i2), gpu_count_distinct(i2), gpu_distinct(i2) FROM samples WHERE k = 9;
-- Enough values that the state is counted and merged several times.
SELECT compare(format('SELECT %s FROM generate_series(1, 40000) n', five_aggregates('n * n % 20011')));

-- Small groups are sorted on the spot, unless min_rows sends everything to the service.
RESET gpucount.min_rows;
SELECT compare(format('SELECT id / 20, %s FROM samples GROUP BY 1 ORDER BY 1', five_aggregates('i2 / 10')));
SET gpucount.min_rows = 0;

-- Partial states are serialized and combined. Whether the leader gets any rows is chance, so the plan shows the path.
\i sql/include/parallel.sql
SELECT col, split_part(compare(query), ':', 1), plan_of(query) @? '$.**."Partial Mode" ? (@ == "Partial")'
FROM countable, format('SELECT k, %s FROM samples GROUP BY k ORDER BY k', five_aggregates(col)) query;
RESET gpucount.enable;
SET max_parallel_workers_per_gather = 0;

-- Windows keep a state of their own in the backend, and start no job.
SELECT col, compare(format('SELECT %s FROM samples WHERE id <= 60 WINDOW w AS (ORDER BY id ROWS 9 PRECEDING) ORDER BY id',
	five_aggregates(col, 'OVER w'))) FROM countable;
SELECT frame, compare(format('SELECT %s FROM samples WHERE id <= 200 WINDOW w AS (%s) ORDER BY id',
	five_aggregates('i2 / 8', 'FILTER (WHERE id % 7 <> 0) OVER w'), frame))
FROM unnest(ARRAY[
	'',
	'ORDER BY id',
	'PARTITION BY k ORDER BY id ROWS BETWEEN 3 PRECEDING AND 3 FOLLOWING',
	'ORDER BY id ROWS BETWEEN CURRENT ROW AND UNBOUNDED FOLLOWING',
	'ORDER BY id ROWS BETWEEN 2 FOLLOWING AND 3 FOLLOWING',
	'ORDER BY d RANGE ''6 days'' PRECEDING',
	'ORDER BY k GROUPS 1 PRECEDING EXCLUDE TIES']) frame;
