"""The entry point of `tabyard`. A command's module is imported only when it runs, to start quickly."""

import importlib
import io
import sys
from typing import Annotated, Any

import typer
from typer.core import TyperGroup

from tabyard.cli.output import Mistake, complain
from tabyard.core.errors import SetupError

# Each of these modules has a Typer named `app`.
COMMANDS = {
    "serve": "tabyard.cli.serve",
    "doctor": "tabyard.cli.doctor",
    "admin": "tabyard.cli.admin",
    "organisations": "tabyard.cli.organisations",
    "projects": "tabyard.cli.projects",
    "keys": "tabyard.cli.keys",
    "members": "tabyard.cli.members",
    "usage": "tabyard.cli.usage",
    "budgets": "tabyard.cli.budgets",
    "prices": "tabyard.cli.prices",
    "browsers": "tabyard.cli.browsers",
    "providers": "tabyard.cli.providers",
    "credentials": "tabyard.cli.credentials",
    "run": "tabyard.cli.run",
    "profiles": "tabyard.cli.profiles",
    "mcp": "tabyard.cli.agent.mcp",
    "browse": "tabyard.cli.agent.browse",
    "skill": "tabyard.cli.agent.skill",
    "env": "tabyard.cli.env",
    "exec": "tabyard.cli.execute",
    "bridge": "tabyard.cli.bridge",
}


class _LazyGroup(TyperGroup):
    def __init__(self, **options: Any) -> None:
        super().__init__(**options)
        # The names alone are enough for listing, and for "Did you mean …?".
        self.commands.update(dict.fromkeys(COMMANDS, self))

    def get_command(self, ctx: Any, cmd_name: str) -> Any:
        if cmd_name not in COMMANDS:
            return None
        return typer.main.get_command(importlib.import_module(COMMANDS[cmd_name]).app)


app = typer.Typer(cls=_LazyGroup, no_args_is_help=True, add_completion=False, rich_markup_mode=None)


def _show_version(asked: bool) -> None:
    if asked:
        from importlib.metadata import version

        print(f"tabyard {version('tabyard')}")
        raise typer.Exit


@app.callback()
def _root(
    version: Annotated[
        bool, typer.Option("--version", callback=_show_version, help="Show the version and exit.")
    ] = False,
) -> None:
    """Real Chrome browsers for AI agents.

    Most commands call the server at TABYARD_URL with the key in TABYARD_API_KEY. With no TABYARD_URL, mcp
    and browse run a private one.
    """


def main() -> None:
    if isinstance(sys.stdout, io.TextIOWrapper):
        sys.stdout.reconfigure(errors="backslashreplace")  # The locale may lack a letter of a name.
    try:
        typer.main.get_command(app).main(prog_name="tabyard")
    except (Mistake, SetupError) as error:
        complain(str(error))
        sys.exit(1)
