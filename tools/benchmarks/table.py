"""Figures with their spread, and the lines of the table."""

import math
import statistics
from collections import Counter
from collections.abc import Iterable, Mapping
from dataclasses import dataclass


@dataclass(frozen=True)
class Figure:
    value: float
    low: float
    high: float

    @staticmethod
    def of(rounds: Iterable[float]) -> "Figure":
        """The median, with the least and the most."""
        values = list(rounds)
        return Figure(statistics.median(values), min(values), max(values))

    @staticmethod
    def of_median(rounds: Iterable[float]) -> "Figure":
        """The median of many rounds, with its 95% interval."""
        values = sorted(rounds)
        outside = max(int(len(values) / 2 - 0.98 * len(values) ** 0.5), 0)
        return Figure(statistics.median(values), values[outside], values[-1 - outside])

    @staticmethod
    def interval(measure: Mapping[str, float], unit: str = "percent") -> "Figure":
        """A measure of `skewless overhead`, with its 95% interval."""
        return Figure(measure[unit], measure["low"], measure["high"])

    def text(self, unit: str = "×", digits: int = 2) -> str:
        return f"{self.value:.{digits}f}{unit} ({self.low:.{digits}f} to {self.high:.{digits}f})"


@dataclass(frozen=True)
class Line:
    measure: str
    result: str
    target: str = ""
    holds: bool | None = None  # None: there is no target, or no measurement that settles it

    def text(self) -> str:
        verdict = {True: "pass", False: "**miss**", None: ""}[self.holds]
        return f"| {self.measure} | {self.result} | {self.target} | {verdict} |"


HEADER = "| measure | result | target | |\n|---|---|---|---|"


def at_most(measure: str, figure: Figure, limit: float, unit: str = "×", digits: int = 2) -> Line:
    return Line(measure, figure.text(unit, digits), f"at most {limit:g}{unit}", figure.value <= limit)


def at_least(measure: str, percents: Iterable[float], least: int) -> Line:
    figure = Figure.of(percents)
    return Line(measure, figure.text("%", 1), f"at least {least}%", figure.value >= least)


def standard_errors(ours: Counter[str], theirs: Counter[str], function: str) -> float:
    """Between a function's shares of two profilers' samples."""
    both = (ours[function] + theirs[function]) / (ours.total() + theirs.total())
    error = math.sqrt(both * (1 - both) * (1 / ours.total() + 1 / theirs.total()))
    return abs(ours[function] / ours.total() - theirs[function] / theirs.total()) / error


def same_share(measure: str, ours: Counter[str], theirs: Counter[str], function: str) -> Line:
    errors = standard_errors(ours, theirs, function)
    shares = f"{ours[function] / ours.total():.1%} and {theirs[function] / theirs.total():.1%}"
    return Line(measure, f"{errors:.1f} standard errors ({shares})", "at most 3", errors <= 3)
