"""Writes the manual's generated pages into the folder that is given."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable, Sequence
from pathlib import Path

import tabyard
from tabyard.cli.flags import SETTINGS
from tabyard.core.errors import CODES

NOTICE = "<!-- scripts/reference writes this page from the code. -->"


def table(headings: Sequence[str], rows: Iterable[Sequence[str]]) -> str:
    lines = [headings, ["---"] * len(headings), *rows]
    return "\n".join("| " + " | ".join(map(cell, line)) + " |" for line in lines)


def cell(text: str) -> str:
    return " ".join(text.split()).replace("|", r"\|").replace("*", r"\*")


def code(text: str | None) -> str:
    return f"`{text}`" if text else ""


def settings_page() -> str:
    rows = (
        (code(each.flag), code(each.variable), code(each.default), each.field.description or "")
        for each in SETTINGS.values()
    )
    return f"""{NOTICE}
# Settings

Each setting of [`tabyard serve`](cli.md) is a flag and a variable, and the flag wins. A secret has no
flag, because every user of a machine can read a process's arguments.
In a variable, separate repeated values with commas.

{table(("Flag", "Variable", "Default", "Meaning"), rows)}
"""


def errors_page() -> str:
    # A code is declared beside what raises it, so all are known only once every module is imported.
    for module in pkgutil.walk_packages(tabyard.__path__, "tabyard."):
        if not module.name.endswith((".__main__", ".migrations.env")):
            importlib.import_module(module.name)
    rows = (
        (str(each.status), code(each.code), "yes" if each.retryable else "no", each.meaning)
        for each in sorted(CODES.values(), key=lambda each: (each.status, each.code))
    )
    return f"""{NOTICE}
# Error codes

Every refusal carries one of these as its `code`. [API conventions](api.md) has the shape of an error.

{table(("Status", "Code", "Retryable", "Meaning"), rows)}
"""


if __name__ == "__main__":
    for name, page in {"settings.md": settings_page(), "errors.md": errors_page()}.items():
        Path(sys.argv[1], name).write_text(page, encoding="utf-8")
