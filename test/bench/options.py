"""The command line. The defaults are in test/goals.mk."""

import argparse
import os
import shutil
from collections.abc import Callable
from dataclasses import dataclass

from .workload import INTEGERS, QUERIES, Query, Table, tables_of

PEERS = ["stock", "own_plan", "duckdb"]
PARTS = ["clients", "queries", "writes", "pgbench", "planner", "generated", "break_even", "shards"]


@dataclass(frozen=True)
class Options:
    rows: int
    peers: list[str]
    queries: list[Query]
    parts: list[str]
    repeats: int
    planner_rows: int
    cores: int
    duckdb: str
    settings: dict[str, str]
    stock_limit_ms: int

    @property
    def tables(self) -> list[Table]:
        """The large tables that the chosen parts need."""
        needed = tables_of(self.queries) if "queries" in self.parts else []
        if {"clients", "writes"} & set(self.parts) and INTEGERS not in needed:
            needed.append(INTEGERS)
        return needed


def positive(text: str) -> int:
    """Takes 2000000, 2_000_000 and 2e6."""
    number = int(float(text))
    if number < 1:
        raise ValueError(text)
    return number


def seconds(text: str) -> int:
    """Returns milliseconds, and 0 for no text."""
    return positive(str(float(text) * 1000)) if text else 0


def names_from(choices: list[str]) -> Callable[[str], list[str]]:
    def parse(text: str) -> list[str]:
        names = text.replace(",", " ").split()
        for name in names:
            if name not in choices:
                raise argparse.ArgumentTypeError(f'"{name}" is not one of: {", ".join(choices)}')
        return names

    return parse


def settings(text: str) -> dict[str, str]:
    return dict(setting.split("=", 1) for setting in text.split())


def parse_options() -> Options:
    selectors = [*dict.fromkeys(query.set for query in QUERIES), *(query.name for query in QUERIES)]
    parser = argparse.ArgumentParser(prog="make bench", usage="%(prog)s [OPTION=VALUE...]; see docs/benchmark.md")
    for name in ("--rows", "--repeats", "--planner-rows"):
        parser.add_argument(name, type=positive, required=True)
    for name, choices in (("--peers", PEERS), ("--parts", PARTS), ("--queries", selectors)):
        parser.add_argument(name, type=names_from(choices), required=True)
    parser.add_argument("--cores", type=positive, default=len(os.sched_getaffinity(0)))
    parser.add_argument("--duckdb", required=True)
    parser.add_argument("--settings", type=settings, required=True)
    parser.add_argument("--stock-limit", dest="stock_limit_ms", type=seconds, required=True)
    given = parser.parse_args()

    given.queries = [query for query in QUERIES if query.set in given.queries or query.name in given.queries]
    if not given.queries or not given.parts:
        parser.error("QUERIES and PARTS cannot be empty")
    if not {"queries", "writes"} & set(given.parts):
        given.peers = []
    if "duckdb" in given.peers and not shutil.which(given.duckdb):
        parser.error(f'cannot run "{given.duckdb}": leave it out with PEERS=stock, or name it with DUCKDB=/path')
    return Options(**vars(given))
