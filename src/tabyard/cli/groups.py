"""Makes the Typer application for a command or a group of commands."""

from typing import Any

import typer
from typer.core import TyperGroup


def new_command(name: str) -> typer.Typer:
    # Plain help and errors: rich's would read brackets in what the user typed as markup.
    return typer.Typer(name=name, add_completion=False, rich_markup_mode=None)


def new_group(name: str, summary: str) -> typer.Typer:
    return typer.Typer(name=name, help=summary, cls=_Group, add_completion=False, rich_markup_mode=None)


class _Group(TyperGroup):
    """Runs its first command, which lists, when none is named: `tabyard projects --json`."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        if not args or (args[0].startswith("-") and args[0] != "--help"):
            args = [next(iter(self.commands)), *args]
        return super().parse_args(ctx, args)
