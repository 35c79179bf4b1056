"""`tabyard env`: the variables that point Steel's SDKs and CDP clients at the server."""

import shlex

from tabyard.cli.groups import new_command
from tabyard.cli.output import note, say, show_json
from tabyard.cli.remote import AsJson, Project, api_key, calling

app = new_command("env")

_A_DAY = 86400


def steel_variables(url: str, key: str) -> dict[str, str]:
    return {
        "STEEL_BASE_URL": url,
        "STEEL_CONNECT_URL": url.replace("http", "ws", 1) + "/connect",
        "STEEL_API_KEY": key,
    }


@app.command()
def env(project: Project = None, as_json: AsJson = False) -> None:
    """Print the variables that Steel's SDKs read.

    Use it as: eval "$(tabyard env)"
    """
    with calling() as server:
        me = server.request("GET", "/v1/me")
    own = project in (None, me["project"], me["project_id"])
    variables = steel_variables(server.url, api_key() if own else _key_for(project))
    if as_json:
        show_json(variables)
    else:
        for name, value in variables.items():
            say(f"export {name}={shlex.quote(value)}")


def _key_for(project: str | None) -> str:
    """Steel's SDKs act in their key's own project, so another project needs another key."""
    body = {"name": "tabyard env", "child": True, "expires_in_seconds": _A_DAY}
    with calling(project) as server:
        made = server.request("POST", "/v1/admin/keys", body=body)
    note(f"Created key {made['id']} in project {made['project']}. It expires in 24 hours.")
    return str(made["key"])
