"""Usage as CSV."""

import csv
import io
from collections.abc import Iterable
from decimal import Decimal

from tabyard.usage.meters import Meter, written
from tabyard.usage.reports import Grouping, UsageRow

_COUNTED = [meter for meter in Meter if meter is not Meter.AWAKE_MS]


def as_csv(rows: Iterable[UsageRow], by: Grouping) -> str:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow([by, "name", "awake_seconds", *_COUNTED, "cost"])
    for row in rows:
        seconds = written(Decimal(row.quantities[Meter.AWAKE_MS]) / 1000)
        counts = [row.quantities[meter] for meter in _COUNTED]
        table.writerow([row.group, _as_text(row.name), seconds, *counts, written(row.cost)])
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return f"'{cell}" if cell.lstrip().startswith(("=", "+", "-", "@")) else cell
