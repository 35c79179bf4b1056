"""`tabyard browsers timeline`: prints, follows or exports what happened in a session."""

import io
import json
import sys
import time
from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from pathlib import Path
from typing import Annotated, Any, Literal
from urllib.parse import urlencode

import typer

from tabyard.cli.output import Mistake, note, say, show_json
from tabyard.cli.recordings import save
from tabyard.cli.remote import AsJson, Project, calling, given, read_patiently, seconds
from tabyard.cli.sessions import find_browser
from tabyard.client import ApiError, Transport

_PAGE = 1000
_WAIT_SECONDS = 20
_PAUSE_SECONDS = 0.5
_LONGEST_AGO = 100 * 365 * 86400


def timeline(
    browser: Annotated[str, typer.Argument(metavar="BROWSER", help="A name, or any session's ID.")],
    kind: Annotated[
        list[str] | None, typer.Option("--kind", metavar="KIND", help="Like input or request. Repeatable.")
    ] = None,
    level: Annotated[
        Literal["debug", "info", "warning", "error"] | None, typer.Option(help="This level and above.")
    ] = None,
    since: Annotated[
        str | None, typer.Option(metavar="WHEN", help="So long ago, like 10m, or a date and time.")
    ] = None,
    until: Annotated[str | None, typer.Option(metavar="WHEN", help="Written like --since.")] = None,
    text: Annotated[
        str | None, typer.Option("--text", metavar="TEXT", help="Only events with this text.")
    ] = None,
    last: Annotated[int | None, typer.Option(min=1, max=_PAGE, metavar="N", help="Only the newest.")] = None,
    follow: Annotated[bool, typer.Option("--follow", "-f", help="Go on until the session ends.")] = False,
    export: Annotated[
        Literal["har", "markdown", "playwright-python", "playwright-typescript"] | None,
        typer.Option(help="Write the whole timeline in this format."),
    ] = None,
    output: Annotated[
        Path | None,
        typer.Option("--output", "-o", metavar="FILE", help="For --export. By default, standard output."),
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show what happened in a session, live or ended.

    With --follow, --json prints an event on each line.
    """
    query = given(
        kind=",".join(kind) if kind else None,
        level=level,
        since=None if since is None else _moment(since, "--since"),
        until=None if until is None else _moment(until, "--until"),
        text=text,
        last=last,
    )
    if export and (other := next(iter([*query, *given(follow=follow or None, json=as_json or None)]), None)):
        raise Mistake(f"--export writes the whole timeline, so it does not take --{other}.")
    if output and not export:
        raise Mistake("--output needs --export, such as --export markdown.")
    if follow and until:
        raise Mistake("Give either --follow or --until.")
    with calling(project) as server:
        path = f"/v1/sessions/{_session_id(server, browser)}/timeline"
        if export:
            _export(server, f"{path}/export?format={export}", output)
        elif as_json and not follow:
            show_json(list(_events(server, path, query, follow=False)))
        else:
            for event in _events(server, path, query, follow=follow):
                say(json.dumps(event) if as_json else _line(event))


def _session_id(server: Transport, browser: str) -> str:
    """A browser that has ended has given up its name, and is the one whose timeline is wanted most."""
    try:
        return str(find_browser(server, browser)["id"])
    except ApiError as error:
        if error.code != "not_found":
            raise
        queries = ({"name": browser.strip(), "state": state} for state in ("stopped", "failed"))
        ended = [
            each for query in queries for each in server.request("GET", "/v1/browsers", query=query)["data"]
        ]
        if not ended:
            raise
    newest = max(ended, key=lambda each: each["created_at"])
    note(f"The last browser of that name was {newest['id']}, and has ended.")
    return str(newest["id"])


def _events(
    server: Transport, path: str, query: dict[str, object], *, follow: bool
) -> Iterator[dict[str, Any]]:
    asked = query if "last" in query else query | {"limit": _PAGE}
    filters = {name: value for name, value in query.items() if name != "last"}
    while True:
        page = read_patiently(server, f"{path}?{urlencode(asked)}")
        yield from page["events"]
        is_over = not page["hasMore"] and (page["ended"] or not follow)
        if page.get("note") and (page["events"] or not follow):
            note(page["note"])
        if is_over:
            return
        asked = filters | given(
            cursor=page.get("nextCursor"), limit=_PAGE, wait=_WAIT_SECONDS if follow else 0
        )
        if not page["hasMore"]:
            time.sleep(_PAUSE_SECONDS)  # Or a page that never rests would use up the key's rate limit.


def _line(event: dict[str, Any]) -> str:
    at = datetime.fromisoformat(event["time"]).astimezone().replace(tzinfo=None)
    repeats = f" ({event['count']} times)" if event.get("count", 1) > 1 and event["kind"] != "dropped" else ""
    actor = f" [{event['actor']}]" if "actor" in event else ""
    columns = f"{at.isoformat(' ', 'milliseconds')}  {event['level']:7}  {event['kind']:10}"
    return f"{columns}  {event['text']}{repeats}{actor}"


def _moment(written: str, flag: str) -> str:
    try:
        if written.strip().lower().endswith(tuple("smhd")):
            return (
                datetime.now(UTC) - timedelta(seconds=min(seconds(written, flag), _LONGEST_AGO))
            ).isoformat()
        return datetime.fromisoformat(written.strip()).astimezone().isoformat()
    except (ValueError, OverflowError):
        raise Mistake(
            f"{flag} {written!r} is not a time. Write it like 10m, or like '2026-03-01 14:30'."
        ) from None


def _export(server: Transport, path: str, output: Path | None) -> None:
    if output:
        save(server, path, output)
        note(f"Saved the export to {output}.")
    elif sys.stdout.isatty():  # It holds what pages wrote.
        server.download(path, written := io.BytesIO())
        for line in written.getvalue().decode(errors="replace").removesuffix("\n").split("\n"):
            say(line)
    else:
        server.download(path, sys.stdout.buffer)
        sys.stdout.buffer.flush()
