"""Figures and their targets, as Markdown."""

from collections.abc import Sequence
from dataclasses import dataclass

CLIENT_BOUND_MARK = "†"


def count(value: float) -> str:
    for limit, suffix in ((999_500, "M"), (999.5, "k")):
        if value >= limit:
            return f"{value / (1e6 if suffix == 'M' else 1e3):.3g}{suffix}"
    return f"{value:.3g}"


def rate(figures: dict[str, float]) -> str:
    return count(figures["ops_per_sec"]) + (CLIENT_BOUND_MARK if figures["client_bottleneck"] else "")


def duration(ns: float) -> str:
    for unit_ns, unit in ((1e9, "s"), (1e6, "ms"), (1e3, "µs")):
        if ns >= 0.9995 * unit_ns:
            return f"{ns / unit_ns:.3g} {unit}"
    return f"{ns:.3g} ns"


@dataclass(frozen=True)
class Target:
    """A bound on a figure. `form` shows the figure, and `bound_form` the bound."""

    at_least: float | None = None
    at_most: float | None = None
    form: str = "{:.2f}x"
    bound_form: str = "{:g}x"

    def judge(self, value: float) -> list[str]:
        """Two cells: the figure, and its target."""
        if self.at_least is not None:
            verdict = f"≥ {self.bound_form.format(self.at_least)}" + ("" if value >= self.at_least else " **missed**")
        elif self.at_most is not None:
            verdict = f"≤ {self.bound_form.format(self.at_most)}" + ("" if value <= self.at_most else " **missed**")
        else:
            verdict = ""
        return [self.form.format(value), verdict]


def print_table(title: str, heading: Sequence[str], rows: Sequence[Sequence[str]], note: str = "") -> None:
    widths = [max(len(row[column]) for row in [heading, *rows]) for column in range(len(heading))]
    rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
    print(f"\n### {title}\n")
    for label, *cells in [heading, rule, *rows]:
        padded = [label.ljust(widths[0]), *(cell.rjust(width) for cell, width in zip(cells, widths[1:], strict=True))]
        print(f"| {' | '.join(padded)} |")
    if any(CLIENT_BOUND_MARK in cell for row in rows for cell in row):
        note += f" {CLIENT_BOUND_MARK} The load's CPU was 90% busy or more, so the server may do more."
    if note:
        print(f"\n{note.strip()}")
    print(end="", flush=True)
