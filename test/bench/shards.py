"""Rows shipped and time, for a table that is spread over 1, 2 and 4 postgres_fdw shards."""

import json
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

from .clients import Psql, Run
from .options import Options
from .report import Report, progress, table
from .server import cluster, create_schema, tuned_settings
from .timing import measure
from .workload import INTEGERS, Query, read_queries

SHARD_COUNTS = [1, 2, 4]
QUERIES = read_queries(Path(__file__).with_name("shards.tsv"))
HEADER = ["Query", "Rows", "Shards", "Rows shipped", "First run", "Cached", "Stock: rows shipped", "Stock"]


@contextmanager
def sharded_table(count: int, options: Options) -> Iterator[tuple[Psql, list[Psql]]]:
    """Yields the coordinator and the shards, which divide the machine's cores and the table's buffers among them."""
    share = replace(options, rows=options.rows // count, cores=max(options.cores // count, 1))
    with ExitStack() as stack:
        host = stack.enter_context(cluster(tuned_settings(options, [])))
        coordinator = stack.enter_context(Psql(host))
        create_schema(coordinator, [INTEGERS])
        coordinator.execute(
            "CREATE EXTENSION postgres_fdw; ALTER TABLE t RENAME TO shape;"
            " CREATE TABLE t (LIKE shape, site integer) PARTITION BY LIST (site)"
        )
        shards = []
        for site in range(count):
            host = stack.enter_context(cluster(tuned_settings(share, [INTEGERS])))
            shards.append(stack.enter_context(Psql(host)))
            create_schema(shards[site], [INTEGERS])
            shards[site].execute(f"CREATE VIEW part AS SELECT *, {site} AS site FROM t")
            coordinator.execute(
                f"CREATE SERVER shard{site} FOREIGN DATA WRAPPER postgres_fdw"
                f" OPTIONS (host $host${host}$host$, async_capable 'true', fetch_size '10000');"
                f" CREATE USER MAPPING FOR CURRENT_USER SERVER shard{site};"
                f" CREATE FOREIGN TABLE t{site} PARTITION OF t FOR VALUES IN ({site})"
                f" SERVER shard{site} OPTIONS (table_name 'part')"
            )
        yield coordinator, shards


def load(coordinator: Psql, shards: list[Psql], rows: int) -> None:
    def load_shard(site: int) -> None:
        numbers = range(rows * site // len(shards), rows * (site + 1) // len(shards))
        shards[site].execute(f"TRUNCATE t; {INTEGERS.insert_rows(numbers)}; VACUUM ANALYZE t")

    with ThreadPoolExecutor(len(shards)) as pool:
        list(pool.map(load_shard, range(len(shards))))
    coordinator.execute("ANALYZE t")


def rows_shipped(coordinator: Psql, sql: str) -> int:
    def below(plan: dict[str, Any]) -> float:
        own = plan["Actual Rows"] * plan["Actual Loops"] if plan["Node Type"] == "Foreign Scan" else 0
        return own + sum(map(below, plan.get("Plans", [])))

    explained = coordinator.execute(f"EXPLAIN (ANALYZE, TIMING OFF, FORMAT JSON) {sql}")
    return round(below(json.loads("".join(explained))[0]["Plan"]))


def jobs_of(shards: list[Psql]) -> list[int]:
    return [int(shard.value("SELECT jobs FROM gpucount_status")) for shard in shards]


def measure_query(query: Query, coordinator: Psql, shards: list[Psql], options: Options, report: Report) -> list[str]:
    def first_run() -> Run:
        for shard in shards:
            shard.execute("SELECT gpucount_evict('t')")
        return coordinator.run(query.sql)

    coordinator.execute("SET gpucount.enable = on")
    first = measure(first_run, options.repeats)
    cached = measure(lambda: coordinator.run(query.sql), options.repeats)
    jobs = jobs_of(shards)
    shipped = rows_shipped(coordinator, query.sql)
    idle = sum(before == after for before, after in zip(jobs, jobs_of(shards)))
    coordinator.execute("SET gpucount.enable = off")
    stock = measure(lambda: coordinator.run(query.peer_sql), options.repeats)
    report.check_same_answer(query, {"a first run": first.rows, "a cached run": cached.rows, "stock": stock.rows})
    note = f" ({idle} of the shards ran no job)" if idle else ""
    return [f"{shipped:,}", str(first), f"{cached}{note}", f"{rows_shipped(coordinator, query.peer_sql):,}", str(stock)]


def run_shards(options: Options, report: Report) -> None:
    results: dict[tuple[str, int, int], list[str]] = {}
    for count in SHARD_COUNTS:
        with sharded_table(count, options) as (coordinator, shards):
            for rows in (options.rows // 10, options.rows):
                progress(f"{rows:,} rows on shards: {count}")
                load(coordinator, shards, rows)
                for query in QUERIES:
                    results[query.name, rows, count] = measure_query(query, coordinator, shards, options, report)
                    report.set_section(
                        "Shards",
                        "In milliseconds. All servers share this machine.",
                        table(HEADER, ([key[0], f"{key[1]:,}", key[2], *results[key]] for key in sorted(results))),
                        table(["Query", "SQL"], ([query.name, f"`{query.sql}`"] for query in QUERIES)),
                    )
