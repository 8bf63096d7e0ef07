"""Figures and their targets, as Markdown."""

import re
import textwrap
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

CLIENT_BOUND_MARK = "†"
LINE_LENGTH = 120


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


def time_target(at_most: float, unit: str, digits: int = 2) -> Target:
    return Target(at_most=at_most, form=f"{{:,.{digits}f}} {unit}", bound_form=f"{{:,g}} {unit}")


NEVER = Target(at_most=0, form="{:.0f}", bound_form="{}")


@dataclass(frozen=True)
class Table:
    """A column that is headed "Target" holds verdicts. The note says what was measured, and how."""

    title: str
    heading: Sequence[str]
    rows: Sequence[Sequence[str]]
    note: str

    def without_targets(self) -> "Table":
        kept = [column for column, name in enumerate(self.heading) if name != "Target"]
        heading, *rows = ([row[column] for column in kept] for row in [self.heading, *self.rows])
        return Table(self.title, heading, rows, self.note)

    def markdown(self) -> str:
        widths = [max(map(len, column)) for column in zip(self.heading, *self.rows, strict=True)]
        rule = ["-" * widths[0], *("-" * (width - 1) + ":" for width in widths[1:])]
        lines = [
            f"| {' | '.join([label.ljust(widths[0]), *map(str.rjust, cells, widths[1:])])} |"
            for label, *cells in [self.heading, rule, *self.rows]
        ]
        note = self.note
        if any(CLIENT_BOUND_MARK in line for line in lines):
            note += f" {CLIENT_BOUND_MARK} The load's CPU was 90% busy or more, so the server may do more."
        wrapped = textwrap.wrap(note, LINE_LENGTH, break_long_words=False, break_on_hyphens=False)
        return "\n".join([f"### {self.title}", "", *lines, "", *wrapped, ""])

    def write_into(self, page: Path) -> bool:
        """Replaces the table of this title, and its note. The page's own paragraphs after those stay."""
        old = rf"^### {re.escape(self.title)}\n\n(\|.*\n)+\n(.+\n)+"
        text, replaced = re.subn(old, lambda _: self.without_targets().markdown(), page.read_text(), flags=re.MULTILINE)
        page.write_text(text)
        return replaced > 0
