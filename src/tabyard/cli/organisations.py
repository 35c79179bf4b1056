"""`tabyard organisations`: lists, creates and changes organisations."""

from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import in_words, local_time, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling, checked_id, given

app = new_group("organisations", "Manage organisations, which hold projects.")


def _limit(what: str) -> Any:
    return typer.Option(metavar="N|default", help=f"The most {what}.")


@app.command("list")
def list_organisations(project: Project = None, as_json: AsJson = False) -> None:
    """List the organisations."""
    with calling(project) as server:
        found = server.request("GET", "/v1/admin/organisations")["data"]
    if as_json:
        show_json(found)
    else:
        rows = (
            (each["id"], each["name"], local_time(each["created_at"]), in_words(each["limits"]))
            for each in found
        )
        show_table(("ID", "NAME", "CREATED", "LIMITS"), rows, "No organisations.")


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME")], project: Project = None, as_json: AsJson = False
) -> None:
    """Create an organisation."""
    with calling(project) as server:
        made = server.request("POST", "/v1/admin/organisations", body={"name": name})
    if as_json:
        show_json(made)
    else:
        say(f"Created organisation {made['name']} ({made['id']}).")


@app.command("set")
def change(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    managed_proxy: Annotated[bool | None, typer.Option(help="Let its sessions ask for useProxy.")] = None,
    max_sessions: Annotated[str | None, _limit("sessions awake at once")] = None,
    rate_limit: Annotated[str | None, _limit("requests a minute for each key")] = None,
    instances: Annotated[str | None, _limit("awake sessions that its plan allows")] = None,
    vcpus: Annotated[str | None, _limit("vCPUs that its awake sessions may count for")] = None,
    memory_bytes: Annotated[str | None, _limit("memory that its awake sessions may count for")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Change what an organisation may use."""
    asked = given(
        max_sessions=max_sessions,
        rate_limit=rate_limit,
        instances=instances,
        vcpus=vcpus,
        memory_bytes=memory_bytes,
    )
    limits = {limit: None if value == "default" else value for limit, value in asked.items()}
    with calling(project) as server:
        body = given(managed_proxy=managed_proxy, limits=limits or None)
        changed = server.request("PATCH", f"/v1/admin/organisations/{checked_id(name)}", body=body)
    if as_json:
        show_json(changed)
    else:
        say(f"Changed organisation {changed['name']}.")
