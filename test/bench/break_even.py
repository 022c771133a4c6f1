"""The size from which the service counts faster than the backend, which sets the default of gpucount.min_rows."""

from .clients import BenchError, Psql
from .options import Options
from .report import Report, progress, table
from .server import PRELOADED, cluster, create_schema
from .timing import Timing
from .workload import workload_query

SIZES = [1000, 3000, 10_000, 30_000, 100_000]
QUERY = workload_query("dense_mode")
BACKEND = "Backend"
PLACES = {
    BACKEND: f"SET gpucount.min_rows = {10 * SIZES[-1]}",
    "Service, uncached": "SET gpucount.min_rows = 0; SET gpucount.cache = off",
    "Service, cached": "SET gpucount.min_rows = 0; SET gpucount.cache = on",
}


def time_each_place(psql: Psql, repeats: int) -> dict[str, Timing]:
    """They take turns on one connection, so that they meet the same noise."""
    timings = {place: Timing() for place in PLACES}
    while not all(timing.is_enough(repeats) for timing in timings.values()):
        for place, settings in PLACES.items():
            psql.execute(settings)
            run = psql.run_on_node(QUERY.sql)
            if not run.job or (run.job.engine == "backend") != (place == BACKEND):
                raise BenchError(f"{QUERY.name} was not counted where it should be: {place}")
            timings[place].add(run)
    return timings


def run_break_even(options: Options, report: Report) -> None:
    rows = []
    with cluster({**PRELOADED, **options.settings}) as host, Psql(host) as psql:
        create_schema(psql, [QUERY.table])
        for size in SIZES:
            progress(f"the backend and the service at {size:,} rows")
            psql.execute(QUERY.table.replace_rows(size))
            timings = time_each_place(psql, options.repeats)
            report.check_same_answer(QUERY, {place: timing.rows for place, timing in timings.items()})
            rows.append([f"{size:,}", *timings.values()])
            report.set_section("Break-even", f"`{QUERY.sql}`, in milliseconds.", table(["Rows", *PLACES], rows))
