"""`tabyard projects`: manages projects, with their network rules and their default for recording."""

from typing import Annotated, Any, Literal

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, local_time, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling
from tabyard.client import Transport

app = new_group("projects", "Manage projects, which own keys and sessions.")


@app.command("list")
def list_projects(project: Project = None, as_json: AsJson = False) -> None:
    """List the projects."""
    with calling(project) as server:
        found = server.request("GET", "/v1/admin/projects")["data"]
    if as_json:
        show_json(found)
    else:
        rows = (
            (each["id"], each["name"], each["organisation"], local_time(each["created_at"])) for each in found
        )
        show_table(("ID", "NAME", "ORGANISATION", "CREATED"), rows, "No projects.")


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    organisation: Annotated[
        str | None, typer.Option(metavar="NAME", help="Name or ID. By default, the key's own organisation.")
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Create a project."""
    with calling(project) as server:
        made = server.request("POST", "/v1/admin/projects", body={"name": name, "organisation": organisation})
    if as_json:
        show_json(made)
    else:
        say(f"Created project {made['name']} ({made['id']}).")


@app.command()
def rename(
    old: Annotated[str, typer.Argument(metavar="PROJECT", help="Its name or ID.")],
    name: Annotated[str, typer.Argument(metavar="NAME")],
    as_json: AsJson = False,
) -> None:
    """Give a project another name."""
    with calling(old) as server:
        renamed = _own(server, {"name": name})
    if as_json:
        show_json(renamed)
    else:
        say(f"Project {renamed['id']} is now named {renamed['name']}.")


@app.command()
def erase(
    doomed: Annotated[str, typer.Argument(metavar="PROJECT", help="Its name or ID.")],
    release: Annotated[
        bool, typer.Option("--release", help="Release its sessions that have not ended.")
    ] = False,
    yes: Annotated[bool, typer.Option("--yes", help="Do not ask first.")] = False,
    as_json: AsJson = False,
) -> None:
    """Erase a project with everything in it, and revoke its keys."""
    with calling(doomed) as server:
        found = _own(server, None)
        if not yes:
            whole_name = f"{found['organisation']}/{found['name']}"
            typer.confirm(f"Erase {whole_name} with everything in it, for good?", abort=True, err=True)
        query = {"release": str(release).lower()}
        erased = server.request("DELETE", f"/v1/admin/projects/{found['id']}", query=query)
    if as_json:
        show_json(erased)
    else:
        say(f"Erased project {erased['name']} ({erased['id']}).")
    if not erased["complete"]:
        note("The last of its data is being deleted in the background.")


@app.command()
def rules(
    allow: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="A host, *.suffix or CIDR. All else is then closed. Repeatable."),
    ] = None,
    deny: Annotated[
        list[str] | None,
        typer.Option(metavar="RULE", help="The same, to close. It beats --allow. Repeatable."),
    ] = None,
    clear: Annotated[bool, typer.Option("--clear", help="Remove every rule.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show the project's network rules, or replace them."""
    if clear and (allow or deny):
        raise Mistake("--clear cannot be given with --allow or --deny.")
    with calling(project) as server:
        found = _own(server, {"egress": {"allow": allow, "deny": deny}} if allow or deny or clear else None)
    if as_json:
        show_json(found["egress"])
    else:
        rows = ((verdict, rule) for verdict, listed in (found["egress"] or {}).items() for rule in listed)
        show_table(("VERDICT", "RULE"), rows, "No rules.")


@app.command()
def recording(
    choice: Annotated[Literal["on", "off"] | None, typer.Argument(metavar="[on|off]")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show or choose whether the project's new sessions are recorded by default."""
    with calling(project) as server:
        found = _own(server, {"record": choice == "on"} if choice else None)
    if as_json:
        show_json({"record": found["record"]})
    elif found["record"]:
        say(f"New sessions of {found['name']} are recorded, unless they ask not to be.")
    else:
        say(f"New sessions of {found['name']} are recorded only if they ask to be.")


def _own(server: Transport, changes: dict[str, Any] | None) -> Any:
    """The project that the command acts in, after any changes."""
    own_id = server.request("GET", "/v1/me")["project_id"]
    if changes:
        return server.request("PATCH", f"/v1/admin/projects/{own_id}", body=changes)
    return next(each for each in server.request("GET", "/v1/admin/projects")["data"] if each["id"] == own_id)
