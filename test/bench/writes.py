"""What writes cost the queries that follow them or run beside them, and what the cache costs the writers."""

import os
import random
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path

from .clients import BenchError, DuckDB, Psql, Run
from .load import execute_concurrently, split, table_blocks
from .options import Options
from .pgbench import SECONDS_PER_RUN, compare_rates, transaction_rate
from .queries import run_uncached
from .report import Report, progress, table
from .timing import Timing, figure, measure
from .workload import INTEGERS, workload_query

UPDATED_ROWS = 1000
LEAST_ROWS_PER_BLOCK = 100
UPDATES_A_SECOND = 2000
QUERIES_A_SECOND = 10
MOST_REPEATS = 5
# Its answer changes with every row written, so a stale row shows; and stock PostgreSQL checks it quickly.
QUERY = workload_query("small_counts")
UPDATE = "UPDATE t SET small = (small + 1) % 1000"
WRITER_SCRIPT = Path.home() / "update.sql"


def update_some_rows(blocks: int, generator: random.Random) -> str:
    slots = range(blocks * LEAST_ROWS_PER_BLOCK)
    places = (divmod(slot, LEAST_ROWS_PER_BLOCK) for slot in generator.sample(slots, min(UPDATED_ROWS, len(slots))))
    ctids = ",".join(f'"({block},{item + 1})"' for block, item in places)
    return f"{UPDATE} WHERE ctid = ANY ('{{{ctids}}}'::tid[])"


def update_one_percent(blocks: int, cores: int) -> list[str]:
    """A statement for each core."""
    return [
        f"SELECT setseed({part.start / blocks}); SET enable_seqscan = off;"
        f" {UPDATE} WHERE ctid >= '({part.start},0)' AND ctid < '({part.stop},0)' AND random() < 0.01"
        for part in split(blocks, cores)
    ]


def rows_counted(run: Run) -> int:
    return sum(int(row.split("|")[1]) for row in run.rows)


@dataclass
class Writes:
    """The measurements, which change the table one after another."""

    host: str
    psql: Psql
    stock: Psql
    options: Options
    report: Report
    duckdb: Timing | None = None
    rows: list[list[object]] = field(default_factory=list)

    @property
    def repeats(self) -> int:
        return min(self.options.repeats, MOST_REPEATS)

    def repeat_query(self) -> Timing:
        return measure(partial(self.psql.run_on_node, QUERY.sql), self.repeats)

    def record(self, write: str, which: str, timing: Timing) -> None:
        progress(f"{write}, {which}: {timing} ms")
        job = timing.jobs[-1]
        over_duckdb = f"{figure(self.duckdb.ms / timing.ms)}x" if self.duckdb else "-"
        blocks = (f"{n:,}" for n in (job.heap_blocks, job.cached_blocks, job.rechecked_blocks))
        self.rows.append([write, which, timing, over_duckdb, *blocks, job.workers])
        self.report.set_section(
            "After writes",
            f"`{QUERY.sql}`, with no VACUUM after the write."
            + (f" DuckDB took {self.duckdb} ms on its quiet copy." if self.duckdb else ""),
            table(["Write", "Query", "ms", "DuckDB / it", "Heap", "Cached", "Rechecked", "Workers"], self.rows),
        )

    def check_against_stock(self, answers: dict[str, list[str]]) -> None:
        self.report.check_same_answer(QUERY, {"stock": self.stock.execute(QUERY.peer_sql), **answers})

    def time_quiet_table(self, duckdb: DuckDB | None) -> None:
        uncached = measure(partial(run_uncached, self.psql, QUERY), self.repeats)
        cached = self.repeat_query()
        if duckdb:
            self.duckdb = measure(partial(duckdb.run, QUERY.peer_sql), self.repeats)
            self.report.check_same_answer(QUERY, {"gpucount": cached.rows, "DuckDB": self.duckdb.rows})
        self.record("none", "uncached", uncached)
        self.record("none", "following", cached)

    def time_after(self, name: str, writes: list[list[str]]) -> None:
        """Each write, whose statements run side by side, meets a vacuumed, fully cached table."""
        first = Timing()
        for statements in writes:
            self.psql.execute("VACUUM (TRUNCATE off) t")
            run_uncached(self.psql, QUERY)
            execute_concurrently(self.host, statements)
            first.add_changed(self.psql.run_on_node(QUERY.sql))
        following = self.repeat_query()
        self.record(name, "first", first)
        self.record(name, "following", following)
        self.check_against_stock({"first": first.rows, "following": following.rows})

    def write_for(self, seconds: int, clients: int, *options: str) -> float:
        """Each transaction updates a random row. Returns their rate."""
        return transaction_rate(self.host, seconds, clients, f"-f{WRITER_SCRIPT}", *options)

    def query_beside(self, seconds: int, clients: int, *options: str) -> tuple[Timing, float]:
        """Queries at a steady pace while pgbench writes. Returns the queries' times, and the writers' rate."""
        timing = Timing()
        # This also fills the cache.
        total = rows_counted(self.psql.run_on_node(QUERY.sql))
        with ThreadPoolExecutor(1) as background:
            writers = background.submit(self.write_for, seconds, clients, *options)
            due = time.monotonic()
            while True:
                due = max(due + 1 / QUERIES_A_SECOND, time.monotonic())
                time.sleep(max(due - time.monotonic(), 0))
                if writers.done():
                    return timing, writers.result()
                run = self.psql.run_on_node(QUERY.sql)
                if rows_counted(run) != total:
                    raise BenchError(f"beside updates, {QUERY.name} counted {rows_counted(run)} rows of {total}")
                timing.add_changed(run)

    def time_beside_writer(self) -> None:
        self.psql.execute("VACUUM (TRUNCATE off) t")
        timing, rate = self.query_beside(2 * self.repeats, 2, f"--rate={UPDATES_A_SECOND}")
        self.record(f"{rate:,.0f} updates a second", f"{len(timing.times)}, beside them", timing)
        self.check_against_stock({"after the writer": self.psql.execute(QUERY.sql)})

    def compare_writers(self) -> None:
        # A core each for pgbench and its backend, and half of the machine for the queries.
        clients = max(self.options.cores // 4, 1)

        def not_cached() -> float:
            self.psql.execute("SELECT gpucount_evict('t')")
            return self.write_for(SECONDS_PER_RUN, clients)

        cases = {"not cached": not_cached, "cached and queried": lambda: self.query_beside(SECONDS_PER_RUN, clients)[1]}
        self.psql.execute("ALTER SYSTEM SET fsync = on; SELECT pg_reload_conf()")
        # Or commits would queue behind all that was written without fsync.
        os.sync()
        self.report.set_section(
            "Writers",
            f"Updates a second, with fsync {self.psql.value('SHOW fsync')}; clients: {clients}."
            f" The cached table is queried {QUERIES_A_SECOND} times a second.",
            *compare_rates("Their table", cases, self.options.repeats),
        )
        self.check_against_stock({"after the writers": self.psql.execute(QUERY.sql)})


def run_writes(host: str, psql: Psql, stock: Psql, duckdb: DuckDB | None, options: Options, report: Report) -> None:
    if not psql.plans_node(QUERY.sql):
        report.set_section("After writes", f"Not measured: at this size {QUERY.name} does not run on the node.")
        return
    writes = Writes(host, psql, stock, options, report)
    blocks = table_blocks(psql, INTEGERS)
    generator = random.Random(1)
    WRITER_SCRIPT.write_text(
        f"\\set block random(0, {blocks - 1})\n\\set item random(1, {LEAST_ROWS_PER_BLOCK})\n"
        f"{UPDATE} WHERE ctid = '(:block,:item)'\n"
    )
    writes.time_quiet_table(duckdb)
    writes.time_after("append 1%", [[INTEGERS.insert_rows(range(options.rows, options.rows + options.rows // 100))]])
    writes.time_after(
        f"update {UPDATED_ROWS:,} rows", [[update_some_rows(blocks, generator)] for _ in range(writes.repeats)]
    )
    writes.time_beside_writer()
    writes.time_after("update 1%", [update_one_percent(table_blocks(psql, INTEGERS), options.cores)])
    writes.compare_writers()
