"""Fills PostgreSQL and DuckDB with the same rows, through one set of CSV files."""

from concurrent.futures import ThreadPoolExecutor
from itertools import pairwise
from pathlib import Path
from tempfile import TemporaryDirectory

from .clients import DuckDB, Psql
from .options import Options
from .report import progress
from .workload import insert_rows

# Concurrent writers extend a table by more blocks than they fill, and VACUUM never marks an unused block
# all-visible. So some rows are held back, for one writer to fill those blocks with.
HELD_BACK_ROWS_PER_WRITER = 20_000
COLUMNS = (
    "SELECT string_agg(attname || ' ' || atttypid::regtype, ', ' ORDER BY attnum)"
    " FROM pg_attribute WHERE attrelid = 't'::regclass AND attnum > 0"
)


def slices(count: int, parts: int) -> list[range]:
    edges = [count * part // parts for part in range(parts + 1)]
    return [range(start, stop) for start, stop in pairwise(edges) if start < stop]


def execute_concurrently(host: str, scripts: list[str]) -> None:
    def execute(script: str) -> None:
        with Psql(host) as psql:
            psql.execute(script)

    with ThreadPoolExecutor(max(len(scripts), 1)) as pool:
        list(pool.map(execute, scripts))


def table_blocks(psql: Psql) -> int:
    return int(psql.value("SELECT pg_relation_size('t') / current_setting('block_size')::int"))


def copy_through(path: Path, numbers: range) -> str:
    rows = f"SELECT * FROM workload_rows({numbers.start + 1}, {numbers.stop})"
    return f"COPY ({rows}) TO '{path}' CSV; COPY t FROM '{path}' CSV"


def load_duckdb(duckdb: DuckDB, columns: str, folder: str, cores: int) -> None:
    duckdb.execute(f"SET threads = {cores}; CREATE TABLE t ({columns})")
    duckdb.execute(f"COPY t FROM '{folder}/*.csv' (HEADER false); CHECKPOINT")
    # Brings every column into its buffers.
    duckdb.execute("SELECT max(hash(COLUMNS(*))) FROM t")


def load(host: str, psql: Psql, duckdb: DuckDB | None, options: Options) -> str:
    """Returns the words for the table."""
    cores = options.cores
    bulk = max(options.rows - cores * HELD_BACK_ROWS_PER_WRITER, 0)
    psql.execute("CREATE EXTENSION pg_prewarm")
    # Left alone, PostgreSQL adds one worker each time that the table triples.
    psql.execute(f"ALTER TABLE t SET (parallel_workers = {cores - 1})")

    with TemporaryDirectory(dir=Path.home()) as folder, ThreadPoolExecutor(1) as background:
        progress(f"loading {options.rows:,} rows")
        execute_concurrently(host, [copy_through(Path(folder, f"{s.start}.csv"), s) for s in slices(bulk, cores)])
        held_back = f"SELECT * FROM workload_rows({bulk + 1}, {options.rows})"
        psql.execute(f"COPY ({held_back}) TO '{folder}/held_back.csv' CSV")

        progress("prewarming and vacuuming" + (", and loading DuckDB" if duckdb else ""))
        exported = duckdb and background.submit(load_duckdb, duckdb, psql.value(COLUMNS), folder, cores)
        ranges = slices(table_blocks(psql), cores)
        execute_concurrently(host, [f"SELECT pg_prewarm('t', 'buffer', 'main', {r[0]}, {r[-1]})" for r in ranges])
        psql.execute(f"VACUUM t; {insert_rows(bulk + 1, options.rows)}; VACUUM ANALYZE t; SELECT pg_prewarm('t')")
        if exported:
            exported.result()

    size, blocks, all_visible = psql.value(
        "SELECT pg_size_pretty(pg_relation_size(oid)), relpages, relallvisible FROM pg_class WHERE relname = 't'"
    ).split("|")
    return f"{options.rows:,} rows, {size}; {int(all_visible):,} of {int(blocks):,} blocks all-visible"
