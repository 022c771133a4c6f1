"""Stock PostgreSQL's fastest plan. With many groups and many workers, its planner's choice can be ten times slower."""

from functools import partial

from .clients import Psql
from .timing import Timing, measure

# The planner's own choice, a parallel hash, and a parallel sort.
PLANNER_SETTINGS = ["", "parallel_tuple_cost = 0", "enable_hashagg = off"]
# So that a limit never stops a short query, or the statement that lifts it.
GRACE_MS = 100


def choose(stock: Psql, setting: str) -> None:
    stock.execute("RESET parallel_tuple_cost; RESET enable_hashagg" + (f"; SET {setting}" if setting else ""))


def settings_with_distinct_plans(stock: Psql, sql: str) -> list[str]:
    by_plan: dict[tuple[str, ...], str] = {}
    for setting in PLANNER_SETTINGS:
        choose(stock, setting)
        by_plan.setdefault(tuple(stock.execute(f"EXPLAIN (COSTS off) {sql}")), setting)
    return list(by_plan.values())


def measure_fastest_plan(stock: Psql, sql: str, repeats: int) -> Timing:
    """A plan is stopped once it has lost. The sort goes first, since its time depends least on the data."""
    timings: list[Timing] = []
    for setting in reversed(settings_with_distinct_plans(stock, sql)):
        choose(stock, setting)
        if first := stock.run_within(sql, min((int(timing.ms) + GRACE_MS for timing in timings), default=0)):
            timing = Timing(setting=setting)
            timing.add(first)
            timings.append(measure(partial(stock.run, sql), repeats, timing))
    choose(stock, "")
    return min(timings, key=lambda timing: timing.ms)
