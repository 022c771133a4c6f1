-- Makes workers worth starting for a table of a few blocks.
\set ECHO none
SET max_parallel_workers_per_gather = 2;
SET min_parallel_table_scan_size = '8kB';
SET parallel_setup_cost = 0;
SET parallel_tuple_cost = 0;
\set ECHO all
