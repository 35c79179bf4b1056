"""`tabyard bridge`: a local CDP address for a session, at which local files work."""

import os
import signal
from typing import Annotated, Any

import typer
from typer.core import TyperCommand

from tabyard.cli.child import Child
from tabyard.cli.groups import new_command
from tabyard.cli.output import Mistake, note
from tabyard.cli.remote import Project, api_key, calling, checked_id, checked_project, seconds, server_url
from tabyard.client import Bridge, Transport

app = new_command("bridge")

_COMMAND = "tabyard.command"
# Each client reads its own variable.
_VARIABLES = ("TABYARD_CDP_URL", "CDP_URL", "PLAYWRIGHT_MCP_CDP_ENDPOINT")


class _WithCommand(TyperCommand):
    """The parser drops the `--`, which tells a session from a command."""

    def parse_args(self, ctx: Any, args: list[str]) -> list[str]:
        split = args.index("--") if "--" in args else len(args)
        ctx.meta[_COMMAND] = args[split + 1 :]
        return super().parse_args(ctx, args[:split])


@app.command(cls=_WithCommand)
def bridge(
    context: typer.Context,
    session: Annotated[
        str | None, typer.Argument(metavar="[SESSION] [-- COMMAND...]", help="An ID or a browser's name.")
    ] = None,
    port: Annotated[int, typer.Option(min=0, max=65535, help="By default, any free one.")] = 0,
    timeout: Annotated[
        str | None, typer.Option(metavar="TIME", help="The lifetime of a session that it makes, like 30m.")
    ] = None,
    project: Project = None,
) -> None:
    """Print a local CDP address at which uploads and downloads use this machine's files.

    With a command, run it with the address in CDP_URL. Without a session, make one and release it afterwards.
    """
    command = context.meta[_COMMAND]
    if session is None and not command:
        raise Mistake("Name a session, or give a command after --.")
    if session is not None and timeout:
        raise Mistake("--timeout is for a session that the bridge makes.")
    options = {"timeout": 1000 * seconds(timeout, "--timeout")} if timeout else {}
    child = Child() if command else None
    if not child:
        signal.signal(signal.SIGTERM, signal.default_int_handler)

    def connect() -> Transport:
        return Transport(server_url(), api_key(), checked_project(project))

    try:
        with calling(project), Bridge(connect, session and checked_id(session), options, port) as opened:
            if child:
                given = dict.fromkeys(_VARIABLES, opened.cdp_url) | {"TABYARD_SESSION_ID": opened.session_id}
                raise typer.Exit(child.run(command, os.environ | given))
            print(opened.cdp_url, flush=True)
            note(f"Relaying to session {opened.session_id}. Press Ctrl-C to stop.")
            signal.pause()
    except KeyboardInterrupt:
        return
    except OSError as error:
        raise Mistake(f"Cannot listen on port {port}: {error.strerror}.") from None
