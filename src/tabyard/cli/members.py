"""`tabyard members`: manages the dashboard's members, and makes invitation links."""

from typing import Annotated, Any, Literal

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, local_time, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling, given
from tabyard.client._transport import Transport

app = new_group("members", "Manage the dashboard's members, and make sign-in links.")

Email = Annotated[str, typer.Argument(metavar="EMAIL")]
Organisation = Annotated[
    str | None, typer.Option(metavar="NAME", help="Name or ID. By default, that of the project.")
]


@app.command("list")
def list_members(organisation: Organisation = None, project: Project = None, as_json: AsJson = False) -> None:
    """List an organisation's members."""
    with calling(project) as server:
        found = _members(server, organisation)
    if as_json:
        show_json(found)
    else:
        rows = ((each["email"], each["role"], local_time(each["signed_in_at"])) for each in found)
        show_table(("EMAIL", "ROLE", "LAST SIGN-IN"), rows, "No members.")


@app.command()
def link(
    context: typer.Context,
    email: Annotated[
        str | None, typer.Argument(metavar="EMAIL", help="By default, whoever opens the link gives one.")
    ] = None,
    role: Annotated[
        str, typer.Option("--role", metavar="ROLE", help="For a new member: owner, admin or member.")
    ] = "owner",
    organisation: Organisation = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Print a one-time link that adds a member, or lets one choose a new password."""
    # Only a role that was typed lets someone who was removed back in.
    is_typed = getattr(context.get_parameter_source("role"), "name", "") != "DEFAULT"
    with calling(project) as server:
        body = given(email=email, role=role if is_typed else None, organisation=organisation)
        made = server.request("POST", "/v1/admin/invitations", body=body)
    _show_link(made, as_json)


@app.command()
def reset(
    email: Email,
    revoke_password: Annotated[
        bool, typer.Option("--revoke-password", help="End the old password, its sign-ins and its links now.")
    ] = False,
    organisation: Organisation = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Print a one-time link on which a member chooses a new password."""
    with calling(project) as server:
        path = f"{_path(server, email, organisation)}/reset"
        _show_link(server.request("POST", path, body={"revoke_password": revoke_password}), as_json)


@app.command("role")
def set_role(
    email: Email,
    role: Annotated[Literal["owner", "admin", "member"], typer.Argument(metavar="ROLE")],
    organisation: Organisation = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Make a member an owner, an admin or a member. A lower role ends their sign-ins and links."""
    with calling(project) as server:
        done = server.request("PATCH", _path(server, email, organisation), body={"role": role})
    _show_change(done, f"{email} now has the {role} role.", as_json)


@app.command()
def remove(
    email: Email,
    revoke_created_keys: Annotated[
        bool,
        typer.Option("--revoke-created-keys", help="Also revoke the keys that they made, with their links."),
    ] = False,
    organisation: Organisation = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Remove a member. Their sign-ins, open views and links end."""
    with calling(project) as server:
        query = {"revoke_created_keys": "true"} if revoke_created_keys else None
        done = server.request("DELETE", _path(server, email, organisation), query=query)
    _show_change(done, f"Removed {email}.", as_json)


def _members(server: Transport, organisation: str | None) -> list[dict[str, Any]]:
    query = {"organisation": organisation} if organisation else None
    return list(server.request("GET", "/v1/admin/members", query=query)["data"])


def _path(server: Transport, email: str, organisation: str | None) -> str:
    for member in _members(server, organisation):
        if member["email"] == email.strip().lower():
            return f"/v1/admin/members/{member['id']}"
    raise Mistake(f"{email} is not a member. `tabyard members` lists them.")


def _show_change(done: dict[str, Any], outcome: str, as_json: bool) -> None:
    if as_json:
        show_json(done)
        return
    say(outcome)
    for field, sentence in (
        ("invitations_withdrawn", "The unused links that they made are withdrawn, for {}."),
        ("keys_revoked", "Revoked the keys {}."),
        ("keys_left", "Keys that they made still work: {}."),
    ):
        if done[field]:
            note(sentence.format(", ".join(done[field])))


def _show_link(made: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(made)
        return
    who = made["email"] or "whoever opens it"
    does = (
        "choose a new password"
        if made["resets_password"]
        else f"join {made['organisation']} as {made['role']}"
    )
    note(f"This link lets {who} {does}. It works once, until {local_time(made['expires_at'])}:")
    say(made["url"])
