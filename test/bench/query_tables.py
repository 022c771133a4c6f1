"""The report's tables for the main part."""

from statistics import geometric_mean

from .report import Report, table
from .timing import Timing, figure
from .workload import Query

FIRST = "gpucount, first run"
CACHED = "gpucount, cached"
NEW_PATTERN = "gpucount, new pattern"
DUCKDB = "DuckDB"
STOCK = "stock PostgreSQL"
FLOOR = "floor"
OWN_PLAN = "stock's own plan"

Results = dict[Query, dict[str, Timing]]


def measured_systems(results: Results) -> list[str]:
    systems = (CACHED, NEW_PATTERN, FIRST, DUCKDB, STOCK, OWN_PLAN, FLOOR)
    return [system for system in systems if any(system in timings for timings in results.values())]


def speed_ups(results: Results, ours: str, theirs: str) -> dict[Query, float]:
    return {query: t[theirs].ms / t[ours].ms for query, t in results.items() if ours in t and theirs in t}


def speed_up_text(ratio: float, theirs: list[Timing]) -> str:
    """It is a lower bound if it rests on a run that was stopped."""
    return f"{'> ' if any(timing.stopped for timing in theirs) else ''}{figure(ratio)}x"


def times_table(results: Results) -> str:
    systems = measured_systems(results)
    pairs = [(FIRST, FLOOR), (FIRST, OWN_PLAN), (CACHED, DUCKDB), (CACHED, STOCK)]
    ratios = {(ours, theirs): speed_ups(results, ours, theirs) for ours, theirs in pairs if theirs in systems}
    return table(
        ["Query", *systems, "Floor is", *(f"{theirs} / {ours.removeprefix('gpucount, ')}" for ours, theirs in ratios)],
        (
            [
                query.name,
                *(timings.get(system, "-") for system in systems),
                timings[FLOOR].setting,
                *(
                    speed_up_text(ratio[query], [timings[theirs]]) if query in ratio else "-"
                    for (_, theirs), ratio in ratios.items()
                ),
            ]
            for query, timings in results.items()
            if timings
        ),
    )


def stock_settings(results: Results) -> list[str]:
    names: dict[str, list[str]] = {}
    for query, timings in results.items():
        if STOCK in timings and timings[STOCK].setting:
            names.setdefault(timings[STOCK].setting, []).append(query.name)
    return [f"Stock PostgreSQL was fastest with `{setting}` on: {', '.join(on)}." for setting, on in names.items()]


def speed_ups_table(results: Results) -> str:
    pairs = [
        *((FIRST, peer) for peer in (FLOOR, OWN_PLAN, DUCKDB, STOCK)),
        (CACHED, DUCKDB),
        (NEW_PATTERN, DUCKDB),
        (CACHED, OWN_PLAN),
        (CACHED, STOCK),
    ]
    rows = []
    for name in dict.fromkeys(query.set for query in results):
        members = {query: timings for query, timings in results.items() if query.set == name}
        for ours, theirs in pairs:
            if ratios := speed_ups(members, ours, theirs):
                worst = min(ratios, key=ratios.__getitem__)
                mean = speed_up_text(geometric_mean(ratios.values()), [members[query][theirs] for query in ratios])
                least = speed_up_text(ratios[worst], [members[worst][theirs]])
                rows.append([name, ours, theirs, f"{len(ratios)} of {len(members)}", mean, least, worst.name])
    return table(["Set", "Of", "Over", "Queries", "Geometric mean", "Least", "On"], rows)


def path_row(query: Query, first: Timing, cached: Timing) -> list[object]:
    job = max(cached.jobs, key=lambda job: (job.heap_blocks, -job.cached_blocks))
    share = f"{job.cached_blocks:,} of {job.cached_blocks + job.heap_blocks:,}"
    return [
        query.name,
        job.engine,
        job.strategy,
        first.jobs[-1].workers,
        figure(first.median_of(lambda job: job.feed_ms)),
        figure(first.median_of(lambda job: job.count_ms)),
        share if job.cached_blocks else f"none: {job.cache_note}",
        figure(cached.median_of(lambda job: job.feed_ms)),
        figure(cached.median_of(lambda job: job.count_ms)),
        figure(cached.beyond_count_ms),
        len(cached.rows),
    ]


def write_tables(results: Results, report: Report) -> None:
    on_node = {query: (t[FIRST], t[CACHED]) for query, t in results.items() if CACHED in t}
    first_columns = ["First: workers", "feed_ms", "count_ms"]
    cached_columns = ["Cached: blocks", "feed_ms", "count_ms", "Beyond count_ms", "Answer rows"]
    paths = [
        table(
            ["Query", "Engine", "Strategy", *first_columns, *cached_columns],
            (path_row(query, *timings) for query, timings in on_node.items()),
        )
    ]
    if beyond := [cached.beyond_count_ms for _, cached in on_node.values() if len(cached.rows) == 1]:
        span = f"{figure(min(beyond))} to {figure(max(beyond))}"
        paths.append(f"A cached one-row answer takes {span} ms beyond the engine's own time.")
    if off_node := [query.name for query, timings in results.items() if timings and FIRST not in timings]:
        paths.append(f"Not run on the node: {', '.join(off_node)}.")

    report.set_section(
        "Times",
        "Client-side medians in milliseconds. The floor is stock's parallel count of a column of the query.",
        times_table(results),
        *stock_settings(results),
    )
    report.set_section("Speed-ups", speed_ups_table(results))
    report.set_section("How gpucount ran", *paths)
