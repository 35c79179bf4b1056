"""The commands of `tabyard browsers` that show, end and erase sessions as Steel's API does."""

import re
from collections.abc import Iterator
from datetime import timedelta
from itertools import islice
from typing import Annotated, Any, Literal

import typer

from tabyard.cli.output import Mistake, in_words, local_time, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, act_on_each, calling, checked_id
from tabyard.client import Transport

LARGEST_PAGE = 100
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)
Limit = Annotated[int, typer.Option(min=1, max=1_000_000, metavar="N", help="The most to show.")]


def sessions(
    status: Annotated[
        Literal["live", "hibernated", "released", "failed"] | None, typer.Option(help="Show only these.")
    ] = None,
    live: Annotated[bool, typer.Option("--live", help="Short for --status live.")] = False,
    limit: Limit = 100,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """List sessions as Steel's API does, ended ones too."""
    if live and status not in (None, "live"):
        raise Mistake(f"Give either --live or --status {status}.")
    status = "live" if live else status
    with calling(project) as server:
        found = list(islice(_all_sessions(server, status), limit + 1))
    if as_json:
        show_json(found[:limit])
    else:
        headings = ("ID", "STATUS", "KIND", "PROVIDER", "CREATED", "DURATION", "COST", "REASON", "METADATA")
        show_table(headings, map(_row, found[:limit]), f"No {status} sessions." if status else "No sessions.")
    if len(found) > limit:
        note("There are more. Raise --limit to see them.")


def _all_sessions(server: Transport, status: str | None) -> Iterator[dict[str, Any]]:
    query: dict[str, str | int] = {"limit": LARGEST_PAGE, **({"status": status} if status else {})}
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
        session["tabyard"]["provider"],
        local_time(session["createdAt"]),
        str(timedelta(seconds=session["duration"] // 1000)),
        session["tabyard"]["cost"],
        session.get("releaseReason"),
        in_words(session["tabyard"]["metadata"]),
    )


def release(
    ids: Annotated[list[str] | None, typer.Argument(metavar="BROWSER", help="Names or IDs.")] = None,
    everything: Annotated[
        bool, typer.Option("--all", help="Release every live session of the project, except named browsers.")
    ] = False,
    no_save: Annotated[bool, typer.Option("--no-save", help="Do not save their profiles first.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """End sessions and destroy their browsers."""
    if bool(ids) == everything:
        raise Mistake("Give either the names or IDs of the browsers to release, or --all.")
    if no_save and everything:
        raise Mistake("--no-save needs the names or IDs of the browsers.")
    with calling(project) as server:
        if ids:
            _release_each(server, ids, as_json, "?saveProfile=false" if no_save else "")
            return
        answer = server.request("POST", "/v1/sessions/release")
    if as_json:
        show_json(answer)
    else:
        say(answer["message"])


def erase(
    ids: Annotated[list[str], typer.Argument(metavar="ID", help="The IDs of ended sessions.")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Erase ended sessions with their files, recordings, timelines and runs."""
    erased: list[str] = []

    def erase_one(session_id: str) -> None:
        answer = server.request("DELETE", f"/v1/sessions/{checked_id(session_id)}")
        erased.append(session_id)
        if not as_json:
            say(f"Erased session {session_id}.")
        if not answer["complete"]:
            note("The last of its data is being deleted in the background.")

    with calling(project) as server:
        try:
            act_on_each(ids, erase_one)
        finally:
            if as_json:
                show_json({"erased": erased})


def find_browser(server: Transport, browser: str) -> dict[str, Any]:
    if browser.strip() == "profiles":  # Its address lists the profiles.
        raise Mistake("No browser is named profiles. Did you mean `tabyard profiles`?")
    return server.request("GET", f"/v1/browsers/{checked_id(browser)}")


def _release_each(server: Transport, ids: list[str], as_json: bool, query: str) -> None:
    released = []

    def release_one(browser: str) -> None:
        # An ID needs no look-up, and so no read scope.
        session_id = browser if _ID.fullmatch(browser) else find_browser(server, browser)["id"]
        message = server.request("POST", f"/v1/sessions/{session_id}/release{query}")["message"]
        if about_profile := message.partition(". ")[2]:
            note(about_profile)
        released.append(session_id)
        if not as_json:
            say(f"Released session {session_id}.")

    try:
        act_on_each(ids, release_one)
    finally:
        if as_json:
            show_json({"released": released})
