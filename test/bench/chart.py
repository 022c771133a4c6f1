"""The SVG chart: a row per query, a mark per system, on a logarithmic time axis."""

import math
from html import escape

from .query_tables import CACHED, DUCKDB, FIRST, OWN_PLAN, STOCK, Results, measured_systems
from .timing import Timing, figure

WIDTH, NAMES_END, LEFT, RIGHT, TOP, ROW_HEIGHT, BOTTOM = 880, 130, 205, 65, 76, 26, 36
# Mid-tones, legible on a white page and on a dark one. The shapes differ too, for readers who see few colours.
INK = "#768390"
MARKS = {
    CACHED: '<circle r="6" fill="#1fa560"/>',
    FIRST: '<circle r="5" fill="none" stroke="#1fa560" stroke-width="2"/>',
    DUCKDB: '<path d="M0-7 7 0 0 7-7 0Z" fill="#d98a00"/>',
    STOCK: '<path d="M-5-5H5V5H-5Z" fill="#4a8fe0"/>',
    OWN_PLAN: '<path d="M-5-5H5V5H-5Z" fill="#4a8fe0"/>',
}


def text(x: float, y: float, words: str, anchor: str = "start", size: int = 13) -> str:
    return f'<text x="{x:.1f}" y="{y + size / 3:.1f}" text-anchor="{anchor}" font-size="{size}">{escape(words)}</text>'


def line(x1: float, y1: float, x2: float, y2: float, opacity: float) -> str:
    return f'<path d="M{x1:.1f} {y1:.1f}L{x2:.1f} {y2:.1f}" stroke="{INK}" stroke-opacity="{opacity}"/>'


def mark(x: float, y: float, system: str) -> str:
    return f'<g transform="translate({x:.1f} {y:.1f})">{MARKS[system]}</g>'


def duration(ms: float) -> str:
    number, unit = (ms / 1000, "s") if ms >= 1000 else (ms, "ms")
    return f"{float(figure(number).replace(',', '')):g} {unit}"


def is_drawn(system: str, timings: dict[str, Timing]) -> bool:
    return system in MARKS and not (system == OWN_PLAN and STOCK in timings)


def draw_chart(results: Results, caption: str) -> str:
    """Empty while there is nothing to draw."""
    drawn = (
        (query, {system: timing for system, timing in timings.items() if is_drawn(system, timings)})
        for query, timings in results.items()
    )
    results = {query: timings for query, timings in drawn if timings}
    if not results:
        return ""
    exponents = [math.log10(timing.ms) for timings in results.values() for timing in timings.values()]
    low, high = min(exponents) - 0.1, max(exponents) + 0.1
    bottom = TOP + ROW_HEIGHT * len(results)

    def x_of(ms: float) -> float:
        return LEFT + (math.log10(ms) - low) / (high - low) * (WIDTH - LEFT - RIGHT)

    shapes = [text(12, 20, f"Query time on a log scale; left is faster. {caption}", size=15)]
    for place, system in enumerate(measured_systems(results)):
        x = LEFT + 170.0 * place
        shapes += [mark(x, 52, system), text(x + 13, 52, system)]
    for exponent in range(math.ceil(low), math.floor(high) + 1):
        x = x_of(10**exponent)
        shapes += [line(x, TOP, x, bottom, 0.25), text(x, bottom + 16, duration(10**exponent), "middle")]
    for place, (query, timings) in enumerate(results.items()):
        y = TOP + ROW_HEIGHT * (place + 0.5)
        times = sorted(timing.ms for timing in timings.values())
        left, right = x_of(times[0]), x_of(times[-1])
        shapes += [text(NAMES_END, y, query.name, "end"), line(left, y, right, y, 0.5)]
        shapes += [mark(x_of(timing.ms), y, system) for system, timing in timings.items()]
        longest = ("> " if max(timings.values(), key=lambda timing: timing.ms).stopped else "") + duration(times[-1])
        shapes += [text(left - 11, y, duration(times[0]), "end", 12), text(right + 11, y, longest, size=12)]

    size = f'width="{WIDTH}" height="{bottom + BOTTOM}" viewBox="0 0 {WIDTH} {bottom + BOTTOM}"'
    opening = f'<svg xmlns="http://www.w3.org/2000/svg" {size} font-family="sans-serif" fill="{INK}">'
    return "\n".join([opening, *shapes, "</svg>\n"])
