import csv
import io
from datetime import UTC, date, datetime, timedelta
from decimal import Decimal
from fractions import Fraction

from hypothesis import given
from hypothesis import strategies as st

from tabyard.usage.export import as_csv
from tabyard.usage.meters import Meter, cost, money
from tabyard.usage.prices import PriceHistory
from tabyard.usage.reports import UsageRow, share_rounding

SIGNS = "=+-@\uff1d\uff0b\uff0d\uff20"
EVE = datetime(2026, 12, 31, 23, 59, 59, tzinfo=UTC)


def test_a_period_is_cut_at_midnight_and_where_the_price_changes():
    history = PriceHistory(
        [(EVE - timedelta(days=1), Meter.AWAKE_MS, "1"), (EVE + timedelta(seconds=3), Meter.AWAKE_MS, "2")]
    )
    assert list(history.awake(EVE, 10_000)) == [
        (date(2026, 12, 31), "1", 1000),
        (date(2027, 1, 1), "1", 2000),
        (date(2027, 1, 1), "2", 7000),
    ]


@given(st.lists(st.integers(0, 10**11), max_size=5), st.integers(0, 10**6), st.integers(0, 3 * 10**8))
def test_the_parts_of_a_period_add_up(changes, offset, milliseconds):
    history = PriceHistory(
        [(EVE + timedelta(microseconds=each), Meter.AWAKE_MS, "1") for each in sorted(changes)]
    )
    parts = [part for *_, part in history.awake(EVE + timedelta(microseconds=offset), milliseconds)]
    assert (sum(parts), all(parts)) == (milliseconds, True)


def test_small_charges_add_up_to_the_price():
    assert money(sum(cost(Meter.AWAKE_MS, 1000, "0.1") for _ in range(3600))) == Decimal("0.1")


def test_a_name_stays_text_in_a_spreadsheet():
    assert (
        as_csv([UsageRow("key_1", '=HYPERLINK("x"),1')], "key").splitlines()[1]
        == 'key_1,"\'=HYPERLINK(""x""),1",0,0,0,0,0,0,0,0'
    )


@given(st.text(SIGNS + ',;:|\t\r\n" a', max_size=8))
def test_no_separator_makes_a_formula_of_part_of_a_name(name):
    written = as_csv([UsageRow("key_1", name)], "key")
    for separator in ",;:|\t":
        for row in csv.reader(io.StringIO(written, newline=""), delimiter=separator):
            assert not any(cell.lstrip('" \t\r\n').startswith(tuple(SIGNS)) for cell in row)
    assert list(csv.reader(io.StringIO(written, newline="")))[1][1].replace("'", "") == name


def test_an_ordinary_name_is_left_as_it_is():
    assert "ci-eu - ada@example.com" in as_csv([UsageRow("key_1", "ci-eu - ada@example.com")], "key")


@given(st.lists(st.integers(0, 10**7), max_size=30))
def test_rounded_rows_add_up_and_none_moves_by_more_than_the_last_place(times):
    rows = [UsageRow("", exact={Meter.AWAKE_MS: cost(Meter.AWAKE_MS, each, "0.1")}) for each in times]
    total = money(cost(Meter.AWAKE_MS, sum(times), "0.1"))
    share_rounding(rows, total)
    assert sum(row.cost for row in rows) == total
    assert all(abs(Fraction(row.cost) - row.exact_cost) < Fraction(1, 10**9) for row in rows)
