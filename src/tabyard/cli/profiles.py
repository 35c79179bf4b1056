"""`tabyard profiles`: manages site profiles and browser profiles."""

import sys
from pathlib import Path
from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import (
    Mistake,
    local_time,
    note,
    progress_bars,
    say,
    show_fields,
    show_json,
    show_table,
)
from tabyard.cli.remote import AsJson, Project, Size, UserAgent, calling, dimensions, given
from tabyard.client import Transport
from tabyard.profiles import login_files

app = new_group("profiles", "Keep sign-ins between browsers.")

Profile = Annotated[str, typer.Argument(metavar="PROFILE", help="A name or an ID.")]
Revision = Annotated[
    int | None, typer.Option(metavar="N", help="Refuse unless the profile is still at this revision.")
]
Origins = Annotated[
    list[str] | None,
    typer.Option("--origin", metavar="ORIGIN", help="An origin whose state is kept. Repeat it for each."),
]


@app.command("list")
def list_profiles(project: Project = None, as_json: AsJson = False) -> None:
    """List profiles of both kinds, newest first."""
    with calling(project) as server:
        found = server.request("GET", "/v1/profiles")["profiles"]
    if as_json:
        show_json(found)
    else:
        plain = ("id", "name", "kind", "state", "site")
        rows = ((*(each[field] for field in plain), local_time(each["saved_at"])) for each in found)
        show_table((*map(str.upper, plain), "SAVED"), rows, "No profiles.")


@app.command("get", hidden=True)
@app.command()
def show(profile: Profile, project: Project = None, as_json: AsJson = False) -> None:
    """Show a profile. Its cookies and stored values are never shown."""
    with calling(project) as server:
        (show_json if as_json else show_fields)(find_profile(server, profile))


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    site: Annotated[str, typer.Argument(metavar="SITE", help="Like https://shop.example.")],
    origins: Origins = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make an empty site profile, and print its ID."""
    with calling(project) as server:
        made = server.request(
            "POST", "/v1/profiles", body=given(name=name, site=site, allowed_origins=origins)
        )
    _show_id(made, f"Created a profile for {', '.join(made['allowed_origins'])}.", as_json)


@app.command("update", hidden=True)
@app.command()
def edit(
    profile: Profile,
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="Its new name.")] = None,
    site: Annotated[str | None, typer.Option(metavar="URL", help="Its new site.")] = None,
    origins: Origins = None,
    needs_auth: Annotated[
        bool | None, typer.Option("--needs-auth/--no-needs-auth", help="Whether it needs a fresh sign-in.")
    ] = None,
    revision: Revision = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Change a profile. --origin replaces the whole list, and state outside it is dropped."""
    body = given(name=name, site=site, allowed_origins=origins, needs_auth=needs_auth)
    if not body:
        raise Mistake("Give something to change, such as --name.")
    with calling(project) as server:
        found = find_profile(server, profile)
        changed = server.request("PATCH", _path(found), body=body | _at(found, revision))
    (show_json if as_json else show_fields)(changed)


@app.command("import")
def import_state(
    profile: Profile,
    file: Annotated[
        str,
        typer.Argument(
            metavar="FILE", help="A storage state, cookies in JSON or a cookies.txt, or - for standard input."
        ),
    ],
    revision: Revision = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Replace a site profile's cookies and localStorage with a file's."""
    state = _login_in(file)
    with calling(project) as server:
        found = find_profile(server, profile)
        body = {"state": state} | _at(found, revision)
        _show_saved(server.request("POST", f"{_path(found)}/import", body=body), as_json)


@app.command()
def save(
    profile: Profile, revision: Revision = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Save a site profile from the browser that holds it, which goes on running."""
    with calling(project) as server:
        found = find_profile(server, profile)
        if not found["browser_id"]:
            raise Mistake(f"Only a site profile that a browser holds can be saved, and {profile} is not one.")
        body = {"browser_id": found["browser_id"]} | _at(found, revision)
        _show_saved(server.request("POST", f"{_path(found)}/save", body=body), as_json)


@app.command("add-origin")
def add_origin(
    profile: Profile,
    origins: Annotated[list[str], typer.Argument(metavar="ORIGIN...", help="Like https://id.example.")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make a site profile keep more origins, such as its sign-on's. Browsers may be using it."""
    with calling(project) as server:
        changed = server.request(
            "POST", f"{_path(find_profile(server, profile))}/origins", body={"origins": origins}
        )
    if as_json:
        show_json(changed)
    else:
        say(f"From its next save, {changed['name']} keeps {', '.join(changed['allowed_origins'])}.")


@app.command()
def sessions(profile: Profile, project: Project = None, as_json: AsJson = False) -> None:
    """List the sessions that use a profile."""
    with calling(project) as server:
        found = server.request("GET", f"{_path(find_profile(server, profile))}/sessions")["sessions"]
    if as_json:
        show_json(found)
    else:
        rows = ((each["id"], each["name"], each["profile_mode"]) for each in found)
        show_table(("ID", "NAME", "MODE"), rows, "No session uses it.")


@app.command()
def versions(profile: Profile, project: Project = None, as_json: AsJson = False) -> None:
    """List the states that a profile had before, newest first."""
    with calling(project) as server:
        found = server.request("GET", f"{_path(find_profile(server, profile))}/versions")["versions"]
    if as_json:
        show_json(found)
    else:
        rows = (
            (each["number"], local_time(each["saved_at"]), each["cookie_count"], each["source_session_id"])
            for each in found
        )
        show_table(("VERSION", "SAVED", "COOKIES", "SESSION"), rows, "No earlier versions.")


@app.command()
def restore(
    profile: Profile,
    version: Annotated[int, typer.Argument(metavar="VERSION", help="A number that `versions` lists.")],
    revision: Revision = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Go back to an earlier version, in the browsers that share the profile too."""
    with calling(project) as server:
        path = f"{_path(find_profile(server, profile))}/versions/{version}/restore"
        restored = server.request("POST", path, body=given(revision=revision))
    if as_json:
        show_json(restored)
    else:
        say(f"Restored version {version} of {restored['name'] or restored['id']}.")


@app.command()
def upload(
    source: Annotated[Path, typer.Argument(metavar="PATH", help="A folder, or a zip, tar or tar.gz of one.")],
    replace: Annotated[
        str | None, typer.Option(metavar="PROFILE", help="Put it in this profile, in place of a new one.")
    ] = None,
    size: Size = None,
    user_agent: UserAgent = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make a browser profile of Chrome's user data, and print its ID.

    Sign-ins carry over from a Chrome that ran on Linux with --password-store=basic, as Playwright's does.
    Others encrypt cookies with a key that stays on their machine: use import for those.
    """
    from tabyard.cli.packing import archive_of

    fields = {} if size is None else {f"dimensions[{side}]": str(n) for side, n in dimensions(size).items()}
    if user_agent is not None:
        fields["userAgent"] = user_agent
    with calling(project) as server, progress_bars() as bars:
        method, path = (
            ("POST", "/v1/profiles") if replace is None else ("PATCH", _path(find_profile(server, replace)))
        )
        with archive_of(source, bars) as archive:
            made = server.upload(method, path, fields, {"userDataDir": archive})
    for warning in made["warnings"]:
        note(warning)
    _show_id(made, f"Stored {made['size_bytes']:,} bytes.", as_json)


@app.command()
def delete(
    profile: Profile, revision: Revision = None, project: Project = None, as_json: AsJson = False
) -> None:
    """Delete a profile and what it has saved."""
    with calling(project) as server:
        found = find_profile(server, profile)
        server.request("DELETE", _path(found), body=_at(found, revision))
    if as_json:
        show_json({"deleted": [found["id"]]})
    else:
        say(f"Deleted profile {found['id']}.")


def find_profile(server: Transport, profile: str) -> dict[str, Any]:
    """The API knows profiles by ID alone, and lets two share a name."""
    everything: list[dict[str, Any]] = server.request("GET", "/v1/profiles")["profiles"]
    found = [each for each in everything if each["id"] == profile.strip()]
    found = found or [each for each in everything if each["name"] == profile.strip()]
    if not found:
        raise Mistake(f"This project has no profile with the name or ID {profile!r}.")
    if len(found) > 1:
        raise Mistake(
            f"Several profiles are named {profile!r}. Give an ID: {', '.join(p['id'] for p in found)}."
        )
    return found[0]


def _path(profile: dict[str, Any]) -> str:
    return f"/v1/profiles/{profile['id']}"


def _at(profile: dict[str, Any], revision: int | None) -> dict[str, Any]:
    return {"revision": profile["revision"] if revision is None else revision}


def _login_in(file: str) -> dict[str, Any] | str:
    """A cookies.txt is sent as it is, so that the server can name a line."""
    try:
        text = login_files.decoded(sys.stdin.buffer.read() if file == "-" else Path(file).read_bytes())
        login = login_files.parsed(text)
    except OSError as error:
        raise Mistake(f"Cannot read {file}: {error.strerror}.") from None
    except login_files.Unreadable as problem:
        raise Mistake(f"{'Standard input' if file == '-' else file} {problem}.") from None
    return login if login_files.is_json(text) else text


def _show_id(profile: dict[str, Any], news: str, as_json: bool) -> None:
    if as_json:
        show_json(profile)
    else:
        note(news)
        say(profile["id"])


def _show_saved(profile: dict[str, Any], as_json: bool) -> None:
    for warning in profile["warnings"]:
        note(warning)
    if as_json:
        show_json(profile)
    else:
        counts = (
            f"Cookies: {profile['cookie_count']}. localStorage entries: {profile['local_storage_count']}."
        )
        say(f"Saved profile {profile['name']}. {counts}")
