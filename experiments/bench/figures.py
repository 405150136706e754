"""A measured figure, its target, and how both are printed."""

import itertools
from collections.abc import Iterable
from typing import NamedTuple


class Target(NamedTuple):
    bound: float
    at_least: bool = False


class Figure(NamedTuple):
    name: str
    value: float | None  # None: not measured, and `note` says why
    unit: str = ""
    note: str = ""
    memory_mb: float | None = None  # the process's peak
    target: Target | None = None
    lower_bound: bool = False  # the true value is larger

    @property
    def verdict(self) -> str:
        if self.target is None:
            return ""
        if self.value is None:
            return "undecided"
        if not self.target.at_least:
            if self.value > self.target.bound:
                return "missed"
            return "undecided" if self.lower_bound else "met"
        if self.value >= self.target.bound:
            return "met"
        return "undecided" if self.lower_bound else "missed"

    def cells(self) -> list[str]:
        measured, target = "not measured", ""
        if self.value is not None:
            measured = f"{number(self.value)} {self.unit}".strip()
            measured = f"> {measured} (lower bound)" if self.lower_bound else measured
        if self.target:
            sign = "≥" if self.target.at_least else "≤"
            target = f"{sign} {number(self.target.bound)}: {self.verdict}"
        memory = f"{self.memory_mb:,.0f} MB" if self.memory_mb else ""
        return [self.name, measured, memory, target, self.note]


def number(value: float) -> str:
    return f"{value:,.0f}" if abs(value) >= 100 else f"{value:.3g}"


def line(figure: Figure) -> str:
    name, measured, memory, target, note = figure.cells()
    more = "; ".join(filter(None, [target and f"target {target}", note]))
    return f"  {name:46} {measured:>24} {memory:>9}  {more}".rstrip()


def markdown(title: str, figures: Iterable[Figure]) -> str:
    """A table, without the columns that nothing fills."""
    rows = [[cell.replace("|", "\\|") for cell in figure.cells()] for figure in figures]
    used = [any(column) for column in zip(*rows, strict=True)]
    head = [title, "Measured", "Peak memory", "Target", "Notes"]
    table = [head, ["---"] * len(head), *rows]
    return "\n".join(f"| {' | '.join(itertools.compress(row, used))} |" for row in table)
