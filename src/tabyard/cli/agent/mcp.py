"""`tabyard mcp`: serves the agent tools to an MCP client."""

import signal
from typing import Annotated

import typer

from tabyard.cli.agent.toolbox import AllowFolder, AllowPrivate, Toolbox
from tabyard.cli.groups import new_command
from tabyard.cli.remote import Project

app = new_command("mcp")


@app.command()
def mcp(
    allow_private: AllowPrivate = None,
    allow_folder: AllowFolder = None,
    structured_content: Annotated[
        bool | None,
        typer.Option(
            "--structured-content/--no-structured-content",
            help="Send results as JSON beside the text. By default, to all but Claude Code and Codex.",
        ),
    ] = None,
    project: Project = None,
) -> None:
    """Serve the agent tools over MCP's stdio transport.

    It uses the server at TABYARD_URL if that is set, and otherwise runs a private one.
    """
    # Python's own handling would wait for a line of input. A private server follows this process regardless.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with Toolbox(allow_private, project, allow_folder) as toolbox:
        from tabyard.cli.agent.stdio import serve

        serve(toolbox, structured_content)
