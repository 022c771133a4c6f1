"""Command-line clients that stay connected, so that no time includes starting a process or connecting."""

import subprocess
import time
from dataclasses import dataclass
from pathlib import Path
from typing import TypeVar

END_OF_REPLY = "end of reply"
ERROR_LINES = 5
QUERY_CANCELED = "57014"
# With an aggregate, this would itself be the last job where gpucount.min_rows is 0.
JOBS_SO_FAR = "SELECT count FROM gpucount_stats WHERE counter = 'jobs'"
AnyClient = TypeVar("AnyClient", bound="Client")


class BenchError(Exception):
    """A failure whose message says all that the user needs."""


@dataclass(frozen=True)
class Job:
    """A row of gpucount_last_job."""

    engine: str
    strategy: str
    cached_blocks: int
    rechecked_blocks: int
    heap_blocks: int
    workers: int
    feed_ms: float
    count_ms: float
    cache_note: str


@dataclass(frozen=True)
class Run:
    """One execution of a query."""

    ms: float
    rows: list[str]
    job: Job | None = None


class Client:
    """Talks to a shell that prints a row per line, fields apart by "|", and exits at the first error."""

    def __init__(self, command: list[str], echo_command: str) -> None:
        self.name = Path(command[0]).name
        self.echo_command = echo_command
        self.process = subprocess.Popen(
            command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=subprocess.STDOUT, text=True
        )

    def __enter__(self: AnyClient) -> AnyClient:
        return self

    def __exit__(self, *exception: object) -> None:
        self.process.terminate()
        self.process.wait()

    def exchange(self, script: str) -> list[str]:
        assert self.process.stdin and self.process.stdout
        self.process.stdin.write(f"{script}\n{self.echo_command} {END_OF_REPLY}\n")
        self.process.stdin.flush()
        lines: list[str] = []
        for line in self.process.stdout:
            if line == f"{END_OF_REPLY}\n":
                return lines
            lines.append(line[:-1])
        raise BenchError("\n".join([f"{self.name} failed on: {script[:200]}", *lines[-ERROR_LINES:]]))

    def execute(self, sql: str) -> list[str]:
        return self.exchange(f"{sql};")

    def value(self, sql: str) -> str:
        return self.execute(sql)[0]


def psql_command(host: str) -> list[str]:
    return ["psql", "-XqAt", "--set=ON_ERROR_STOP=1", "-h", host, "-U", "postgres"]


class Psql(Client):
    def __init__(self, host: str) -> None:
        super().__init__(psql_command(host), r"\echo")

    def run(self, sql: str) -> Run:
        *rows, timing = self.exchange(f"\\timing on\n{sql};\n\\timing off")
        return Run(float(timing.split()[1].replace(",", ".")), rows)

    def run_within(self, sql: str, limit_ms: int) -> Run | None:
        """None if it was stopped at the limit; 0 is none."""
        self.exchange(f"SET statement_timeout = {limit_ms};\n\\set ON_ERROR_STOP off")
        run = self.run(sql)
        failed, sqlstate = self.exchange("\\echo :ERROR\n\\echo :SQLSTATE")
        # A limit that strikes just as the query ends cancels the next statement instead.
        self.exchange("SELECT;\n\\set ON_ERROR_STOP on\nRESET statement_timeout;")
        if failed == "true" and sqlstate != QUERY_CANCELED:
            raise BenchError("\n".join([f"{self.name} failed on: {sql}", *run.rows]))
        return None if failed == "true" else run

    def fails(self, sql: str) -> bool:
        return self.exchange(f"\\set ON_ERROR_STOP off\n{sql};\n\\echo :ERROR\n\\set ON_ERROR_STOP on")[-1] == "true"

    def run_on_node(self, sql: str) -> Run:
        """It has no job if the node chose PostgreSQL's plan."""
        jobs = self.execute(JOBS_SO_FAR)
        run = self.run(sql)
        if self.execute(JOBS_SO_FAR) == jobs:
            return run
        engine, strategy, cached, rechecked, heap, workers, feed_ms, count_ms, note = self.value(
            "SELECT engine, strategy, cached_blocks, rechecked_blocks, heap_blocks, workers, feed_ms, count_ms,"
            " cache_note FROM gpucount_last_job"
        ).split("|")
        counts = int(cached), int(rechecked), int(heap), int(workers)
        return Run(run.ms, run.rows, Job(engine, strategy, *counts, float(feed_ms), float(count_ms), note))

    def plans_node(self, sql: str) -> bool:
        return any("Custom Scan (GpuCount)" in line for line in self.execute(f"EXPLAIN {sql}"))


class DuckDB(Client):
    def __init__(self, program: str, database: Path, threads: int) -> None:
        options = ["-batch", "-bail", "-list", "-noheader", "-nullvalue", ""]
        super().__init__([program, *options, str(database)], ".print")
        self.execute(f"SET threads = {threads}; SET TimeZone = 'UTC'")
        self.execute("SET default_null_order = 'nulls_last_on_asc_first_on_desc'")

    def run(self, sql: str) -> Run:
        # The shell's own timer rounds to milliseconds.
        start = time.perf_counter()
        rows = self.execute(sql)
        return Run((time.perf_counter() - start) * 1000, rows)
