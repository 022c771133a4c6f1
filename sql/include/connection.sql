-- Every test starts with this: all work goes to the service, or fails.
\set ECHO none
\pset format unaligned
\pset tuples_only on
\pset null NULL
SET gpucount.min_rows = 0;
SET gpucount.fallback = off;
SET max_parallel_workers_per_gather = 0;
SET jit = off;
\set ECHO all
