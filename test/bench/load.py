"""
Fills PostgreSQL and DuckDB with the same rows.

The rows are made once, in slices, each of which goes to a file. The slices are taken in order, so the table is nearly
in the order of its rows. A file is deleted as soon as both systems have read it, mostly before it reaches the disk.
"""

import shutil
import subprocess
import time
from collections import deque
from collections.abc import Iterator
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import contextmanager, suppress
from dataclasses import dataclass, field
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory
from typing import IO

from .clients import BenchError, DuckDB, Psql, psql_command
from .options import Options
from .report import progress
from .workload import Table

# Half of one of DuckDB's row groups.
SLICE_ROWS = 61_440
# DuckDB reads this many slices at once, so that each of its threads fills whole row groups.
SLICES_PER_DUCKDB_THREAD = 4
# Concurrent writers extend a table by more blocks than they fill, and VACUUM never marks an unused block
# all-visible. So some rows are held back, for one writer to fill those blocks with.
HELD_BACK_BYTES_PER_WRITER = 1_200_000
PIPE_BYTES = 1 << 20


@dataclass
class Slice:
    """`select` gives its rows. `copied` says when the file is whole, and PostgreSQL needs it no longer."""

    select: str
    path: Path
    copied: Future[None] = field(default_factory=Future)

    def write(self, psql: Psql) -> None:
        psql.execute(f"COPY ({self.select}) TO '{self.path}'")


def split(count: int, parts: int) -> list[range]:
    edges = [count * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(edges) if start < stop]


def table_blocks(psql: Psql, table: Table) -> int:
    return int(psql.value(f"SELECT pg_relation_size('{table.name}') / current_setting('block_size')::int"))


def execute_concurrently(host: str, scripts: list[str]) -> None:
    def execute(script: str) -> None:
        with Psql(host) as psql:
            psql.execute(script)

    with ThreadPoolExecutor(max(len(scripts), 1)) as pool:
        list(pool.map(execute, scripts))


@contextmanager
def copy_into(host: str, table: Table) -> Iterator[IO[bytes]]:
    """One COPY takes all of a writer's slices, since each COPY leaves some blocks unused."""
    command = [*psql_command(host), "-c", f"COPY {table.name} FROM STDIN"]
    with suppress(BrokenPipeError), subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.stdin
        yield process.stdin
    if process.returncode:
        raise BenchError(f"could not copy into {table.name}")


def copy_slices(host: str, table: Table, waiting: deque[Slice]) -> None:
    """One of the writers. It takes slices until none is waiting."""
    with Psql(host) as psql, copy_into(host, table) as stream:
        while True:
            try:
                piece = waiting.popleft()
            except IndexError:
                return
            piece.write(psql)
            with piece.path.open("rb") as file:
                shutil.copyfileobj(file, stream, PIPE_BYTES)
            piece.copied.set_result(None)


def columns_of(psql: Psql, name: str) -> dict[str, str]:
    """Their types, by their names."""
    rows = psql.execute(
        "SELECT attname, format_type(atttypid, atttypmod) FROM pg_attribute"
        f" WHERE attrelid = '{name}'::regclass AND attnum > 0 ORDER BY attnum"
    )
    return dict(row.split("|", 1) for row in rows)


def append_to_duckdb(duckdb: DuckDB, name: str, columns: dict[str, str], paths: list[Path]) -> None:
    definitions = ", ".join(f'"{column}" {kind}' for column, kind in columns.items())
    text_format = r"auto_detect = false, header = false, delim = '\t', quote = '', escape = '', nullstr = '\N'"
    duckdb.execute(
        f"CREATE TABLE IF NOT EXISTS {name} ({definitions});"
        f" INSERT INTO {name} FROM read_csv({[str(path) for path in paths]}, columns = {columns}, {text_format})"
    )


def pass_on(slices: list[Slice], duckdb: DuckDB | None, table: Table, columns: dict[str, str], cores: int) -> None:
    """Follows the writers: gives their files to DuckDB, in order, and deletes them."""
    step = cores * SLICES_PER_DUCKDB_THREAD
    for batch in (slices[start : start + step] for start in range(0, len(slices), step)):
        for piece in batch:
            piece.copied.result()
        if duckdb:
            append_to_duckdb(duckdb, table.name, columns, [piece.path for piece in batch])
        for piece in batch:
            piece.path.unlink()
    if duckdb:
        # The query brings every column into its buffers.
        duckdb.execute(f"CHECKPOINT; SELECT max(hash(COLUMNS(*))) FROM {table.name}")


def load_postgresql(host: str, psql: Psql, table: Table, bulk: list[Slice], held_back: Slice, cores: int) -> None:
    waiting = deque(bulk)
    with ThreadPoolExecutor(cores) as pool:
        writers = [pool.submit(copy_slices, host, table, waiting) for _ in range(cores)]
        try:
            held_back.write(psql)
            held_back.copied.set_result(None)
            for writer in writers:
                writer.result()
        finally:
            waiting.clear()
    progress("prewarming and vacuuming")
    # COPY has left few blocks in shared buffers, and VACUUM would read them on one core.
    parts = split(table_blocks(psql, table), cores)
    execute_concurrently(host, [f"SELECT pg_prewarm('{table.name}', 'buffer', 'main', {p[0]}, {p[-1]})" for p in parts])
    # Unlike COPY, a lone INSERT extends the table by no more blocks than it fills.
    psql.execute(f"VACUUM {table.name}; INSERT INTO {table.name} {held_back.select}")
    psql.execute(f"VACUUM ANALYZE {table.name}; SELECT pg_prewarm('{table.name}')")


def load(host: str, psql: Psql, duckdb: DuckDB | None, table: Table, options: Options) -> str:
    """Returns the words for the table."""
    started, rows, cores = time.monotonic(), table.size(options.rows), options.cores
    bulk = max(rows - cores * HELD_BACK_BYTES_PER_WRITER // table.heap_bytes_per_row, 0)
    numbers = [
        *(range(start, min(start + SLICE_ROWS, bulk)) for start in range(0, bulk, SLICE_ROWS)),
        range(bulk, rows),
    ]
    progress(f"loading {rows:,} rows into {table.name}")
    # Left alone, PostgreSQL adds one worker each time that the table triples.
    psql.execute(f"ALTER TABLE {table.name} SET (parallel_workers = {cores - 1})")

    with TemporaryDirectory(dir=Path.home()) as folder, ThreadPoolExecutor(1) as background:
        for name in table.small_tables:
            psql.execute(f"VACUUM ANALYZE {name}; COPY {name} TO '{folder}/{name}'")
            if duckdb:
                append_to_duckdb(duckdb, name, columns_of(psql, name), [Path(folder, name)])
        slices = [Slice(table.select_rows(part, rows), Path(folder, str(part.start))) for part in numbers]
        follower = background.submit(pass_on, slices, duckdb, table, columns_of(psql, table.name), cores)
        try:
            load_postgresql(host, psql, table, slices[:-1], slices[-1], cores)
        finally:
            # After a failure, the follower must not wait for them.
            for piece in slices:
                piece.copied.cancel()
        follower.result()

    size, blocks, all_visible = psql.value(
        "SELECT pg_size_pretty(pg_relation_size(oid)), relpages, relallvisible FROM pg_class"
        f" WHERE oid = '{table.name}'::regclass"
    ).split("|")
    visibility = f"{int(all_visible):,} of {int(blocks):,} blocks all-visible"
    return f"{rows:,} rows, {size}; {visibility}; loaded in {time.monotonic() - started:.0f} s"
