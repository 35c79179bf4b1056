"""`tabyard browsers recording` and `video`: save what a session's browser showed."""

import sys
import tempfile
from pathlib import Path
from typing import Annotated

import typer

from tabyard.cli.output import Mistake, note, say, show_json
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
            save(server, path, output)
            note(f"Saved the recording to {output}.")


def video(
    browser: Annotated[str, typer.Argument(metavar="BROWSER", help="A name, or any session's ID.")],
    output: Annotated[
        Path | None, typer.Option("--output", "-o", metavar="FILE", help="Save the MP4 here.")
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Print an address that plays a session's video for an hour, or save the video."""
    with calling(project) as server:
        path = f"/v1/sessions/{find_browser(server, browser)['id']}/video"
        details = server.request("GET", f"{path}-details")
        if output:
            save(server, path, output)
            note(f"Saved the video to {output}.")
    if as_json:
        show_json(details)
    elif not output:
        say(details["url"])
    if details["recording"]:
        note("The session is awake, so this is its video so far.")
    for warning in details["warnings"]:
        note(warning)


def save(server: Transport, path: str, output: Path) -> None:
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
