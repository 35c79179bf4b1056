"""`tabyard members`."""

from typing import Annotated

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import local_time, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling, given

app = new_group("members", "List the dashboard's members, and make sign-in links.")

Organisation = Annotated[
    str | None, typer.Option(metavar="NAME", help="Name or ID. By default, that of the project.")
]


@app.command("list")
def list_members(organisation: Organisation = None, project: Project = None, as_json: AsJson = False) -> None:
    """List an organisation's members."""
    with calling(project) as server:
        query = {"organisation": organisation} if organisation else None
        found = server.request("GET", "/v1/admin/members", query=query)["data"]
    if as_json:
        show_json(found)
    else:
        rows = ((each["email"], each["role"], local_time(each["signed_in_at"])) for each in found)
        show_table(("EMAIL", "ROLE", "LAST SIGN-IN"), rows, "No members.")


@app.command()
def link(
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
    with calling(project) as server:
        body = given(email=email, role=role, organisation=organisation)
        made = server.request("POST", "/v1/admin/invitations", body=body)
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
