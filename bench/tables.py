"""What a section of docs/benchmarks.md is, and how its figures are written."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass

from runner import Result, Runner

AWAITS = "awaits hardware"


@dataclass(frozen=True)
class Section:
    """Each *_sections.py has a list of these, SECTIONS. The page has a pair of markers for each."""

    name: str
    render: Callable[[Runner], str]  # Runs its cases and returns Markdown
    needs_gpu: bool = False  # Without one, render() must run nothing and list its targets as AWAITS
    needs_data: bool = False
    slow: bool = False  # It runs only when named
    is_published: bool = True  # Otherwise it is only printed, and has no markers
    is_avx2: bool = False  # Its cases are held to AVX2


def table(header: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [header, ["---"] + ["---:"] * (len(header) - 1), *rows]
    return "\n".join("| " + " | ".join(cells) + " |" for cells in lines)


def without_targets(text: str) -> str:
    """For the manual: Markdown less its tables' columns of targets, and their rows that have no figure."""
    lines: list[str] = []
    kept: list[int] = []
    for line in text.splitlines():
        cells = line[2:-2].split(" | ")
        if not line.startswith("| "):
            kept = []
            lines.append(line)
            continue
        kept = kept or [k for k, title in enumerate(cells) if not title.startswith(("Must", "Aim", "State"))]
        if any(cells[k] != "–" for k in kept[1:]):
            lines.append("| " + " | ".join(cells[k] for k in kept) + " |")
    return "\n".join(lines)


def label(case: str) -> str:
    kind, *sizes = case.split("/")
    pairs = (size.split(":") for size in sizes)
    settings = (f"{key} = {int(value):,}" if value.isdigit() else f"{key} = {value}" for key, value in pairs)
    return ", ".join([kind.replace("_", " "), *settings]).replace("e-", "e−")


def number(value: float, digits: int = 3) -> str:
    """A dash stands for NaN, which is a figure that was not measured."""
    if math.isnan(value):
        return "–"
    decimals = 0 if value == 0 else max(0, digits - 1 - math.floor(math.log10(abs(value))))
    return f"{value:,.{decimals}f}".replace("-", "−")


def get(result: Result, counter: str = "ms") -> float:
    return result.get(counter, math.nan)


def cell(result: Result, counter: str = "ms") -> str:
    return number(get(result, counter), 1 if counter in ("allocations", "evaluations") else 3)


def least(results: Iterable[Result], counter: str = "ms") -> float:
    return min((result[counter] for result in results if counter in result), default=math.nan)


def times(ratio: float) -> str:
    return "–" if math.isnan(ratio) else number(ratio, 2 if ratio >= 2 else 3) + "×"


def verdict(value: float, must: float, aim: float) -> str:
    """The aim is the harder of the two, which says whether more or less is better."""
    if math.isnan(value):
        return "–"
    sign = 1 if aim > must else -1
    return (
        "aim met"
        if sign * value >= sign * aim
        else "must met"
        if sign * value >= sign * must
        else "**missed**"
    )
