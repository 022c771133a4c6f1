"""The report's tables for the main part."""

from statistics import geometric_mean

from .report import Report, table
from .timing import Timing, figure
from .workload import Query

FIRST = "gpucount, first run"
CACHED = "gpucount, cached"
DUCKDB = "DuckDB"
STOCK = "stock PostgreSQL"
FLOOR = "floor"
FLOOR_SQL = "SELECT count(dense) FROM t"

Results = dict[Query, dict[str, Timing]]


def measured_systems(results: Results) -> list[str]:
    return [system for system in (CACHED, FIRST, DUCKDB, STOCK) if any(system in t for t in results.values())]


def speed_ups(results: Results, floor: Timing, ours: str, theirs: str) -> dict[Query, float]:
    with_floor = {query: {**timings, FLOOR: floor} for query, timings in results.items()}
    return {query: t[theirs].ms / t[ours].ms for query, t in with_floor.items() if ours in t and theirs in t}


def times_table(results: Results, floor: Timing) -> str:
    systems = measured_systems(results)
    pairs = [(FIRST, FLOOR), *((CACHED, peer) for peer in (DUCKDB, STOCK) if peer in systems)]
    ratios = [speed_ups(results, floor, *pair) for pair in pairs]
    return table(
        ["Query", *systems, *(f"{theirs} / {ours.removeprefix('gpucount, ')}" for ours, theirs in pairs)],
        (
            [
                query.name,
                *(timings.get(system, "-") for system in systems),
                *(f"{figure(ratio[query])}x" if query in ratio else "-" for ratio in ratios),
            ]
            for query, timings in results.items()
        ),
    )


def stock_settings(results: Results) -> list[str]:
    names: dict[str, list[str]] = {}
    for query, timings in results.items():
        if STOCK in timings and timings[STOCK].setting:
            names.setdefault(timings[STOCK].setting, []).append(query.name)
    return [f"Stock PostgreSQL was fastest with `{setting}` on: {', '.join(on)}." for setting, on in names.items()]


def speed_ups_table(results: Results, floor: Timing) -> str:
    rows = []
    for name in dict.fromkeys(query.set for query in results):
        members = {query: timings for query, timings in results.items() if query.set == name}
        for ours, theirs in ((FIRST, FLOOR), (FIRST, DUCKDB), (FIRST, STOCK), (CACHED, DUCKDB), (CACHED, STOCK)):
            if ratios := speed_ups(members, floor, ours, theirs):
                worst = min(ratios, key=ratios.__getitem__)
                mean, least = f"{figure(geometric_mean(ratios.values()))}x", f"{figure(ratios[worst])}x"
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


def write_tables(results: Results, floor: Timing, report: Report) -> None:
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
    if off_node := [query.name for query, timings in results.items() if FIRST not in timings]:
        paths.append(f"Not run on the node: {', '.join(off_node)}.")

    report.set_section(
        "Times",
        f"Client-side medians in milliseconds. The floor, stock parallel `{FLOOR_SQL}`, took {floor} ms.",
        times_table(results, floor),
        *stock_settings(results),
    )
    report.set_section("Speed-ups", speed_ups_table(results, floor))
    report.set_section("How gpucount ran", *paths)
