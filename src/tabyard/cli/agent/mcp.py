"""`tabyard mcp`."""

import signal

from tabyard.cli.agent.toolbox import AllowPrivate, Toolbox
from tabyard.cli.groups import new_command
from tabyard.cli.remote import Project

app = new_command("mcp")


@app.command()
def mcp(allow_private: AllowPrivate = None, project: Project = None) -> None:
    """Serve the agent tools over MCP's stdio transport.

    It uses the server at TABYARD_URL if that is set, and otherwise runs a private one.
    """
    # Python's own handling would wait for a line of input. A private server follows this process regardless.
    signal.signal(signal.SIGINT, signal.SIG_DFL)
    with Toolbox(allow_private, project) as toolbox:
        from tabyard.cli.agent.stdio import serve

        serve(toolbox)
