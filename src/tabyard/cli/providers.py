"""`tabyard providers` and `tabyard browsers provider`: manage provider keys, and choose among them."""

from typing import Annotated

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, in_words, local_time, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling, checked_id, given, pairs, secret_from_input

app = new_group("providers", "Keep keys to hosted browser providers.")

Name = Annotated[str, typer.Argument(metavar="NAME")]


@app.command("list")
def list_keys(project: Project = None, as_json: AsJson = False) -> None:
    """List the keys. They cannot be read back."""
    with calling(project) as server:
        found = server.request("GET", "/v1/admin/providers")["data"]
    if as_json:
        show_json(found)
        return
    rows = (
        (
            each["name"],
            each["kind"],
            in_words(each["projects"] or "all"),
            in_words(each["fields"]),
            local_time(each["created_at"]),
        )
        for each in found
    )
    show_table(("NAME", "KIND", "PROJECTS", "FIELDS", "ADDED"), rows, "No provider keys.")


@app.command()
def add(
    kind: Annotated[
        str,
        typer.Argument(
            metavar="KIND", help="steel, browserbase, kernel, hyperbrowser, anchor or browser-use."
        ),
    ],
    key: Annotated[str, typer.Option(metavar="-", help="Always -, which reads the key from standard input.")],
    name: Annotated[str | None, typer.Option("--name", metavar="NAME", help="By default, the kind.")] = None,
    projects: Annotated[
        list[str] | None, typer.Option(metavar="A,B", help="Those that may use it. By default, all.")
    ] = None,
    field: Annotated[
        list[str] | None, typer.Option(metavar="KEY=VALUE", help="project_id, region or base_url.")
    ] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Add a key."""
    if key != "-":
        raise Mistake(
            "Give --key - and the key on standard input. An argument shows in the list of processes."
        )
    shared = [each.strip() for listed in projects or [] for each in listed.split(",")]
    body = given(
        kind=kind, name=name, projects=shared or None, fields=pairs(field or [], "--field", "region=eu")
    )
    with calling(project) as server:
        made = server.request("POST", "/v1/admin/providers", body=body | {"key": secret_from_input("Key")})
    if as_json:
        show_json(made)
    else:
        say(f"Added {made['name']}. Use it with `tabyard browsers provider {made['name']}`.")


@app.command()
def remove(name: Name, project: Project = None, as_json: AsJson = False) -> None:
    """Remove a key. Projects that use it are refused until they choose again."""
    with calling(project) as server:
        removed = server.request("DELETE", f"/v1/admin/providers/{checked_id(name)}")
    if as_json:
        show_json(removed)
    else:
        say(f"Removed {removed['name']}.")


@app.command()
def test(name: Name, project: Project = None, as_json: AsJson = False) -> None:
    """Make one cheap call with a key, and say ok, invalid or unreachable."""
    with calling(project) as server:
        tested = server.request("POST", f"/v1/admin/providers/{checked_id(name)}/test")
    if as_json:
        show_json(tested)
    else:
        say(": ".join(filter(None, (tested["status"], tested["message"]))))
    if tested["status"] != "ok":
        raise typer.Exit(1)


def choose(
    name: Annotated[str | None, typer.Argument(metavar="NAME", help="A provider key, or tabyard.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show or choose where the project's sessions run."""
    with calling(project) as server:
        body = None if name is None else {"provider": name}
        choice = server.request("PUT" if body else "GET", "/v1/admin/provider", body=body)
        keys = server.request("GET", "/v1/admin/providers", query={"usable": "true"})["data"]
    choices = ["tabyard", *(each["name"] for each in keys)]
    if as_json:
        show_json(choice | {"choices": choices})
        return
    removed = ", whose key was removed, so they are refused" if choice["missing"] else ""
    say(f"Sessions run on {choice['provider']}{removed}. The choices are: {', '.join(choices)}.")
