"""The main part: each query on gpucount, first run and cached, and on its peers."""

import re
from functools import cache, partial

from .chart import draw_chart
from .clients import BenchError, DuckDB, Psql, Run
from .load import columns_of
from .options import Options
from .query_tables import CACHED, DUCKDB, FIRST, FLOOR, NEW_PATTERN, OWN_PLAN, STOCK, Results, write_tables
from .report import RESULTS, Report, progress
from .stock import OWN_CHOICE, measure_plan, measure_plans
from .timing import Timing, measure
from .workload import Query

SEARCHED_NUMBER = re.compile(r"(?<=LIKE '%item-)\d\d")


def run_uncached(psql: Psql, query: Query) -> Run:
    for name in (*(table.name for table in query.tables), *query.table.small_tables):
        psql.execute(f"SELECT gpucount_evict('{name}')")
    # Otherwise PostgreSQL's plan may run, where that beats reading the table.
    psql.execute("SET gpucount.min_rows = 0")
    run = psql.run_on_node(query.sql)
    psql.execute("RESET gpucount.min_rows")
    if run.job and run.job.cached_blocks:
        raise BenchError(f"a first run used the cache: {query.sql}")
    return run


def measure_new_patterns(psql: Psql, query: Query, repeats: int) -> Timing:
    """Each run searches for another number of two digits, and so has another answer."""
    timing = Timing()
    for sql in (SEARCHED_NUMBER.sub(str(number), query.sql) for number in range(10, 100)):
        if sql != query.sql and not timing.is_enough(repeats):
            timing.add_changed(psql.run_on_node(sql))
    return timing


def run_queries(psql: Psql, stock: Psql, duckdb: DuckDB | None, options: Options, report: Report) -> None:
    results: Results = {query: {} for query in options.queries}
    caption = f"{options.rows:,} rows, {options.cores} cores, " + psql.value(
        "SELECT CASE engine WHEN 'gpu' THEN device ELSE 'no GPU' END FROM gpucount_status"
    )

    def record(query: Query, system: str, timing: Timing) -> None:
        progress(f"{query.name}, {system}: {timing} ms")
        results[query][system] = timing
        alike = {name: other for name, other in results[query].items() if name not in (FLOOR, NEW_PATTERN)}
        answers = {name: other.rows for name, other in alike.items() if not other.stopped}
        report.check_same_answer(query, answers)
        write_tables(results, report)
        if chart := draw_chart(results, caption):
            (RESULTS / "benchmark.svg").write_text(chart, encoding="utf-8")

    @cache
    def floor(table: str, column: str) -> Timing:
        run = partial(stock.run, f"SELECT count({column}) FROM {table}")
        return measure(run, options.repeats, Timing(setting=f"count({column})"))

    for query in options.queries:
        columns = columns_of(psql, query.table.name)
        record(query, FLOOR, floor(query.table.name, next(word for word in query.words if word in columns)))
        if psql.plans_node(query.sql) and run_uncached(psql, query).job and psql.run_on_node(query.sql).job:
            record(query, FIRST, measure(partial(run_uncached, psql, query), options.repeats))
            record(query, CACHED, measure(partial(psql.run_on_node, query.sql), options.repeats))
            if SEARCHED_NUMBER.search(query.sql):
                record(query, NEW_PATTERN, measure_new_patterns(psql, query, options.repeats))
        else:
            progress(f"{query.name}: not on the node, so not timed on gpucount")

    if duckdb:
        for query in options.queries:
            record(query, DUCKDB, measure(partial(duckdb.run, query.peer_sql), options.repeats))
    # Stock PostgreSQL takes longest by far, so it goes last.
    for query in options.queries:
        if "stock" in options.peers:
            plans = measure_plans(stock, query.peer_sql, options.repeats, options.stock_limit_ms)
            record(query, STOCK, min(plans.values(), key=lambda timing: (timing.stopped, timing.ms)))
            record(query, OWN_PLAN, plans[OWN_CHOICE])
        elif "own_plan" in options.peers:
            timing = measure_plan(stock, query.peer_sql, OWN_CHOICE, options.repeats, options.stock_limit_ms)
            record(query, OWN_PLAN, timing)
