"""The one way that a command's module makes its Typer."""

import typer


def new_app(name: str, help: str | None = None) -> typer.Typer:
    # Plain help and errors: rich's would read brackets in what the user typed as markup.
    return typer.Typer(name=name, help=help, add_completion=False, rich_markup_mode=None)
