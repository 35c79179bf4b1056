"""`tabyard browsers`: creates, lists, changes and stops browsers."""

from collections.abc import Iterator
from itertools import islice
from typing import Annotated, Any, Literal

import typer

from tabyard.cli import providers, recordings, sessions, timeline
from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, in_words, local_time, note, say, show_fields, show_json, show_table
from tabyard.cli.profiles import find_profile
from tabyard.cli.remote import (
    AsJson,
    NoTimeline,
    Project,
    Record,
    Shared,
    Size,
    TimelineBodies,
    UserAgent,
    Video,
    act_on_each,
    calling,
    dimensions,
    given,
    pairs,
    seconds,
)
from tabyard.cli.sessions import find_browser
from tabyard.client import Transport

app = new_group("browsers", "List, make, hibernate and end a project's browsers.")

Browser = Annotated[str, typer.Argument(metavar="BROWSER", help="A name, or any session's ID.")]
SleepAfter = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long it stays awake with no connection, like 90s.")
]
ConnectionIdle = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long a connection may carry nothing, like 5m.")
]
DeleteAfter = Annotated[
    str | None, typer.Option(metavar="TIME", help="How long it is kept unused, like 7d, or never.")
]
Metadata = Annotated[list[str] | None, typer.Option(metavar="KEY=VALUE", help="A label. Repeatable.")]


@app.command("list")
def list_browsers(
    state: Annotated[
        Literal["awake", "asleep", "hibernated", "stopped", "failed"] | None,
        typer.Option(help="By default, all that have not ended."),
    ] = None,
    metadata: Metadata = None,
    limit: sessions.Limit = 100,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """List browsers, newest first."""
    query = {f"metadata[{key}]": value for key, value in pairs(metadata or [], "--metadata").items()}
    with calling(project) as server:
        found = list(islice(_all_browsers(server, query | ({"state": state} if state else {})), limit + 1))
    if as_json:
        show_json(found[:limit])
    else:
        headings = ("ID", "NAME", "STATE", "KIND", "LAST ACTIVE", "METADATA")
        show_table(headings, map(_row, found[:limit]), "No browsers.")
    if len(found) > limit:
        note("There are more. Raise --limit to see them.")


@app.command()
def create(
    name: Annotated[str | None, typer.Argument(metavar="NAME")] = None,
    kind: Annotated[
        Literal["headless", "headful", "shell"] | None, typer.Option(help="By default, headless.")
    ] = None,
    profile: Annotated[
        str | None,
        typer.Option("--profile", metavar="PROFILE", help="A profile to start from, by name or ID."),
    ] = None,
    size: Size = None,
    user_agent: UserAgent = None,
    locale: Annotated[str | None, typer.Option(metavar="TAG", help="Like de-DE.")] = None,
    timezone: Annotated[str | None, typer.Option(metavar="ZONE", help="Like Europe/Berlin.")] = None,
    on_crash: Annotated[Literal["recover", "end"] | None, typer.Option(help="By default, recover.")] = None,
    shared: Shared = False,
    record: Record = None,
    no_timeline: NoTimeline = False,
    timeline_bodies: TimelineBodies = False,
    video: Video = False,
    sleep_after: SleepAfter = None,
    connection_idle: ConnectionIdle = None,
    delete_after: DeleteAfter = None,
    metadata: Metadata = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Start a browser, and print its CDP address.

    If the project has a browser of that name, it is woken, and keeps the options that it has.
    """
    body = _idle(sleep_after, connection_idle, delete_after) | given(
        name=name,
        kind=kind,
        dimensions=None if size is None else dimensions(size),
        user_agent=user_agent,
        locale=locale,
        timezone=timezone,
        on_crash=on_crash,
        profile_mode="shared" if shared else None,
        record=record,
        timeline=False if no_timeline else None,
        timeline_bodies=timeline_bodies or None,
        video=video or None,
        metadata=metadata and pairs(metadata, "--metadata"),
    )
    with calling(project) as server:
        if profile is not None:
            body["profile_id"] = find_profile(server, profile)["id"]
        _show_address(server.request("POST", "/v1/browsers", body=body), as_json)


@app.command("show", hidden=True)
@app.command()
def get(browser: Browser, project: Project = None, as_json: AsJson = False) -> None:
    """Show a browser, without waking it."""
    with calling(project) as server:
        (show_json if as_json else show_fields)(find_browser(server, browser))


@app.command()
def update(
    browser: Browser,
    sleep_after: SleepAfter = None,
    connection_idle: ConnectionIdle = None,
    delete_after: DeleteAfter = None,
    metadata: Metadata = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Change a browser's idle times or metadata. Other keys stay, and KEY= removes one."""
    body, changes = _idle(sleep_after, connection_idle, delete_after), pairs(metadata or [], "--metadata")
    if not (body or changes):
        raise Mistake("Give something to change, such as --sleep-after 5m.")
    with calling(project) as server:
        found = find_browser(server, browser)
        if changes:
            merged = found["metadata"] | changes
            body["metadata"] = {key: value for key, value in merged.items() if value or key not in changes}
        changed = server.request("PATCH", f"/v1/browsers/{found['id']}", body=body)
    (show_json if as_json else show_fields)(changed)


@app.command()
def sleep(browser: Browser, project: Project = None, as_json: AsJson = False) -> None:
    """Freeze a browser now. It keeps its memory, and uses no CPU."""
    _move(browser, "/v1/browsers/{}/sleep", project, as_json)


@app.command()
def hibernate(browser: Browser, project: Project = None, as_json: AsJson = False) -> None:
    """Save a browser's cookies, storage and tabs, and free its memory."""
    _move(browser, "/v1/sessions/{}/hibernate", project, as_json)


@app.command("resume", short_help="The same as wake.")
@app.command()
def wake(browser: Browser, project: Project = None, as_json: AsJson = False) -> None:
    """Bring back a browser that is asleep or hibernated."""
    _move(browser, "/v1/sessions/{}/resume", project, as_json)


@app.command()
def fork(
    browser: Browser,
    count: Annotated[int, typer.Option(metavar="N", help="How many copies.")] = 1,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Start independent copies of a browser, and print their IDs."""
    with calling(project) as server:
        path = f"/v1/sessions/{find_browser(server, browser)['id']}/fork"
        answer = server.request("POST", path, body={"count": count})
    for warning in answer["warnings"]:
        note(warning)
    if as_json:
        show_json(answer["sessions"])
    else:
        for session in answer["sessions"]:
            say(session["id"])


@app.command()
def rotate_url(browser: Browser, project: Project = None, as_json: AsJson = False) -> None:
    """Replace a browser's addresses, and print the new CDP address. The old ones stop working."""
    with calling(project) as server:
        path = f"/v1/browsers/{find_browser(server, browser)['id']}/rotate-url"
        _show_address(server.request("POST", path), as_json)


@app.command()
def delete(
    browsers: Annotated[list[str], typer.Argument(metavar="BROWSER", help="Names or IDs.")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """End browsers, delete their saved state and free their names."""
    deleted = []
    with calling(project) as server:

        def delete_one(browser: str) -> None:
            ended = server.request("DELETE", f"/v1/browsers/{find_browser(server, browser)['id']}")
            deleted.append(ended["id"])
            _warn(ended)
            if not as_json:
                say(f"Deleted browser {browser}.")

        try:
            act_on_each(browsers, delete_one)
        finally:
            if as_json:
                show_json({"deleted": deleted})


app.command()(sessions.sessions)
app.command()(sessions.release)
app.command()(sessions.erase)
app.command()(recordings.recording)
app.command()(timeline.timeline)
app.command()(recordings.video)
app.command("provider")(providers.choose)


def _all_browsers(server: Transport, wanted: dict[str, str]) -> Iterator[dict[str, Any]]:
    query: dict[str, str | int] = {"limit": sessions.LARGEST_PAGE, **wanted}
    while True:
        page = server.request("GET", "/v1/browsers", query=query)
        yield from page["data"]
        if not page["next_cursor"]:
            return
        query["cursor"] = page["next_cursor"]


def _row(browser: dict[str, Any]) -> tuple[object, ...]:
    plain = (browser[field] for field in ("id", "name", "state", "kind"))
    return (*plain, local_time(browser["last_active_at"]), in_words(browser["metadata"]))


def _move(browser: str, path: str, project: str | None, as_json: bool) -> None:
    with calling(project) as server:
        session_id = find_browser(server, browser)["id"]
        server.request("POST", path.format(session_id))
        moved = find_browser(server, session_id)
    _warn(moved)
    if as_json:
        show_json(moved)
    else:
        say(_state_of(moved))


def _show_address(browser: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(browser)
        return
    note(_state_of(browser))
    if browser["cdp_url"]:
        say(browser["cdp_url"])
    else:
        note("Its address is shown only to a key with the url scope.")


def _state_of(browser: dict[str, Any]) -> str:
    return f"Browser {browser['name'] or browser['id']} is {browser['state']}."


def _warn(browser: dict[str, Any]) -> None:
    for warning in browser["warnings"]:
        note(warning)
    if browser["profile_sync"] == "failed":
        note(f"Its profile was not saved. For its state, run: tabyard profiles show {browser['profile_id']}")


def _idle(
    sleep_after: str | None, connection_idle: str | None, delete_after: str | None
) -> dict[str, object]:
    body: dict[str, object] = {}
    if sleep_after is not None:
        body["sleep_after_seconds"] = seconds(sleep_after, "--sleep-after")
    if connection_idle is not None:
        body["connection_idle_seconds"] = seconds(connection_idle, "--connection-idle")
    if delete_after is not None:
        never = delete_after.strip().lower() == "never"
        body["delete_after_idle_seconds"] = None if never else seconds(delete_after, "--delete-after")
    return body
