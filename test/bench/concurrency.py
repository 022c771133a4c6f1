"""A cached query from many clients at once, and beside another client's upload."""

from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from statistics import median

from .clients import BenchError, Psql, Run
from .pgbench import transaction_rate
from .report import Report, progress, table
from .timing import figure

CLIENTS = 16
SECONDS = 5
UPLOADS = 5
RUNS_ALONE = 200
QUERY = "SELECT gpu_mode(small) FROM t"
STOCK_QUERY = "SELECT small FROM t GROUP BY small ORDER BY count(*) DESC, small LIMIT 1"
UPLOAD = "SELECT gpu_count_distinct(wide) FROM t"


def queries_a_second(host: str, answer: str) -> float:
    script = Path.home() / "concurrency.sql"
    # A wrong answer divides by zero, which ends the run.
    script.write_text(f"{QUERY} \\gset\n\\set right 1 / (case when :gpu_mode = {answer} then 1 else 0 end)\n")
    return transaction_rate(host, SECONDS, CLIENTS, f"-f{script}")


def runs_beside_upload(host: str, psql: Psql) -> list[Run]:
    with Psql(host) as uploader, ThreadPoolExecutor() as threads:
        uploader.execute("SET gpucount.cache = off")
        uploads = threads.submit(uploader.execute, ";".join([UPLOAD] * UPLOADS))
        runs = [psql.run_on_node(QUERY)]
        while not uploads.done():
            runs.append(psql.run_on_node(QUERY))
        uploads.result()
    return runs


def run_concurrency(host: str, psql: Psql, stock: Psql, report: Report) -> None:
    progress(f"{CLIENTS} clients")
    answer = stock.value(STOCK_QUERY)
    psql.execute("SELECT gpucount_load('t', 'small')")
    rate = queries_a_second(host, answer)
    cases = {
        "alone": [psql.run_on_node(QUERY) for _ in range(RUNS_ALONE)],
        f"beside an uncached `{UPLOAD}`": runs_beside_upload(host, psql),
    }
    rows = []
    for name, runs in cases.items():
        if any(run.rows != [answer] or not run.job or not run.job.cached_blocks for run in runs):
            raise BenchError(f"{QUERY}, {name}: a wrong answer, or not from the cache")
        rows.append([name, *(figure(pick([run.ms for run in runs])) for pick in (median, max)), str(len(runs))])
    report.set_section(
        "Many clients",
        f"`{QUERY}`, cached, from {CLIENTS} clients: {rate:,.0f} queries a second.",
        table(["One client", "Median ms", "Most ms", "Runs"], rows),
    )
