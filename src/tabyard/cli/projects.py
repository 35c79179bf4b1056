"""`tabyard projects`."""

from typing import Annotated

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import local_time, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling

app = new_group("projects", "List and create projects, which own keys and sessions.")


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
