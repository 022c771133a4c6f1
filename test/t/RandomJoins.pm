# Random joins over tables that all have the same columns, so that any can be joined to any by a key of any type.
package RandomJoins;

use strict;
use warnings;

use Exporter qw(import);
use GpuCountTest qw(one_of sql);

our @EXPORT_OK = qw(create_join_tables random_join);

# ICU collations need a cluster in UTF-8.
$ENV{LC_ALL} = 'C.UTF-8';    ## no critic (RequireLocalizedPunctuationVars)

# The key that stands for the number N. Where a type has several spellings of a value, it picks one.
my %KEYS = (
	small  => 'N::smallint',
	int    => 'N',
	big    => 'N::bigint',
	sparse => 'hashint8extended(N, 0)',
	lowest => q{'-9223372036854775808'::bigint + N},
	top    => '9223372036854775807 - N',
	signed => '(N - 9) * 50',
	text   => q{'k' || N},
	short  => q{('k' || N)::varchar(9)},
	padded => q{('k' || N || repeat(' ', (random() * 2)::int))::bpchar},
	mail   => q{(CASE WHEN random() < 0.5 THEN 'k' ELSE 'K' END || N)::citext},
	nick   => q{(CASE WHEN random() < 0.5 THEN 'k' ELSE 'K' END || N) COLLATE caseless},
	amount => 'round(N, (random() * 2)::int)',
	cents  => q{(CASE N WHEN 1 THEN 'NaN' ELSE N::numeric END)::numeric(8, 2)},
	tenths => q{(CASE N WHEN 1 THEN 'NaN' ELSE N::numeric END)::numeric(5, 1)},
	single => q{(CASE N WHEN 0 THEN '-0' WHEN 1 THEN 'NaN' WHEN 2 THEN 0.1::float8 ELSE N END)::float4},
	double => q{CASE N WHEN 0 THEN 0 * (random() - 0.5) WHEN 1 THEN 'NaN' WHEN 2 THEN 0.1::float8 ELSE N END},
	uuid   => 'md5(N::text)::uuid',
	day    => q{CASE N WHEN 50 THEN 'infinity' ELSE date '2025-01-01' + N END},
	time   => q{timestamp '2025-01-01' + N * interval '1 day'},
	span   => q{N * CASE WHEN random() < 0.5 THEN interval '1 day' ELSE '24 hours' END},
	hashed => 'N::text::xid',
	list   => 'ARRAY[N, NULL]');
my @KINDS = sort keys %KEYS;

# Conditions that equate the numbers of a key that refers (F) and of one that is referred to (T).
my @EQUALITIES = (
	(map { ("F.to_$_ = T.by_$_", "T.by_$_ = F.to_$_") } @KINDS),
	(map { "F.to_$_" =~ s/ / = T.by_/r } 'small big', 'big int', 'int amount', 'short text', 'text padded', 'single double',
		'double single', 'int double', 'text nick', 'nick short', 'day time', 'cents tenths', 'tenths amount', 'amount cents', 'cents int'),
	('F.to_int = T.id') x 12,
	'F.id = T.id',
	'F.to_int + 1 = T.id',
	'coalesce(F.to_int, 3) = T.id - 1',
	'F.to_int % 7 = coalesce(T.by_int, -1)',
	'F.to_amount * 2 = T.by_amount + 0.0',
	'upper(F.to_text) = upper(T.by_short)',
	'F.to_text = T.by_text COLLATE caseless',
	'F.to_time::date = T.by_day',
	q{CASE WHEN F.v > 0 THEN F.to_text ELSE 'k2' END = T.by_text},
	('F.to_int / 4 = T.high AND F.to_big % 4 = T.low') x 2,
	'F.to_uuid = T.by_uuid AND F.to_mail = T.by_mail AND F.to_int = T.id',
	'F.to_int = T.id AND F.to_small = T.id');

# Rows, the numbers that their own keys stand for, and how far those that they refer to go.
my %TABLES = (
	facts => [ 1200, 'n', 70 ],
	users => [ 60, 'n', 25 ],
	teams => [ 20, 'n', 9 ],
	twins => [ 30, 'n % 27', 25 ],
	tags  => [ 50, 'n % 10', 25 ],
	blank => [ 0, 'n', 1 ]);

# A CASE would lose the type's length or scale.
sub key_columns {
	my ($prefix, $number) = @_;

	return map { 'CASE WHEN random() < 0.93 THEN ' . $KEYS{$_} =~ s/\bN\b/$number/gr . " END@{[$KEYS{$_} =~ /(::\w+[(][\d, ]+[)])\z/]} AS ${prefix}_$_" } @KINDS;
}

# Function TABLE_row(n) makes more rows.
sub create_join_tables {
	my $columns = join ', ', key_columns(by => 'own'), key_columns(to => 'other');

	sql(qq{
		SELECT setseed(@{[rand]});
		CREATE EXTENSION citext;
		CREATE COLLATION caseless (provider = icu, locale = 'und-u-ks-level2', deterministic = false)});
	for my $table (sort keys %TABLES) {
		my ($rows, $own, $reach) = @{ $TABLES{$table} };
		my $row = qq{
			SELECT n AS id, own / 4 AS high, own % 4 AS low, $columns, nullif((random() * 6)::int - 2, 4) AS v,
				(ARRAY['a', 'B', 'c', NULL])[1 + (random() * 3)::int] AS word, nullif((random() * 9)::int * 0.25, 1)::numeric(4, 2) AS price};
		my $numbers = "SELECT $own AS own, (random() * $reach)::int AS other";

		sql(qq{
			CREATE TABLE $table WITH (fillfactor = 80) AS $row FROM generate_series(0, $rows - 1) n, LATERAL ($numbers) numbers;
			ALTER TABLE $table ADD PRIMARY KEY (id);
			CREATE FUNCTION ${table}_row(n int) RETURNS $table LANGUAGE sql AS \$\$$row FROM ($numbers) numbers\$\$});
	}
	for my $table (qw(facts users)) {
		sql(qq{
			CREATE TABLE parted_$table (LIKE $table INCLUDING INDEXES) PARTITION BY RANGE (id);
			CREATE TABLE early_$table PARTITION OF parted_$table FOR VALUES FROM (MINVALUE) TO (30);
			CREATE TABLE late_$table PARTITION OF parted_$table FOR VALUES FROM (30) TO (MAXVALUE);
			INSERT INTO parted_$table TABLE $table});
	}
	return sql('VACUUM ANALYZE');
}

# Fills in the tables for A and B.
sub about {
	my ($template, @tables) = @_;
	my %chosen = (A => one_of(@tables), B => one_of(@tables));

	return $template =~ s/\b([AB])[.]/$chosen{$1}./gr;
}

# The planner moves conditions without columns, and derives some from equalities with values that it does not know.
sub condition {
	my @tables = @_;
	my $number = sub { one_of(1, 2, '(SELECT 1)', '(SELECT 2)') };

	return about(
		one_of(
			'A.v > 0', 'A.v <> 1', 'A.v IS NULL', 'A.id IS NOT NULL', 'A.id IS NULL', 'A.id < 40', 'coalesce(A.v, 0) >= 0',
			q{A.word LIKE 'a%'}, q{A.word > 'B'}, 'A.price < 1.5', 'A.word IS DISTINCT FROM B.word',
			'A.v < B.id', 'A.v = B.v', 'A.v >= B.v', '(A.v > 1 OR B.price IS NULL)', 'A.price + B.v > 0',
			'A.to_int = ' . $number->(), 'A.id = ' . $number->(), 'A.v = ' . $number->() . ' AND A.v = ' . $number->(),
			'(SELECT true)', $number->() . ' > 1'),
		@tables);
}

sub conditions {
	my @tables = @_;

	return map { condition(@tables) } 1 .. one_of(0, 0, 0, 1, 1, 2);
}

sub where {
	my @conditions = @_;

	return @conditions ? 'WHERE ' . join(' AND ', @conditions) : '';
}

sub equality {
	my ($from, $to) = @_;

	return one_of(@EQUALITIES) =~ s/\bF[.]/$from./gr =~ s/\bT[.]/$to./gr;
}

sub small_table {
	return one_of(qw(users users users users parted_users teams teams teams twins tags blank));
}

# A select list like x.*, but for the columns given.
sub all_but {
	my %replaced = @_;

	return join ', ', map { $replaced{$_} ? "$replaced{$_} AS $_" : "x.$_" } qw(id high low v word price), map { ("by_$_", "to_$_") } @KINDS;
}

sub relation {
	my ($table) = @_;

	return one_of(
		($table) x 16,
		"(SELECT * FROM $table x @{[where(condition('x'))]})",
		"(SELECT * FROM $table x @{[where(conditions('x'))]} OFFSET 0)",
		"(SELECT @{[all_but(v => one_of('coalesce(x.v, 9)', 1), word => q{concat(x.word, '!')})]} FROM $table x @{[where(conditions('x'))]})",
		"(SELECT @{[all_but(v => 'count(y.id)::int')]} FROM $table x LEFT JOIN tags y ON y.to_int = x.id GROUP BY x.id)",
		"(SELECT @{[all_but(v => one_of('y.v', 'coalesce(y.v, 7)'))]} FROM $table x @{[one_of('', 'LEFT')]} JOIN teams y ON @{[equality(qw(x y))]})",
		"(SELECT * FROM $table x WHERE x.v IN (SELECT v FROM tags) AND x.id NOT IN (SELECT id * 2 FROM teams) ORDER BY id LIMIT 50)",
		"(SELECT * FROM $table WHERE id < 30 UNION ALL SELECT * FROM parted_users WHERE id >= 30 OFFSET 0)",
		"(WITH stored AS MATERIALIZED (TABLE $table) TABLE stored)",
		"(SELECT * FROM $table WHERE id < 9 UNION ALL SELECT * FROM $table WHERE id > 11)");
}

sub subquery_condition {
	my @tables = @_;
	my ($from, $kind) = (one_of(@tables), one_of(@KINDS));
	my $source = relation(one_of(small_table(), 'tags', 'facts')) . ' s';
	my $condition = one_of('', 'NOT ') . one_of(
		"EXISTS (SELECT FROM $source @{[where(equality($from, 's'), conditions('s', @tables))]})",
		"$from.to_$kind IN (SELECT by_$kind FROM $source @{[where(condition('s', $from), conditions('s'))]})",
		"$from.to_$kind IN (SELECT by_$kind FROM $source @{[where(conditions('s'), one_of('true', qq{by_$kind IS NOT NULL}))]})");

	return rand() < 0.15 ? "($condition OR $from.v = 1)" : $condition;
}

# Returns the FROM clause, and its tables.
sub random_from {
	my $facts = one_of(relation('facts'), 'facts', 'parted_facts') . ' t0';
	my @tables = ('t0');
	my $from = $facts;

	for my $number (1 .. one_of(0, 1, 1, 1, 1, 2, 2, 2, 3, 4)) {
		my $side = relation(small_table()) . " t$number";
		my $on = join ' AND ', equality(one_of(@tables), "t$number"), conditions(@tables, "t$number");
		my $lateral = sub {
			my $where = where(one_of(equality(one_of(@tables), 's'), condition('s', @tables)));

			return "LATERAL (SELECT * FROM @{[relation(small_table())]} s $where) t$number";
		};

		$from = $number == 1 && rand() < 0.3
		  ? one_of("$side LEFT JOIN $facts ON $on", "$facts RIGHT JOIN $side ON $on")
		  : "$from @{[one_of('JOIN', 'LEFT JOIN', 'LEFT JOIN')]} @{[rand() < 0.1 ? $lateral->() : $side]} ON $on";
		push @tables, "t$number";
	}
	return ($from, @tables);
}

# Its rows come in no particular order.
sub random_join {
	my ($from, @tables) = random_from();
	my @where = (conditions(@tables), map { subquery_condition(@tables) } 1 .. (@tables == 1 ? 1 : one_of(0, 0, 0, 1)));
	my @keys = map {
		about(one_of(qw(A.v A.word A.price A.id A.to_uuid A.by_text A.by_day A.to_sparse A.v+B.v A.word||B.word), 'A.id IS NULL', q{date_trunc('month', A.to_time)}), @tables)
	} 1 .. one_of(0, 1, 1, 2);
	my @aggregates = map {
		about(
			one_of(
				qw{count(A.id) count(A.word) sum(A.v) sum(A.price*B.v) avg(A.price) min(A.word) max(A.by_day) min(A.to_cents) sum(A.to_lowest) min(A.by_top) max(A.by_sparse) sum(A.to_signed) max(A.to_single+0)},
				(map { "count(DISTINCT A.$_)" } qw(v by_mail to_amount by_double to_nick)),
				'mode() WITHIN GROUP (ORDER BY A.word)', 'percentile_disc(0.5) WITHIN GROUP (ORDER BY A.id)')
			  . (rand() < 0.2 ? " FILTER (WHERE @{[condition(@tables)]})" : ''),
			@tables)
	} 1 .. one_of(1, 2);
	my $grouping = @keys ? 'GROUP BY ' . one_of(('') x 5, 'ROLLUP') . '(' . join(', ', @keys) . ')' : '';

	return "SELECT @{[join ', ', @keys, 'count(*)', @aggregates]} FROM $from @{[where(@where)]} $grouping";
}

1;
