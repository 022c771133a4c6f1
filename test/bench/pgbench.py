"""What preloading the library costs queries that have no use for it."""

import re
import subprocess
from statistics import median

from .clients import BenchError
from .options import Options
from .report import Report, progress, table
from .server import PRELOADED, cluster

SCALE = 5
SECONDS_PER_RUN = 1
RUNS_PER_REPEAT = 2


def pgbench(host: str, *arguments: str) -> str:
    command = ["pgbench", "-h", host, "-U", "postgres", *arguments, "postgres"]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        raise BenchError(finished.stderr)
    return finished.stdout


def transaction_rate(host: str, seconds: int, clients: int, *options: str) -> float:
    output = pgbench(host, "-n", *options, f"-T{seconds}", f"-c{clients}", f"-j{clients}")
    return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0])


def rates_table(heading: str, rates: dict[str, list[float]]) -> str:
    return table(
        [heading, "Median", "Least", "Most", "Runs"],
        ([name, *(f"{pick(runs):,.0f}" for pick in (median, min, max)), len(runs)] for name, runs in rates.items()),
    )


def run_pgbench(options: Options, report: Report) -> None:
    # Each client needs a core for pgbench and one for its backend.
    clients = max(options.cores // 2, 1)
    with cluster({}) as stock, cluster({**PRELOADED, **options.settings}) as preloaded:
        hosts = {"stock": stock, "preloaded": preloaded}
        rates: dict[str, list[float]] = {name: [] for name in hosts}
        for host in hosts.values():
            pgbench(host, "-i", "-q", f"-s{SCALE}")
        for turn in range(RUNS_PER_REPEAT * options.repeats):
            for name in sorted(hosts, reverse=turn % 2 == 1):
                rates[name].append(transaction_rate(hosts[name], SECONDS_PER_RUN, clients, "-S"))
                progress(f"pgbench -S, {name}: {rates[name][-1]:,.0f} a second")

    change = median(rates["preloaded"]) / median(rates["stock"]) - 1
    report.set_section(
        "pgbench -S",
        f"Transactions a second at scale {SCALE}; clients: {clients}. Preloading changes the median by {change:+.1%}.",
        rates_table("Server", rates),
    )
