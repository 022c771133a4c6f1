-- The functions over a table.
\i sql/include/connection.sql
CREATE VIEW calls AS SELECT unnest(ARRAY[
	$$SELECT * FROM gpu_value_counts(%L, 'i4')$$,
	$$SELECT * FROM gpu_histogram(%L, 'i2', width => 7)$$,
	$$SELECT * FROM gpu_grouped_distinct(%L, 'k', 'i8')$$,
	$$SELECT * FROM gpu_segment_bounds(%L, 'k', 'q')$$]) AS call;

CREATE VIEW plain_view AS SELECT * FROM samples;
CREATE VIEW filtered_view AS SELECT * FROM samples WHERE id % 7 = 1 AND xmin <> 0;
CREATE VIEW grouped_view AS SELECT k, i2, i4, i8, q FROM samples GROUP BY k, i2, i4, i8, q;
CREATE MATERIALIZED VIEW materialized AS TABLE samples;
CREATE TABLE empty (LIKE samples);
CREATE TABLE parted (LIKE samples) PARTITION BY LIST (k);
CREATE TABLE parted_low PARTITION OF parted FOR VALUES IN (0, 1);
CREATE TABLE parted_rest PARTITION OF parted DEFAULT PARTITION BY HASH (id);
CREATE TABLE parted_even PARTITION OF parted_rest FOR VALUES WITH (MODULUS 2, REMAINDER 0);
CREATE TABLE parted_odd PARTITION OF parted_rest FOR VALUES WITH (MODULUS 2, REMAINDER 1);
INSERT INTO parted TABLE samples;
CREATE TABLE ancestor AS SELECT * FROM samples WHERE id < 100;
CREATE TABLE descendant (extra int) INHERITS (ancestor);
INSERT INTO descendant SELECT * FROM samples WHERE id > 2000;
CREATE TEMP TABLE temporary_copy AS TABLE samples;

SELECT source, string_agg(compare(format(call, source)), '; ')
FROM unnest('{samples, plain_view, filtered_view, grouped_view, materialized, empty, parted, ancestor, temporary_copy}'::text[])
	WITH ORDINALITY sources(source, n), calls
GROUP BY n, source ORDER BY n;

-- Options.
SELECT call, compare('SELECT * FROM gpu_' || call) FROM unnest(ARRAY[
	$$value_counts('samples', 'i2', ignore => -49)$$,
	$$value_counts('samples', 'i2', ignore => 65487)$$,
	$$value_counts('samples', 'i8', top => 5)$$,
	$$value_counts('samples', 'q', top => 0)$$,
	$$histogram('samples', 'i2')$$,
	$$histogram('samples', 'i2', -20, 20, 5, ignore => -1)$$,
	$$histogram('samples', 'i2', -100000, 100000, 50000)$$,
	$$histogram('samples', 'i8', lo => 0, width => 1000, dense => false)$$,
	$$histogram('empty', 'i4', 0, 9, 5)$$,
	$$grouped_distinct('samples', 'i2', 'i2')$$]) call;

-- Array columns of any length, lower bound and depth.
CREATE DOMAIN basket AS smallint[];
CREATE TABLE lists (k int, items bigint[], boxed basket, amounts quantity[]);
INSERT INTO lists VALUES (1, '{3,1,3}', '{2,2}', '{5}'), (1, '[0:1]={NULL,1}', '{}', '{5,6}'), (2, '{}', NULL, NULL),
	(3, NULL, '{{1,2},{2,NULL}}', '{NULL}'), (NULL, '{9,9}', '{7}', '{6}');
SELECT * FROM gpu_grouped_distinct('lists', 'k', 'items');
SELECT * FROM gpu_value_counts('lists', 'boxed');
SELECT * FROM gpu_histogram('lists', 'amounts');
SELECT last_path();

-- A name is taken as stored, else as an identifier, and is never read as SQL.
CREATE SCHEMA "Odd Schema";
CREATE TABLE "Odd Schema"."a ""table""" (userid int, "Mixed" int, mixed int, "select" int, "a.b; --" int, c0 int);
INSERT INTO "Odd Schema"."a ""table""" VALUES (1, 2, 3, 4, 5, 6);
SELECT name, value, count, last_path()
FROM unnest(ARRAY['UserID', 'Mixed', '"Mixed"', 'MIXED', 'select', 'a.b; --', 'c0']) name,
	gpu_value_counts('"Odd Schema"."a ""table"""', name);

-- With the node off, PostgreSQL groups the rows and a job merges the groups.
SET gpucount.enable = off;
SELECT compare(format(call, 'samples')) FROM calls;
RESET gpucount.enable;

\i sql/include/parallel.sql
SET gpucount.cache = off;
SELECT compare(format(call, 'parted')) FROM calls;
SELECT compare(format(call, 'filtered_view')) FROM calls;
