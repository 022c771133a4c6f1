-- The users whom events.sql refers to, the most active first: INSERT INTO users SELECT * FROM user_rows(first, last).
-- Five million are all of them.
CREATE TABLE users (id uuid PRIMARY KEY, plan text, signed_up date);
CREATE FUNCTION user_rows(first bigint, last bigint) RETURNS SETOF users LANGUAGE sql IMMUTABLE AS $$
	SELECT md5((i - 1)::text)::uuid, (ARRAY['free', 'free', 'free', 'basic', 'plus', 'business'])[1 + a % 6],
		date '2015-01-01' + (a / 6 % 3653)::int
	FROM (SELECT i, hashint8extended(i, 6) & 9223372036854775807 AS a FROM generate_series(first, last) i) hashes
$$;
