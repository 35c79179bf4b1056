"""`tabyard credentials`: lists, adds, changes and deletes stored logins."""

from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, local_time, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, act_on_each, calling, checked_id, given, secret_from_input

app = new_group("credentials", "Keep logins that an agent can type but never read.")

Username = Annotated[
    str | None, typer.Option(metavar="TEXT", help="The name or email address that signs in.")
]
Label = Annotated[str | None, typer.Option(metavar="TEXT", help="A name for people.")]
Namespace = Annotated[
    str | None, typer.Option(metavar="NAME", help="Each holds one credential for each origin.")
]
Totp = Annotated[
    bool, typer.Option("--totp", help="Read a TOTP secret too, from the line after the password.")
]


@app.command("list")
def list_credentials(namespace: Namespace = None, project: Project = None, as_json: AsJson = False) -> None:
    """List the credentials. Their values cannot be read back."""
    with calling(project) as server:
        query = {"namespace": namespace} if namespace else {}
        found = server.request("GET", "/v1/credentials", query=query)["credentials"]
    if as_json:
        show_json(found)
        return
    rows = (
        (
            each["id"],
            each["origin"],
            each["namespace"],
            each["label"] or "",
            "yes" if each["hasTotp"] else "no",
            local_time(each["updatedAt"]),
        )
        for each in found
    )
    show_table(("ID", "ORIGIN", "NAMESPACE", "LABEL", "TOTP", "CHANGED"), rows, "No credentials.")


@app.command()
def add(
    origin: Annotated[str, typer.Argument(metavar="ORIGIN", help="Like https://shop.example.")],
    username: Username = None,
    totp: Totp = False,
    label: Label = None,
    namespace: Namespace = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Add a login. The password is read from standard input."""
    with calling(project) as server:
        value = given(username=username) | _read_secrets(password=True, totp=totp)
        body = given(origin=origin, value=value, label=label, namespace=namespace)
        made = server.request("POST", "/v1/credentials", body=body)
    _tell(made, as_json, f"Added {made['id']} for {made['origin']}.")


@app.command()
def update(
    credential_id: Annotated[str, typer.Argument(metavar="ID")],
    username: Username = None,
    password: Annotated[bool, typer.Option("--password", help="Read a new one from standard input.")] = False,
    totp: Totp = False,
    label: Label = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Change a login, in running sessions too."""
    if username is None and label is None and not (password or totp):
        raise Mistake("Give --username, --password, --totp or --label.")
    with calling(project) as server:
        path = f"/v1/credentials/{checked_id(credential_id)}"
        value = given(username=username) | _read_secrets(password=password, totp=totp)
        changed = server.request("PATCH", path, body=given(value=value, label=label))
    _tell(changed, as_json, f"Changed {changed['id']}.")


@app.command()
def delete(
    credential_ids: Annotated[list[str], typer.Argument(metavar="ID")],
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Delete logins. Running sessions lose them."""
    with calling(project) as server:

        def delete_one(credential_id: str) -> None:
            deleted = server.request("DELETE", f"/v1/credentials/{credential_id}")
            _tell(deleted, as_json, f"Deleted {credential_id}.")

        act_on_each(credential_ids, delete_one)


def _read_secrets(*, password: bool, totp: bool) -> dict[str, object]:
    secrets: dict[str, object] = {}
    rest = ""
    if password:
        text = secret_from_input("Password")
        first, _, rest = text.partition("\n") if totp else (text, "", "")
        secrets["password"] = first.removesuffix("\r")
    if totp:
        secrets["totpSecret"] = rest or secret_from_input("TOTP secret")
        if not secrets["totpSecret"]:
            raise Mistake("--totp needs the TOTP secret on standard input, on a line of its own.")
    return secrets


def _tell(answer: Any, as_json: bool, sentence: str) -> None:
    if as_json:
        show_json(answer)
    else:
        say(sentence)
