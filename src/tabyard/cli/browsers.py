"""`tabyard browsers`."""

from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, local_time, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, act_on_each, calling
from tabyard.client import Transport

app = new_group("browsers", "List and release a project's browser sessions.")

_LARGEST_PAGE = 100


@app.command()
def sessions(
    live: Annotated[bool, typer.Option("--live", help="Leave out those that have ended.")] = False,
    limit: Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most to show.")] = 100,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """List sessions, newest first."""
    with calling(project) as server:
        found = list(islice(_all_sessions(server, live), limit + 1))
    if as_json:
        show_json(found[:limit])
    else:
        headings = ("ID", "STATUS", "KIND", "CREATED", "DURATION", "REASON", "METADATA")
        show_table(headings, map(_row, found[:limit]), "No live sessions." if live else "No sessions.")
    if len(found) > limit:
        note("There are more. Raise --limit to see them.")


def _all_sessions(server: Transport, live: bool) -> Iterator[dict[str, Any]]:
    query: dict[str, str | int] = {"limit": _LARGEST_PAGE, **({"status": "live"} if live else {})}
    while True:
        page = server.request("GET", "/v1/sessions", query=query)
        yield from page["sessions"]
        if not page["nextCursor"]:
            return
        query["cursorId"] = page["nextCursor"]


def _row(session: dict[str, Any]) -> tuple[object, ...]:
    return (
        session["id"],
        session["status"],
        session["tabyard"]["kind"],
        local_time(session["createdAt"]),
        str(timedelta(seconds=session["duration"] // 1000)),
        session.get("releaseReason"),
        " ".join(f"{name}={value}" for name, value in session["tabyard"]["metadata"].items()),
    )


@app.command()
def release(
    ids: Annotated[list[str] | None, typer.Argument(metavar="[ID]...")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Release every live session of the project.")
    ] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """End sessions and destroy their browsers."""
    if bool(ids) == everything:
        raise Mistake("Give either the IDs of the sessions to release, or --all.")
    with calling(project) as server:
        if ids:
            _release_each(server, ids, as_json)
            return
        answer = server.request("POST", "/v1/sessions/release")
    if as_json:
        show_json(answer)
    else:
        say(answer["message"])


def _release_each(server: Transport, ids: list[str], as_json: bool) -> None:
    released = []

    def release_one(session_id: str) -> None:
        server.request("POST", f"/v1/sessions/{session_id}/release")
        released.append(session_id)
        if not as_json:
            say(f"Released session {session_id}.")

    try:
        act_on_each(ids, release_one)
    finally:
        if as_json:
            show_json({"released": released})
