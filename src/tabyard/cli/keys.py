"""`tabyard keys`: lists, creates and revokes API keys."""

import re
from datetime import UTC, datetime
from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, local_time, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, act_on_each, calling, seconds

app = new_group("keys", "List, create and revoke a project's keys.")


@app.command("list")
def list_keys(project: Project = None, as_json: AsJson = False) -> None:
    """List the project's keys, without their secrets."""
    with calling(project) as server:
        found = server.request("GET", "/v1/admin/keys")["data"]
    if as_json:
        show_json(found)
    else:
        rows = (
            (
                key["id"],
                key["name"],
                key["hint"],
                ",".join(key["scopes"]),
                local_time(key["created_at"]),
                key.get("created_by") or "",
                local_time(key.get("last_used_at")),
                _state(key),
            )
            for key in found
        )
        show_table(("ID", "NAME", "KEY", "SCOPES", "CREATED", "BY", "LAST USED", "STATE"), rows, "No keys.")


def _state(key: dict[str, Any]) -> str:
    if key["revoked_at"]:
        return "revoked with links" if key.get("links_withdrawn_at") else "revoked"
    if not key["expires_at"]:
        return "active"
    expired = datetime.fromisoformat(key["expires_at"]) <= datetime.now(UTC)
    return "expired" if expired else f"active until {local_time(key['expires_at'])}"


@app.command()
def create(
    name: Annotated[str, typer.Argument(metavar="NAME")],
    scopes: Annotated[
        list[str] | None,
        typer.Option(metavar="LIST", help="Out of read, write, url and admin. By default, read,write,url."),
    ] = None,
    expires_in: Annotated[
        str | None, typer.Option(metavar="TIME", help="Like 30m, 12h or 7d. By default, as long as your key.")
    ] = None,
    operator: Annotated[bool, typer.Option("--operator", help="Make another operator's key.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Create a key. Its secret is printed once, alone on standard output."""
    body = {
        "name": name,
        "operator": operator,
        "scopes": ",".join(scopes).replace(",", " ").split() if scopes else None,
        "expires_in_seconds": None if expires_in is None else seconds(expires_in, "--expires-in"),
    }
    with calling(project) as server:
        made = server.request("POST", "/v1/admin/keys", body=body)
    if as_json:
        show_json(made)
    else:
        note(f"Created key {made['id']} in project {made['project']}. It is shown this once:")
        say(made["key"])


@app.command()
def revoke(
    ids: Annotated[list[str], typer.Argument(metavar="ID")],
    withdraw_links: Annotated[
        bool,
        typer.Option("--withdraw-links", help="Also end the links and connections that they were given."),
    ] = False,
    revoke_created_keys: Annotated[
        bool, typer.Option("--revoke-created-keys", help="Also revoke the keys that they made.")
    ] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Revoke keys. They stop working at once."""
    asked = {"withdraw_links": withdraw_links, "revoke_created_keys": revoke_created_keys}
    query = {name: "true" for name, wanted in asked.items() if wanted}
    revoked: list[str] = []
    with calling(project) as server:

        def revoke_one(key_id: str) -> None:
            done = server.request("DELETE", f"/v1/admin/keys/{key_id}", query=query)
            ended = [key_id, *done.get("also_revoked", ())]
            revoked.extend(ended)
            if query and "warnings" not in done:
                raise Mistake(f"Key {key_id} is revoked, but this server is too old to take anything more.")
            for each in () if as_json else ended:
                say(f"Revoked key {each}{', and withdrew its links' if withdraw_links else ''}.")
            for warning in done.get("warnings", ()):
                note(re.sub(r"(\w+)=true\.$", lambda option: f"--{option[1].replace('_', '-')}.", warning))

        try:
            act_on_each(ids, revoke_one)
        finally:
            if as_json:
                show_json({"revoked": revoked})
