"""Progress, and the Markdown report."""

import os
import time
from collections.abc import Iterable, Sequence
from pathlib import Path

from .workload import Query

RESULTS = Path(os.environ["RESULTS"])
STARTED = time.monotonic()


def progress(message: str) -> None:
    print(f"[{time.monotonic() - STARTED:4.0f} s] {message}", flush=True)


def table(header: Sequence[str], rows: Iterable[Sequence[object]]) -> str:
    cells = [list(header), *([str(cell) for cell in row] for row in rows)]
    widths = [max(map(len, column)) for column in zip(*cells)]
    cells.insert(1, ["-" * width for width in widths])
    return "\n".join(f"| {' | '.join(map(str.ljust, row, widths))} |" for row in cells)


class Report:
    """Rewritten at every change, so that a run that is cut short keeps what it measured."""

    def __init__(self) -> None:
        self.sections: dict[str, str] = {}
        self.differences: list[str] = []

    def check_same_answer(self, query: Query, answers: dict[str, list[str]]) -> None:
        """A difference fails the run, but only at its end: the other queries are still worth measuring."""
        difference = query.difference(answers)
        if difference:
            self.add_difference(difference)

    def add_difference(self, difference: str) -> None:
        if difference not in self.differences:
            progress(f"ANSWERS DIFFER: {difference}")
            self.differences.append(difference)
            self.set_section("Answers that differ", *self.differences)

    def set_section(self, title: str, *paragraphs: str) -> None:
        self.sections[title] = "\n\n".join([f"## {title}", *paragraphs])
        (RESULTS / "benchmark.md").write_text(str(self), encoding="utf-8")

    def __str__(self) -> str:
        return "\n\n".join(["# Benchmark", *self.sections.values()]) + "\n"
