"""Lays out a bar chart in percentages, so that it stretches and its text does not."""

import math
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass
from datetime import date

_LINES = 4
_LABELS = 5
_FILL = 0.68


@dataclass(frozen=True)
class Bar:
    day: str
    amount: str
    x: float
    width: float
    height: float
    labelled: bool


@dataclass(frozen=True)
class Chart:
    bars: list[Bar]
    lines: list[tuple[float, str]]
    """How far down each is, and its label."""


def daily(amounts: Mapping[date, float], write: Callable[[float], str], units: Sequence[float]) -> Chart:
    """The scale steps by a round number of the largest of `units` that suits the amounts."""
    least = max(max(amounts.values()) / _LINES, units[0])
    unit = max(each for each in units if each <= least)
    power = unit * 10 ** math.floor(math.log10(least / unit))
    steps = (power * times for times in (1, 2, 5, 10) if power * times >= least * 0.999999)
    # Steps of half a cent would give two lines one label.
    step = next(each for each in steps if len({write(each * line) for line in range(_LINES + 1)}) > _LINES)
    slot, every = 100 / len(amounts), math.ceil(len(amounts) / _LABELS)
    bars = [
        Bar(
            day=f"{day.day} {day:%b}",
            amount=write(amount),
            x=round(slot * (place + (1 - _FILL) / 2), 3),
            width=round(slot * _FILL, 3),
            height=round(max(100 * amount / (step * _LINES), 1), 2) if amount else 0,
            labelled=place % every == every // 2,
        )
        for place, (day, amount) in enumerate(amounts.items())
    ]
    return Chart(bars, [(100 - 100 * line / _LINES, write(step * line)) for line in range(_LINES + 1)])
