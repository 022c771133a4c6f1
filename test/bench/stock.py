"""Stock PostgreSQL's plans. With many groups and many workers, its planner's choice can be ten times slower."""

from functools import partial

from .clients import Psql
from .timing import Timing, measure

OWN_CHOICE = ""
# The planner's own choice, a parallel hash, and a parallel sort.
PLANNER_SETTINGS = [OWN_CHOICE, "parallel_tuple_cost = 0", "enable_hashagg = off"]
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


def measure_plan(stock: Psql, sql: str, setting: str, repeats: int, limit_ms: int) -> Timing:
    """A limit of 0 is none."""
    choose(stock, setting)
    if first := stock.run_within(sql, limit_ms):
        timing = Timing(setting=setting)
        timing.add(first)
        measure(partial(stock.run, sql), repeats, timing)
    else:
        timing = Timing(times=[limit_ms], stopped=True)
    choose(stock, OWN_CHOICE)
    return timing


def measure_plans(stock: Psql, sql: str, repeats: int, limit_ms: int) -> dict[str, Timing]:
    """
    Returns the timings by their settings. A plan is stopped at the limit, or once it has lost. The sort goes first,
    since its time depends least on the data.
    """
    timings: dict[str, Timing] = {}
    for setting in reversed(settings_with_distinct_plans(stock, sql)):
        limits = [limit_ms, *(int(timing.ms) + GRACE_MS for timing in timings.values())]
        timings[setting] = measure_plan(stock, sql, setting, repeats, min(filter(None, limits), default=0))
    return timings
