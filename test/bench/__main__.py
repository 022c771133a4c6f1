"""Runs the chosen parts, inside test/in-sandbox."""

import signal
import sys
from contextlib import ExitStack
from pathlib import Path

from .break_even import run_break_even
from .clients import BenchError, DuckDB, Psql
from .concurrency import run_concurrency
from .generated import run_generated
from .load import load
from .options import Options, parse_options
from .pgbench import run_pgbench
from .planner import run_planner
from .queries import run_queries
from .report import Report, progress, table
from .server import changed_settings, cluster, create_schema, describe_machine, tuned_settings
from .shards import run_shards
from .writes import run_writes


def run_large_table_parts(options: Options, report: Report) -> None:
    settings = tuned_settings(options, options.tables)
    with cluster(settings) as host, Psql(host) as psql, Psql(host) as stock, ExitStack() as stack:
        stock.execute("SET gpucount.enable = off")
        facts = {
            "gpucount's engine": create_schema(psql, options.tables),
            "PostgreSQL": psql.value("SHOW server_version"),
        }
        duckdb = None
        if "duckdb" in options.peers:
            duckdb = stack.enter_context(DuckDB(options.duckdb, Path.home() / "bench.duckdb", options.cores))
            facts["DuckDB"] = duckdb.value("SELECT version() || ', memory_limit ' || current_setting('memory_limit')")
        progress("; ".join(f"{name}: {fact}" for name, fact in facts.items()))
        psql.execute("CREATE EXTENSION pg_prewarm")
        for large in options.tables:
            facts[f"Table {large.name}"] = words = load(host, psql, duckdb, large, options)
            progress(words)
        report.set_section(
            "Set-up", table(["What", "Value"], facts.items()), table(["Setting", "Value"], changed_settings(psql))
        )
        if "clients" in options.parts:
            run_concurrency(host, psql, stock, report)
        if "queries" in options.parts:
            run_queries(psql, stock, duckdb, options, report)
        if "writes" in options.parts:
            run_writes(host, psql, stock, duckdb, options, report)


def main() -> None:
    options = parse_options()
    report = Report()
    report.set_section("Machine", describe_machine(options.cores))
    signal.signal(signal.SIGTERM, signal.default_int_handler)
    try:
        if options.tables:
            run_large_table_parts(options, report)
        if "pgbench" in options.parts:
            run_pgbench(options, report)
        if "planner" in options.parts:
            run_planner(options, report)
        if "generated" in options.parts:
            run_generated(options, report)
        if "break_even" in options.parts:
            run_break_even(options, report)
        if "shards" in options.parts:
            run_shards(options, report)
    except BenchError as error:
        sys.exit(f"bench: {error}")
    except KeyboardInterrupt:
        sys.exit("bench: interrupted; the report holds what was measured")
    finally:
        print(f"\n{report}", flush=True)
    if report.differences:
        sys.exit("bench: the answers differ")
    progress("done, and all answers agree; the results are in build/results")


main()
