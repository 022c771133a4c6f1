"""Whether, with default settings, gpucount is ever slower than stock PostgreSQL."""

from pathlib import Path

from .clients import Psql
from .options import Options
from .report import Report, progress, table
from .server import PRELOADED, cluster, create_schema
from .timing import Timing, figure
from .workload import Query, read_queries, tables_of

LEAST_ROWS = 1000
# Queries on which the node has the least to gain.
HARD_QUERIES = read_queries(Path(__file__).with_name("planner.tsv"))


def time_over_stock(psql: Psql, query: Query, repeats: int, report: Report) -> float:
    """The two take turns on one connection, so that they meet the same noise."""
    ours, stock = Timing(), Timing()
    turns = [("on", query.sql, ours), ("off", query.peer_sql, stock)]
    while not (ours.is_enough(repeats) or stock.is_enough(repeats)):
        for enable, sql, timing in turns:
            psql.execute(f"SET gpucount.enable = {enable}")
            timing.add(psql.run(sql))
        turns.reverse()
    psql.execute("RESET gpucount.enable")
    report.check_same_answer(query, {"gpucount": ours.rows, "stock": stock.rows})
    return ours.ms / stock.ms


def table_sizes(options: Options) -> list[int]:
    sizes = [LEAST_ROWS]
    while sizes[-1] * 10 <= options.planner_rows:
        sizes.append(sizes[-1] * 10)
    return sizes


def run_planner(options: Options, report: Report) -> None:
    sizes = table_sizes(options)
    cells: dict[Query, list[str]] = {query: [] for query in options.queries + HARD_QUERIES}
    tables = tables_of(list(cells))
    worst = (0.0, "")

    with cluster({**PRELOADED, **options.settings}) as host, Psql(host) as psql:
        create_schema(psql, tables)
        for done, size in enumerate(sizes, start=1):
            psql.execute(";".join(each.replace_rows(size) for each in tables))
            for query, row in cells.items():
                if query.set == "indexed":
                    psql.execute("CREATE INDEX t_dense ON t (dense)")
                ratio = time_over_stock(psql, query, options.repeats, report)
                row.append(figure(ratio) + (" node" if psql.plans_node(query.sql) else ""))
                if query.set == "indexed":
                    psql.execute("DROP INDEX t_dense")
                progress(f"{query.name} at {size:,} rows, time over stock's: {row[-1]}")
                worst = max(worst, (ratio, f"{query.name} at {size:,} rows"))
            report.set_section(
                "With default settings",
                'Time with gpucount over stock\'s, by rows; below 1 is faster. "node" marks a GpuCount plan.',
                table(["Query", *(f"{n:,}" for n in sizes[:done])], ([q.name, *row] for q, row in cells.items())),
                f"The worst is {figure(worst[0])}: {worst[1]}.",
            )
