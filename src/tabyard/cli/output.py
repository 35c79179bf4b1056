"""Prints for commands: results to standard output, and notes and errors to standard error."""

import json
import sys
from collections.abc import Iterable, Mapping, Sequence
from datetime import datetime
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from rich.progress import Progress


class Mistake(Exception):
    """Something the user can put right. It is shown as a sentence, and the command exits with 1."""


def printable(text: object) -> str:
    """Spells out control characters, with which a name could otherwise take over the terminal."""
    return "".join(c if c.isprintable() else c.encode("unicode_escape").decode() for c in str(text))


def say(text: str) -> None:
    print(printable(text), flush=True)


def note(text: str) -> None:
    print(printable(text), file=sys.stderr, flush=True)


def complain(text: str) -> None:
    for line in f"Error: {text}".split("\n"):
        note(line)


def show_json(value: object) -> None:
    print(json.dumps(value, indent=2))


def show_table(headings: Sequence[str], rows: Iterable[Sequence[object]], empty: str) -> None:
    """Prints a table.

    It has one line a row, however narrow the terminal, so that IDs stay whole for copying and for pipes.
    """
    from rich.console import Console
    from rich.table import Table
    from rich.text import Text

    table = Table(*headings, box=None, pad_edge=False)
    for row in rows:
        table.add_row(*(Text(printable(cell or "-")) for cell in row))
    if table.row_count:
        Console(width=sys.maxsize).print(table)
    else:
        note(empty)


def show_fields(fields: Mapping[str, object]) -> None:
    """Prints named fields. It has one line a field, leaving out those that are empty."""
    width = max(map(len, fields))
    for name, value in fields.items():
        if value not in (None, [], {}):
            say(f"{name:{width}}  {in_words(value)}")


def in_words(value: object) -> str:
    if isinstance(value, dict):
        return " ".join(f"{name}={each}" for name, each in value.items())
    return " ".join(map(str, value)) if isinstance(value, list) else str(value)


def progress_bars() -> "Progress":
    """Bars that count bytes. They are drawn only on a terminal, and leave nothing behind."""
    from rich.console import Console
    from rich.progress import BarColumn, DownloadColumn, Progress, TimeRemainingColumn, TransferSpeedColumn

    columns = (BarColumn(), DownloadColumn(), TransferSpeedColumn(), TimeRemainingColumn())
    return Progress(
        "{task.description}",
        *columns,
        console=Console(stderr=True),
        transient=True,
        redirect_stdout=False,
        disable=not sys.stderr.isatty(),
    )


def local_time(stamp: str | None) -> str | None:
    return stamp and datetime.fromisoformat(stamp).astimezone().strftime("%Y-%m-%d %H:%M")
