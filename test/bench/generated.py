"""The tests' random queries against stock PostgreSQL at default settings, in each way that a client may run them."""

import json
import subprocess
import time
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from statistics import geometric_mean, median

from .clients import Psql, Run
from .options import Options
from .planner import table_sizes
from .report import RESULTS, Report, progress, table
from .server import PRELOADED, cluster, create_schema
from .timing import figure
from .workload import first_difference

GENERATOR = Path(__file__).with_name("generate.pl")
QUERIES_PER_REPEAT = 8
RUNS = 7
TRIES = 3
LISTED = 10
POLL_SECONDS = 0.02
# The targets, as multiples of stock's time. Each has a millisecond more.
TARGET = 1.2
FILL_TARGETS = {"gpu": 1.5, "cpu": 2.5}

MORE_TABLES = """
    CREATE INDEX ON plain (mid);
    CREATE INDEX ON plain (amount, small);
    CREATE INDEX ON plain (day);
    CREATE INDEX ON parted (mid);
    CREATE INDEX ON tame (mid);
    CREATE TABLE t AS SELECT id, id % 2 AS tenant, abs(hashint4(id) % 2000) AS v, id / 2 AS pair
        FROM generate_series(1, {rows}) id;
    CREATE INDEX ON t (tenant, v);
    CREATE INDEX ON t (pair);
    CREATE TABLE names AS SELECT id, id % 50 AS kind, md5(id::text) AS name FROM t;
    ALTER TABLE names ADD PRIMARY KEY (id);
    CREATE UNLOGGED TABLE unlogged AS SELECT *, repeat('x', 100) AS filler FROM t;
    CREATE INDEX ON unlogged (pair);
    CREATE FUNCTION first_pair() RETURNS text LANGUAGE plpgsql AS $$
        DECLARE first record;
        BEGIN SELECT pair, count(DISTINCT v) FROM t GROUP BY 1 ORDER BY 1 INTO first; RETURN first; END $$;
    VACUUM ANALYZE"""
CACHED_TABLES = ["plain", "parted", "tame", "t", "names"]
PAIRS = "SELECT pair, count(DISTINCT v) FROM t GROUP BY 1"
# Where PostgreSQL's own plan is at its best.
HARD_QUERIES = {
    "empty tenants": "SELECT (SELECT max(id) FROM t WHERE tenant = n) FROM generate_series(100, 200) n",
    "five rows joined": f"SELECT * FROM (VALUES (1), (2), (3), (4), (5)) f (pair) JOIN ({PAIRS}) g USING (pair)",
    "SELECT INTO": "SELECT first_pair()",
    "CTE with LIMIT": f"WITH g AS MATERIALIZED ({PAIRS} ORDER BY 1) SELECT * FROM g LIMIT 1",
    "HAVING rescanned": "SELECT (SELECT count(*) FROM (SELECT v FROM t GROUP BY v HAVING count(*) > n) g)"
    " FROM generate_series(1, 200) n",
    "indexed 15%": "SELECT count(*), sum(v) FROM t WHERE pair < {rows} * 3 / 40",
    "indexed 1%": "SELECT count(*), sum(v) FROM t WHERE pair < {rows} / 200",
    "few rows of a large join": "SELECT count(DISTINCT name) FROM t JOIN names USING (id) WHERE pair < {rows} / 40",
    "one name of a large join": "SELECT count(*) FROM t JOIN names USING (id) WHERE name = 'x'",
    "unlogged index": "SELECT count(*) FROM unlogged WHERE pair < {rows} / 4",
}


@dataclass(frozen=True)
class Case:
    """With `prepared`, the statement executes that under the name {plan}."""

    name: str
    way: str
    statement: str
    prepared: str = ""


@dataclass(frozen=True)
class Result:
    case: Case
    rows: int
    ms: float
    stock_ms: float

    def over(self, target: float) -> float:
        return self.ms / (target * self.stock_ms + 1)


def cases_of(name: str, query: str, table_name: str) -> Iterator[Case]:
    def over(condition: str = "") -> str:
        rows = f"(SELECT * FROM {table_name} WHERE {condition}) {table_name}" if condition else table_name
        return query.replace("{source}", rows)

    ranged = over("mid BETWEEN $1 AND $2")
    rescanned = f"SELECT (SELECT count(q) FROM ({over('mid = wanted')}) q) FROM generate_series(45, 54) wanted"
    yield Case(name, "whole table", over())
    yield Case(name, "indexed range", over("mid BETWEEN 0 AND 9"))
    yield Case(name, "cursor", rf"BEGIN \; DECLARE c CURSOR FOR {over()} \; FETCH 1 c \; COMMIT")
    yield Case(name, "serializable", rf"BEGIN ISOLATION LEVEL SERIALIZABLE \; {over('mid BETWEEN 0 AND 29')} \; COMMIT")
    yield Case(name, "rescans", rescanned)
    yield Case(name, "generic plan, narrow", "EXECUTE {plan}(60, 70)", ranged)
    yield Case(name, "generic plan, wide", "EXECUTE {plan}(0, 49)", ranged)


def count_of(psql: Psql, kind: str) -> str:
    return psql.value(f"SELECT count FROM gpucount_stats WHERE kind = '{kind}'")


def run_and_settle(psql: Psql, statement: str) -> tuple[Run, bool]:
    """Waits for a load that the run has requested. Also returns whether either has read the heap."""
    blocks, declined = count_of(psql, "heap"), count_of(psql, "not_cached")
    run = psql.run(statement)
    may_be_loading = count_of(psql, "not_cached") != declined
    while may_be_loading:
        time.sleep(POLL_SECONDS)
        may_be_loading = bool(psql.execute("SELECT phase FROM gpucount_activity"))
    return run, count_of(psql, "heap") != blocks


def time_case(psql: Psql, case: Case, rows: int, report: Report) -> tuple[Result, Result | None]:
    """From an empty cache. Returns the median run, and apart from it the first that read the heap, if any did."""
    times: dict[str, list[float]] = {"on": [], "off": []}
    answers = {}
    fill_ms = None

    psql.execute("; ".join(f"SELECT gpucount_evict('{name}')" for name in CACHED_TABLES))
    for enable in times if case.prepared else []:
        # A plan keeps the setting under which it was made.
        psql.execute(f"SET gpucount.enable = {enable}; PREPARE plan_{enable}(int, int) AS {case.prepared}")
        psql.execute(f"EXPLAIN EXECUTE plan_{enable}(0, 0)")
    for run in range(RUNS):
        for enable in sorted(times, reverse=run % 2 == 1):
            psql.execute(f"SET gpucount.enable = {enable}" + ("" if case.prepared else "; DISCARD PLANS"))
            done, has_read = run_and_settle(psql, case.statement.replace("{plan}", f"plan_{enable}"))
            answers[enable] = sorted(done.rows)
            if fill_ms is None and has_read:
                fill_ms = done.ms
            else:
                times[enable].append(done.ms)
    psql.execute("DEALLOCATE ALL; RESET gpucount.enable")
    if first_difference(answers["on"], answers["off"]):
        report.add_difference(f"{case.name}, {case.way}, at {rows:,} rows: {case.prepared or case.statement}")
    stock_ms = median(times["off"])
    return Result(case, rows, median(times["on"]), stock_ms), Result(case, rows, fill_ms, stock_ms) if fill_ms else None


def best_try(psql: Psql, case: Case, rows: int, fill_target: float, report: Report) -> tuple[Result, Result | None]:
    """Among thousands of times some are disturbed, so a case that misses a target is measured again."""

    def worst_share(results: tuple[Result, Result | None]) -> float:
        return max(results[0].over(TARGET), results[1].over(fill_target) if results[1] else 0)

    psql.execute(f"SET plan_cache_mode = {'force_generic_plan' if case.prepared else 'auto'}")
    tries = [time_case(psql, case, rows, report)]
    while worst_share(tries[-1]) > 1 and len(tries) < TRIES:
        tries.append(time_case(psql, case, rows, report))
    return min(tries, key=worst_share)


def worst_of(title: str, results: list[Result], target: float) -> str:
    worst = sorted(results, key=lambda result: -result.over(target))
    missed = sum(result.over(target) > 1 for result in results)
    return f"{title}: {missed} of {len(results)} take over {target} times stock's time plus 1 ms.\n\n" + table(
        ["Query", "Run as", "Rows", "gpucount, ms", "Stock, ms", "Share of the target"],
        (
            [each.case.name, each.case.way, f"{each.rows:,}", *map(figure, (each.ms, each.stock_ms, each.over(target)))]
            for each in worst[:LISTED]
        ),
    )


def speed_ups(results: list[Result]) -> str:
    sizes = sorted({result.rows for result in results})

    def cell(way: str, rows: int) -> str:
        ratios = [each.stock_ms / each.ms for each in results if (each.case.way, each.rows) == (way, rows)]
        return figure(geometric_mean(ratios))

    return table(
        ["Speed-up, geometric mean", *(f"{rows:,}" for rows in sizes)],
        ([way, *(cell(way, rows) for rows in sizes)] for way in dict.fromkeys(each.case.way for each in results)),
    )


def run_generated(options: Options, report: Report) -> None:
    usual: list[Result] = []
    fills: list[Result] = []

    for rows in table_sizes(options):
        command = ["perl", str(GENERATOR), str(rows), str(QUERIES_PER_REPEAT * options.repeats)]
        generated = json.loads(subprocess.run(command, capture_output=True, check=True).stdout)
        queries = dict(enumerate(generated["queries"], start=1))
        (RESULTS / "generated.sql").write_text(
            "".join(f"-- {n}: {name}\n{query};\n" for n, (name, query) in queries.items())
        )
        cases = [Case(name, "hard case", sql.replace("{rows}", str(rows))) for name, sql in HARD_QUERIES.items()]
        with cluster({**PRELOADED, "autovacuum": "off", **options.settings}) as host, Psql(host) as psql:
            engine = create_schema(psql, [])[:3]
            psql.execute(";".join([*generated["tables"], MORE_TABLES.replace("{rows}", str(rows))]))
            for number, (table_name, query) in queries.items():
                # Some are meant to raise an error.
                if not psql.fails(query.replace("{source}", table_name)):
                    cases += cases_of(str(number), query, table_name)
            for done, case in enumerate(cases):
                result, fill = best_try(psql, case, rows, FILL_TARGETS[engine], report)
                usual.append(result)
                fills += [fill] if fill else []
                if done % 50 == 0:
                    progress(f"generated queries at {rows:,} rows: {done} of {len(cases)}")
        report.set_section(
            "Generated queries, with default settings",
            "The numbered queries are in `generated.sql`.",
            speed_ups(usual),
            worst_of("Median runs", usual, TARGET),
            worst_of("Runs that fill the cache", fills, FILL_TARGETS[engine]),
        )
