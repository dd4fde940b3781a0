"""A chart of time against n, with logarithmic axes, as SVG."""

from __future__ import annotations

import math

WIDTH, HEIGHT, LEFT, RIGHT, TOP, BOTTOM = 720, 420, 70, 560, 40, 370
COLOURS = ["#0072b2", "#777777", "#e69f00", "#d55e00", "#009e73", "#cc79a7"]


def text(x: float, y: float, words: str, anchor: str = "middle", colour: str = "#222222") -> str:
    return f'<text x="{x:.1f}" y="{y:.1f}" text-anchor="{anchor}" fill="{colour}">{words}</text>'


def time_against_n(title: str, curves: dict[str, dict[int, float]]) -> str:
    """Each curve maps n to milliseconds."""
    sizes = sorted({n for curve in curves.values() for n in curve})
    logs = [math.log10(ms) for curve in curves.values() for ms in curve.values()]
    low, high = math.floor(min(logs)), math.ceil(max(logs))

    def x_of(n: int) -> float:
        return LEFT + (RIGHT - LEFT) * math.log(n / sizes[0]) / math.log(sizes[-1] / sizes[0])

    def y_of(ms: float) -> float:
        return BOTTOM - (BOTTOM - TOP) * (math.log10(ms) - low) / (high - low)

    parts = [f'<rect width="{WIDTH}" height="{HEIGHT}" fill="white"/>', text(WIDTH / 2, 22, title)]
    for ms in (10.0**power for power in range(low, high + 1)):
        parts.append(f'<path d="M{LEFT} {y_of(ms):.1f}H{RIGHT}" stroke="#dddddd"/>')
        parts.append(text(LEFT - 8, y_of(ms) + 4, f"{ms:g} ms" if ms < 1000 else f"{ms / 1000:g} s", "end"))
    parts += [text(x_of(n), BOTTOM + 20, f"{n:,}") for n in sizes if n.bit_count() == 1]
    parts.append(text((LEFT + RIGHT) / 2, BOTTOM + 40, "n"))
    for index, (name, curve) in enumerate(curves.items()):
        colour = COLOURS[index % len(COLOURS)]
        points = " ".join(f"{x_of(n):.1f},{y_of(ms):.1f}" for n, ms in curve.items())
        parts.append(f'<polyline points="{points}" fill="none" stroke="{colour}" stroke-width="2"/>')
        parts.append(text(RIGHT + 16, TOP + 20 * (index + 1), name, "start", colour))
    size = f'viewBox="0 0 {WIDTH} {HEIGHT}" width="{WIDTH}" font-family="sans-serif" font-size="13"'
    return "\n".join([f'<svg xmlns="http://www.w3.org/2000/svg" {size}>', *parts, "</svg>\n"])
