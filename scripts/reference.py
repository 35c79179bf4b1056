"""Writes the manual's generated pages into the folder that is given."""

import importlib
import pkgutil
import sys
from collections.abc import Iterable, Iterator, Sequence
from pathlib import Path
from typing import Any

import typer

import tabyard
from tabyard.cli.flags import SETTINGS
from tabyard.cli.main import app
from tabyard.core.errors import CODES
from tabyard.hosts.providers.adapter import HOUR_MS, Support
from tabyard.hosts.providers.catalog import ADAPTERS

NOTICE = "<!-- scripts/reference writes this page from the code. -->"
COMMON_OPTIONS = {"project": "-p", "as_json": "--json"}
MANUAL = Path(__file__).parents[1] / "docs"
OPTIONS_START = "<!-- scripts/reference writes this table from the code. -->"
OPTIONS_END = "<!-- End of the table. -->"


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


def commands_page() -> str:
    root: Any = typer.main.get_command(app)
    context = typer.Context(root)
    sections = []
    for name in root.commands:
        entries = "\n".join(command_entries(f"tabyard {name}", root.get_command(context, name), set()))
        sections.append(f"## {name}\n\n{entries}\n")
    return f"""{NOTICE}
# Commands

[Command line](cli.md) is the guide, and [Settings](settings.md) lists the flags of `serve`.
`--json` prints the result as JSON. With the operator's key, `-p PROJECT` acts in another project.

""" + "\n".join(sections)


def command_entries(words: str, command: Any, explained: set[str]) -> Iterator[str]:
    """A list item for each command, with its options and any argument that is not yet explained."""
    if hasattr(command, "commands"):
        yield " ".join(command.help.split()) + "\n"
        for name, each in command.commands.items():
            if not each.hidden:
                yield from command_entries(f"{words} {name}", each, explained)
        return
    shown = [each for each in command.params if not each.hidden and words != "tabyard serve"]
    arguments = [argument_usage(each) for each in shown if each.param_type_name == "argument"]
    common = [f"[{COMMON_OPTIONS[each.name]}]" for each in shown if each.name in COMMON_OPTIONS]
    yield f"- `{' '.join([words, *common, *arguments])}`: {cell(command.short_help or command.help)}"
    for each in shown:
        if each.param_type_name == "option" and each.name not in COMMON_OPTIONS:
            label, meaning = each.get_help_record(typer.Context(command))
            yield f"  - `{label}`: {cell(meaning)}"
        elif each.param_type_name == "argument" and each.help and each.metavar not in explained:
            explained.add(each.metavar)
            yield f"  - `{each.metavar}`: {cell(each.help)}"


def argument_usage(argument: Any) -> str:
    name = argument.metavar + ("..." if argument.nargs != 1 else "")
    return name if argument.required else f"[{name}]"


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


def option_cell(support: Support, option: str) -> str:
    if option == "timeout":
        return f"up to {support.max_timeout_ms // HOUR_MS:,} hours"
    if support.every_option or option not in support.options:
        return "yes" if support.every_option else "no"
    least, most = support.smallest, support.largest
    limits = {
        "dimensions": least and most and f"{least.width} to {most.width} by {least.height} to {most.height}",
        "extensionIds": support.max_extensions and f"up to {support.max_extensions}",
        "proxyUrl": ", ".join(support.proxy_schemes),
        "region": ", ".join(map(code, support.regions)),
        "useProxy": f"by {', '.join(support.proxy_places)}",
    }
    return limits.get(option) or "yes"


def providers_page() -> str:
    """The page as it is, but for its table of options."""
    supports = [adapter.support for adapter in ADAPTERS.values()]
    options = ["timeout", *sorted({option for each in supports for option in each.options})]
    rows = [(code(option), *(option_cell(each, option) for each in supports)) for option in options]
    rows.append(("Steel's others", *("yes" if each.every_option else "no" for each in supports)))
    written = table(("Option", *(adapter.title for adapter in ADAPTERS.values())), rows)
    before, rest = (MANUAL / "providers.md").read_text(encoding="utf-8").split(OPTIONS_START)
    return f"{before}{OPTIONS_START}\n\n{written}\n\n{rest[rest.index(OPTIONS_END) :]}"


if __name__ == "__main__":
    pages = {
        "commands.md": commands_page(),
        "settings.md": settings_page(),
        "errors.md": errors_page(),
        "providers.md": providers_page(),
    }
    for name, page in pages.items():
        Path(sys.argv[1], name).write_text(page, encoding="utf-8")
