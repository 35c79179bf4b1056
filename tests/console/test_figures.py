from datetime import date
from decimal import Decimal

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.console import charts, formats


@pytest.mark.parametrize(
    ("amount", "written"),
    [("0", "$0.00"), ("0.00001", "<$0.0001"), ("0.0042", "$0.0042"), ("1234.5", "$1,234.50")],
)
def test_a_small_cost_is_not_shown_as_nothing(amount, written):
    assert formats.money(Decimal(amount), "USD") == written


@given(st.lists(st.integers(0, 10**12), min_size=1, max_size=28))
def test_bars_fit_their_chart_and_no_use_is_invisible(amounts):
    days = {date(2026, 2, day): amount for day, amount in enumerate(amounts, 1)}
    chart = charts.daily(days, formats.duration, (1000, 60_000, 3_600_000))
    assert [0 < bar.height <= 100 for bar in chart.bars] == [amount > 0 for amount in amounts]
    assert len({label for _, label in chart.lines}) == len(chart.lines)


@pytest.mark.parametrize("most", [0.00003, 0.0013, 0.012, 0.019, 0.3])
def test_no_two_lines_of_a_small_cost_have_one_label(most):
    chart = charts.daily(
        {date(2026, 2, 1): most}, lambda cost: formats.money(Decimal(f"{cost:.9f}"), "USD"), (0.0001,)
    )
    assert len({label for _, label in chart.lines}) == len(chart.lines)
