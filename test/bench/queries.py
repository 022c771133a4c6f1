"""The main part: each query on gpucount, first run and cached, and on its peers."""

from functools import partial

from .chart import draw_chart
from .clients import BenchError, DuckDB, Psql, Run
from .options import Options
from .query_tables import CACHED, DUCKDB, FIRST, FLOOR_SQL, STOCK, Results, write_tables
from .report import RESULTS, Report, progress
from .stock import measure_fastest_plan
from .timing import Timing, measure
from .workload import Query


def run_uncached(psql: Psql, sql: str) -> Run:
    psql.execute("SELECT gpucount_evict('t')")
    run = psql.run_on_node(sql)
    if run.job and run.job.cached_blocks:
        raise BenchError(f"a first run used the cache: {sql}")
    return run


def run_queries(psql: Psql, stock: Psql, duckdb: DuckDB | None, options: Options, report: Report) -> None:
    floor = measure(partial(stock.run, FLOOR_SQL), max(options.repeats, 5))
    progress(f"stock {FLOOR_SQL}: {floor} ms")
    results: Results = {query: {} for query in options.queries}
    caption = f"{options.rows:,} rows, {options.cores} cores, " + psql.value(
        "SELECT CASE engine WHEN 'gpu' THEN device ELSE 'no GPU' END FROM gpucount_status"
    )

    def record(query: Query, system: str, timing: Timing) -> None:
        progress(f"{query.name}, {system}: {timing} ms")
        results[query][system] = timing
        report.check_same_answer(query, {name: other.rows for name, other in results[query].items()})
        write_tables(results, floor, report)
        (RESULTS / "benchmark.svg").write_text(draw_chart(results, caption), encoding="utf-8")

    for query in options.queries:
        if psql.plans_node(query.sql):
            record(query, FIRST, measure(partial(run_uncached, psql, query.sql), options.repeats))
            record(query, CACHED, measure(partial(psql.run_on_node, query.sql), options.repeats))
        else:
            progress(f"{query.name}: not on the node, so not timed on gpucount")

    if duckdb:
        for query in options.queries:
            record(query, DUCKDB, measure(partial(duckdb.run, query.peer_sql), options.repeats))
    # Stock PostgreSQL takes longest by far, so it goes last.
    if "stock" in options.peers:
        for query in options.queries:
            record(query, STOCK, measure_fastest_plan(stock, query.peer_sql, options.repeats))
