"""`tabyard browsers recording`."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tabyard.cli.output import Mistake, note
from tabyard.cli.remote import AsJson, Project, calling
from tabyard.cli.sessions import find_browser
from tabyard.client import Transport


def recording(
    browser: Annotated[str, typer.Argument(metavar="BROWSER", help="A name, or any session's ID.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="By default, standard output.")
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Save a session's recording as rrweb events. Release or hibernate it first."""
    with calling(project) as server:
        path = f"/v1/sessions/{find_browser(server, browser)['id']}/events"
        if output is None:
            server.download(path, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        else:
            _save(server, path, output)
            note(f"Saved the recording to {output}.")


def _save(server: Transport, path: str, output: Path) -> None:
    """The file is private, and replaces an earlier one only when it is whole."""
    try:
        with tempfile.TemporaryDirectory(dir=output.parent) as folder:
            draft = Path(folder) / "recording"
            draft.touch(mode=0o600)
            with draft.open("wb") as file:
                server.download(path, file)
            draft.replace(output)
    except OSError as error:
        raise Mistake(f"{output} could not be written: {error.strerror}.") from None
