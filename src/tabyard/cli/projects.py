"""`tabyard projects`."""

from typing import Annotated

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, local_time, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling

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
        own_id = server.request("GET", "/v1/me")["project_id"]
        if allow or deny or clear:
            body = {"egress": {"allow": allow, "deny": deny}}
            found = server.request("PATCH", f"/v1/admin/projects/{own_id}", body=body)
        else:
            found = next(
                each for each in server.request("GET", "/v1/admin/projects")["data"] if each["id"] == own_id
            )
    if as_json:
        show_json(found["egress"])
    else:
        rows = ((verdict, rule) for verdict, listed in (found["egress"] or {}).items() for rule in listed)
        show_table(("VERDICT", "RULE"), rows, "No rules.")
