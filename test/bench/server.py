"""Throwaway clusters, their settings, and the machine that they run on."""

import os
import platform
import re
import subprocess
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from .clients import BenchError, Psql
from .options import Options
from .workload import WORKLOAD, Table

MB = 1 << 20
PRELOADED = {"shared_preload_libraries": "gpucount"}


def memory_mb() -> int:
    return os.sysconf("SC_PHYS_PAGES") * os.sysconf("SC_PAGE_SIZE") // MB


def describe_machine(cores: int) -> str:
    model = re.search(r"^model name\s*: (.*)", Path("/proc/cpuinfo").read_text(), re.MULTILINE)
    return f"{model[1] if model else platform.machine()}, {cores} cores, {memory_mb() / 1024:.0f} GB"


def tuned_settings(options: Options, tables: list[Table]) -> dict[str, str]:
    """The same for gpucount and for stock PostgreSQL."""
    table_mb = sum(table.size(options.rows) * table.heap_bytes_per_row for table in tables) // MB
    return {
        **PRELOADED,
        "gpucount.fallback": "off",
        "shared_buffers": f"{table_mb * 11 // 10 + 256}MB",
        "work_mem": f"{min(4096, memory_mb() // (2 * options.cores))}MB",
        "max_connections": str(2 * options.cores + 20),
        "max_worker_processes": str(options.cores + 8),
        "max_parallel_workers": str(options.cores),
        # The leader takes the last core.
        "max_parallel_workers_per_gather": str(options.cores - 1),
        # Keeps parallel queries out of /dev/shm, which is tiny in containers.
        "min_dynamic_shared_memory": "128MB",
        # No vacuum or checkpoint may run beside a timed query.
        "autovacuum": "off",
        "checkpoint_timeout": "1d",
        "max_wal_size": f"{table_mb * 8 + 1024}MB",
        "wal_init_zero": "off",
        "wal_buffers": "64MB",
        **options.settings,
    }


@contextmanager
def cluster(settings: dict[str, str]) -> Iterator[str]:
    """Yields the cluster's socket directory. The cluster lasts until its holder's input is closed."""
    assignments = [f"{name}={value}" for name, value in {"timezone": "UTC", **settings}.items()]
    command = ["test/with-server", *assignments, "sh", "-c", 'echo "$PGHOST"; cat']
    with subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, text=True) as holder:
        assert holder.stdout
        host = holder.stdout.readline().strip()
        if not host:
            raise BenchError("the server did not start; see build/results/server.log")
        # The server only warns of a misspelt gpucount setting.
        with Psql(host) as psql:
            for name in settings:
                psql.execute(f"SHOW {name}")
        yield host


def create_schema(psql: Psql, tables: list[Table]) -> str:
    """Also starts the service, and returns the words for its engine."""
    psql.execute("CREATE EXTENSION gpucount")
    for table in tables:
        psql.exchange((WORKLOAD / table.script).read_text())
    engine, device, reason = psql.value("SELECT engine, device, reason FROM gpucount_status").split("|")
    if engine == "backend":
        raise BenchError(f"the service did not start: {reason}")
    return f"{engine} ({device or reason})"


def changed_settings(psql: Psql) -> list[list[str]]:
    rows = psql.execute(
        "SELECT name, current_setting(name) FROM pg_settings WHERE source = 'configuration file'"
        " AND setting <> boot_val AND name !~* '^(lc_|log_|unix_socket|datestyle|default_text)' ORDER BY 1"
    )
    return [row.split("|") for row in rows]
