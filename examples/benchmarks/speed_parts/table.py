"""Contenders that take turns, and their figures as a Markdown table."""

import gc
from collections.abc import Callable
from dataclasses import dataclass
from statistics import median

Figures = dict[str, float]  # by column
Rounds = dict[str, list[Figures]]  # by contender


@dataclass(frozen=True)
class Table:
    """Each contender's first figure is set against the baseline's of the same round.

    A table without a baseline holds counts, which are the same every time and so are taken once.
    """

    title: str
    contenders: dict[str, Callable[[], Figures]]
    baseline: str | None = None

    def measure(self, repeats: int, only: str) -> Rounds:
        chosen = [name for name in self.contenders if only in f"{self.title} {name}"]
        rounds: Rounds = {name: [] for name in self.contenders if chosen and name in (*chosen, self.baseline)}
        for _ in range(repeats if self.baseline else 1):
            for name, figures in rounds.items():
                gc.collect()  # or a contender would pay for freeing what the one before it held
                figures.append(self.contenders[name]())
        return rounds

    def markdown(self, rounds: Rounds) -> str:
        columns = list(dict.fromkeys(column for figures in rounds.values() for column in figures[0]))
        rows = [[self.title, *columns] + [f"Against {self.baseline}"] * bool(self.baseline)]
        for name, figures in rounds.items():
            rows.append([name, *(_cell([x[column] for x in figures if column in x]) for column in columns)])
            if self.baseline:
                pairs = zip(figures, rounds[self.baseline], strict=True)
                rows[-1].append(_cell([own[columns[0]] / base[columns[0]] for own, base in pairs], "x"))
        lines = [f"| {' | '.join(row)} |" for row in rows]
        return "\n".join([lines[0], "|---|" + "--:|" * (len(rows[0]) - 1), *lines[1:]])


def _cell(values: list[float], unit: str = "") -> str:
    """The median, and the range if there is one."""
    if not values:
        return ""
    low, middle, high = (f"{x:,.0f}" if x >= 100 else f"{x:.3g}" for x in (min(values), median(values), max(values)))
    return middle + unit + f" ({low} to {high})" * (low != high)
