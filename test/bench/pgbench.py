"""What preloading the library costs queries that have no use for it."""

import re
import subprocess
from collections.abc import Callable
from math import expm1, log, sqrt
from statistics import mean, median, stdev

from .clients import BenchError
from .options import Options
from .report import Report, progress, table
from .server import PRELOADED, cluster

SCALE = 5
SECONDS_PER_RUN = 1
PAIRS_PER_REPEAT = 10


def pgbench(host: str, *arguments: str) -> str:
    command = ["pgbench", "-h", host, "-U", "postgres", *arguments, "postgres"]
    finished = subprocess.run(command, capture_output=True, text=True)
    if finished.returncode:
        raise BenchError(finished.stderr)
    return finished.stdout


def transaction_rate(host: str, seconds: int, clients: int, *options: str) -> float:
    output = pgbench(host, "-n", *options, f"-T{seconds}", f"-c{clients}", f"-j{clients}")
    return float(re.findall(r"^tps = ([\d.]+)", output, re.MULTILINE)[0])


def compare_rates(heading: str, cases: dict[str, Callable[[], float]], repeats: int) -> list[str]:
    """
    Returns paragraphs on how the second case differs from the first. They take turns, and each run is compared with
    its neighbour only, since a disk's or a shared machine's speed drifts by more than the difference that is sought.
    """
    rates: dict[str, list[float]] = {name: [] for name in cases}
    for turn in range(PAIRS_PER_REPEAT * repeats):
        for name in sorted(cases, reverse=turn % 2 == 1):
            rates[name].append(cases[name]())
            progress(f"{heading}, {name}: {rates[name][-1]:,.0f} a second")
    changes = [log(second / first) for first, second in zip(*rates.values())]
    change, margin = mean(changes), 2 * stdev(changes) / sqrt(len(changes))
    rows = ([name, *(f"{pick(runs):,.0f}" for pick in (median, min, max)), len(runs)] for name, runs in rates.items())
    return [
        table([heading, "Median", "Least", "Most", "Runs"], rows),
        f"The second differs from the first by {expm1(change):+.1%}:"
        f" {expm1(change - margin):+.1%} to {expm1(change + margin):+.1%} within two standard errors.",
    ]


def run_pgbench(options: Options, report: Report) -> None:
    # Each client needs a core for pgbench and one for its backend.
    clients = max(options.cores // 2, 1)
    with cluster({}) as stock, cluster({**PRELOADED, **options.settings}) as preloaded:
        for host in (stock, preloaded):
            pgbench(host, "-i", "-q", f"-s{SCALE}")
        cases = {
            "stock": lambda: transaction_rate(stock, SECONDS_PER_RUN, clients, "-S"),
            "preloaded": lambda: transaction_rate(preloaded, SECONDS_PER_RUN, clients, "-S"),
        }
        report.set_section(
            "pgbench -S",
            f"Transactions a second at scale {SCALE}; clients: {clients}.",
            *compare_rates("Server", cases, options.repeats),
        )
