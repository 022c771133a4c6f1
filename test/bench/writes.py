"""What appending and updating rows costs the queries that follow."""

import random
from functools import partial

from .clients import Psql
from .load import table_blocks
from .options import Options
from .queries import run_uncached
from .report import Report, progress, table
from .timing import Timing, figure, measure
from .workload import insert_rows, workload_query

UPDATED_ROWS = 1000
LEAST_ROWS_PER_BLOCK = 100
# Its answer changes with every row written, so a stale row shows; and stock PostgreSQL checks it quickly.
QUERY = workload_query("small_counts")


def random_update(blocks: int, generator: random.Random) -> str:
    slots = range(blocks * LEAST_ROWS_PER_BLOCK)
    places = (divmod(slot, LEAST_ROWS_PER_BLOCK) for slot in generator.sample(slots, min(UPDATED_ROWS, len(slots))))
    ctids = ",".join(f'"({block},{item + 1})"' for block, item in places)
    return f"UPDATE t SET small = (small + 1) % 1000 WHERE ctid = ANY ('{{{ctids}}}'::tid[])"


def time_after(writes: list[str], psql: Psql, stock: Psql, repeats: int, report: Report) -> dict[str, Timing]:
    """Each write meets a vacuumed, fully cached table, and gives one sample of the first query after it."""
    first = Timing()
    for write in writes:
        psql.execute("VACUUM (TRUNCATE off) t")
        run_uncached(psql, QUERY.sql)
        psql.execute(write)
        run = psql.run_on_node(QUERY.sql)
        # The write has changed the answer.
        first.rows = run.rows
        first.add(run)
    timings = {
        "first": first,
        "following": measure(partial(psql.run_on_node, QUERY.sql), repeats),
        "uncached": measure(partial(run_uncached, psql, QUERY.sql), repeats),
    }
    answers = {which: timing.rows for which, timing in timings.items()}
    report.check_same_answer(QUERY, {"stock": stock.execute(QUERY.peer_sql), **answers})
    return timings


def run_writes(psql: Psql, stock: Psql, options: Options, report: Report) -> None:
    if not psql.plans_node(QUERY.sql):
        report.set_section("After writes", f"Not measured: at this size {QUERY.name} does not run on the node.")
        return
    blocks = table_blocks(psql)
    generator = random.Random(1)
    cases = {
        "append 1%": [insert_rows(options.rows + 1, options.rows + options.rows // 100)],
        f"update {UPDATED_ROWS:,} rows": [random_update(blocks, generator) for _ in range(options.repeats)],
    }
    rows = []
    for name, writes in cases.items():
        progress(name)
        timings = time_after(writes, psql, stock, options.repeats, report)
        new_blocks = table_blocks(psql) - blocks
        blocks += new_blocks
        for which, timing in timings.items():
            job = timing.jobs[-1]
            counts = (f"{n:,}" for n in (new_blocks, job.heap_blocks, job.cached_blocks, job.rechecked_blocks))
            rows.append([name, which, timing, f"{figure(timings['uncached'].ms / timing.ms)}x", *counts, job.workers])
        header = ["Write", "Query", "ms", "Over uncached", "New blocks", "Heap", "Cached", "Rechecked", "Workers"]
        report.set_section("After writes", f"`{QUERY.sql}`, with no VACUUM after the write.", table(header, rows))
