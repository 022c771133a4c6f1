-- The functions over arrays.
\i sql/include/connection.sql
-- The examples of the reference page.
SELECT * FROM gpu_array_value_counts('{11,11,9,1,3,11,1,2,9,1,11}');
SELECT * FROM gpu_array_value_counts('{1,3,3,3,2,2,3}', top => 1);
SELECT key, array_agg(value) FROM gpu_array_grouped_distinct('{{1,0,1,2},{2,2,0,0},{0,0,0,0}}') GROUP BY key ORDER BY key;
SELECT array_agg(run_end), array_agg(segment_end) FROM gpu_array_segment_bounds('{0,0,0,0,0,0,1,1,1}', '{1,1,4,4,4,5,1,6,7}');
SELECT last_path();

SELECT call, compare('SELECT * FROM gpu_array_' || call) FROM unnest(ARRAY[
	$$value_counts('{}')$$,
	$$value_counts(NULL)$$,
	$$value_counts('{NULL,NULL}')$$,
	$$value_counts('[-2:1]={5,NULL,5,0}'::smallint[], ignore => 0)$$,
	$$value_counts('{{{1,2},{2,3}},{{3,3},{4,NULL}}}'::int[])$$,
	$$value_counts('{7,7,3,3,5}', top => 0)$$,
	$$value_counts('{7,7,3,3,5}', top => 2)$$,
	$$value_counts('{7,7,3,3,5}', ignore => 3, top => 9223372036854775807)$$,
	$$histogram(NULL)$$,
	$$histogram('{}', 1, 3)$$,
	$$histogram('{}', 1, 3, dense => false)$$,
	$$histogram('{}', lo => 1)$$,
	$$histogram('{-7,-1,0,4,4,NULL}')$$,
	$$histogram('{-7,-1,0,4,4}', width => 3, dense => false)$$,
	$$histogram('{-7,-1,0,4,4,5}', -5, 4, 4)$$,
	$$histogram('{-7,-1,0,4,4}', ignore => -7, hi => 9, width => 2)$$,
	$$histogram('{1,2}', lo => 5)$$,
	$$histogram('{1,2}', hi => 0)$$,
	$$histogram('{-9223372036854775808,0,9223372036854775807}', width => 9223372036854775807)$$,
	$$histogram('{-9223372036854775808,9223372036854775807}', dense => false)$$,
	$$grouped_distinct('{}', '{}')$$,
	$$grouped_distinct(NULL, '{1}')$$,
	$$grouped_distinct('[0:5]={NULL,2,2,1,NULL,3}', '[7:12]={4,5,5,6,4,NULL}')$$,
	$$grouped_distinct('{}')$$,
	$$grouped_distinct(NULL)$$,
	$$grouped_distinct('[5:7][-1:0]={{2,1},{NULL,NULL},{3,3}}')$$,
	$$segment_bounds('{}', '{}')$$,
	$$segment_bounds('{1}', NULL)$$,
	$$segment_bounds('{1}', '[3:3]={1}')$$,
	$$segment_bounds('{2,2,NULL,NULL,NULL,0,2,2}', '{1,1,1,NULL,NULL,NULL,0,NULL}')$$]) call;

-- One call for each row, in FROM and in the select list.
SELECT compare('SELECT n, counts.* FROM generate_series(1, 4) n, gpu_array_value_counts(ARRAY[n, 2, 3]) counts');
SELECT compare('SELECT gpu_array_histogram(ARRAY[n, 2]) FROM generate_series(1, 4) n');
