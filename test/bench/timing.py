"""How often a query is run, and what is made of the runs."""

from collections.abc import Callable
from dataclasses import dataclass, field
from statistics import median

from .clients import BenchError, Job, Run
from .workload import first_difference

SLOW_MS = 2000
FAST_TOTAL_MS = 200
MOST_RUNS = 200


@dataclass
class Timing:
    """The runs of one query on one system, which must all give the same answer."""

    times: list[float] = field(default_factory=list)
    jobs: list[Job] = field(default_factory=list)
    rows: list[str] = field(default_factory=list)
    setting: str = ""
    # Its one time is the limit at which it was stopped, and it has no answer.
    stopped: bool = False

    def add(self, run: Run) -> None:
        if self.times and run.rows != self.rows and first_difference(sorted(run.rows), sorted(self.rows)):
            raise BenchError("two runs of one query gave different answers")
        self.add_changed(run)

    def add_changed(self, run: Run) -> None:
        """For a run after a write, which changes the answer."""
        self.rows = run.rows
        self.times.append(run.ms)
        if run.job:
            self.jobs.append(run.job)

    def is_enough(self, repeats: int) -> bool:
        """A slow query runs once. A fast one is noisier, and cheap, so it runs more often than asked."""
        runs = len(self.times)
        if runs and min(self.times) > SLOW_MS:
            return True
        return runs >= repeats and (sum(self.times) >= FAST_TOTAL_MS or runs >= MOST_RUNS)

    @property
    def ms(self) -> float:
        return median(self.times)

    def median_of(self, figure: Callable[[Job], float]) -> float:
        return median(map(figure, self.jobs))

    @property
    def beyond_count_ms(self) -> float:
        return median(ms - job.count_ms for ms, job in zip(self.times, self.jobs))

    def __str__(self) -> str:
        if self.stopped:
            return f"> {figure(self.ms)}"
        return figure(self.ms) + (" (1 run)" if len(self.times) == 1 else "")


def measure(run: Callable[[], Run], repeats: int, begun: Timing | None = None) -> Timing:
    timing = begun or Timing()
    while not timing.is_enough(repeats):
        timing.add(run())
    return timing


def figure(number: float) -> str:
    """About three digits, and never an exponent."""
    return f"{number:,.{0 if number >= 100 else 1 if number >= 10 else 2 if number >= 1 else 3}f}"
