"""Exports usage as CSV."""

import csv
import io
import re
from collections.abc import Iterable
from decimal import Decimal

from tabyard.usage.meters import Meter, written
from tabyard.usage.reports import Grouping, UsageRow

_TOKENS = (Meter.INPUT_TOKENS, Meter.OUTPUT_TOKENS)  # They come last, so that no earlier column moves.
_COUNTED = [meter for meter in Meter if meter not in (Meter.AWAKE_MS, *_TOKENS)]
# A spreadsheet that splits at another separator than ours starts a cell in the middle of a name, and
# ignores the quotes around it. Some take the full-width signs too.
_SIGN = r"[=+\-@\uff1d\uff0b\uff0d\uff20]"
_IGNORED = r'[\s"\x00-\x1f\u200b-\u200f\ufeff]*'
_BEFORE_FORMULA = re.compile(rf'(?:^|[,;:|\t\r\n]){_IGNORED}(?={_SIGN})| "*(?={_SIGN}\S)')


def as_csv(rows: Iterable[UsageRow], by: Grouping) -> str:
    text = io.StringIO()
    table = csv.writer(text)
    table.writerow([by, "name", "awake_seconds", *_COUNTED, "cost", *_TOKENS])
    for row in rows:
        seconds = written(Decimal(row.quantities[Meter.AWAKE_MS]) / 1000)
        counts = [row.quantities[meter] for meter in _COUNTED]
        tokens = [row.quantities[meter] for meter in _TOKENS]
        table.writerow(
            [_as_text(row.group), _as_text(row.name), seconds, *counts, written(row.cost), *tokens]
        )
    return text.getvalue()


def _as_text(cell: str) -> str:
    """A spreadsheet would run a cell that begins like a formula."""
    return _BEFORE_FORMULA.sub(r"\g<0>'", cell)
