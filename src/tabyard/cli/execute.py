"""`tabyard exec`: runs a program with a key of its own, which lasts as long as the program does."""

import contextlib
import os
import subprocess
import sys
import time
from collections.abc import Iterator
from typing import Annotated

import typer

from tabyard.cli.child import Child
from tabyard.cli.env import steel_variables
from tabyard.cli.flags import SETTINGS
from tabyard.cli.groups import new_command
from tabyard.cli.output import note
from tabyard.cli.remote import Project, api_key, calling, seconds
from tabyard.client import ApiError, Transport

app = new_command("exec")

_SERVER_SECRETS = {
    *(setting.variable for setting in SETTINGS.values() if not setting.flag),
    "TABYARD_DATABASE_URL",
    "TABYARD_NEW_MASTER_KEY",
}
_LONGEST_PAUSE = 60


@app.command("exec", context_settings={"allow_interspersed_args": False})
def execute(
    command: Annotated[list[str], typer.Argument(metavar="-- COMMAND...")],
    expires_in: Annotated[
        str, typer.Option(metavar="TIME", help="When the key stops even if the program has not.")
    ] = "7d",
    project: Project = None,
) -> None:
    """Run a program with a key of its own, revoked when it exits.

    The program gets STEEL_BASE_URL, STEEL_CONNECT_URL and STEEL_API_KEY, and not your key.
    """
    body = {"name": "tabyard exec", "child": True, "expires_in_seconds": seconds(expires_in, "--expires-in")}
    with calling(project) as server:
        made = server.request("POST", "/v1/admin/keys", body=body)
        child = Child()
        with _revoked_afterwards(server, made["id"], project):
            status = child.run(command, _environment(server.url, made["key"]))
    raise typer.Exit(status)


def _environment(url: str, key: str) -> dict[str, str]:
    own_key = api_key()
    kept = {
        name: value
        for name, value in os.environ.items()
        if own_key not in value and name not in _SERVER_SECRETS
    }
    return kept | steel_variables(url, key) | {"TABYARD_URL": url, "TABYARD_API_KEY": key}


@contextlib.contextmanager
def _revoked_afterwards(server: Transport, key_id: str, project: str | None) -> Iterator[None]:
    revoke = ["keys", "revoke", key_id, *(["--project", project] if project else [])]
    # SIGKILL leaves no chance to revoke. So a shell outside this process group waits on a pipe from here,
    # and revokes the key if the pipe closes without a word.
    understudy = subprocess.Popen(
        ["/bin/sh", "-c", 'read -r _ || exec "$@"', "sh", sys.executable, "-Pm", "tabyard.cli", *revoke],
        stdin=subprocess.PIPE,
        stdout=subprocess.DEVNULL,
        stderr=subprocess.DEVNULL,
        start_new_session=True,
    )
    try:
        yield
    finally:
        try:
            _revoke(server, key_id)
        except ApiError as error:
            note(f"The program's key was not revoked. {error} Run: tabyard {' '.join(revoke)}")
        understudy.communicate(b"done\n")


def _revoke(server: Transport, key_id: str) -> None:
    try:
        server.request("DELETE", f"/v1/admin/keys/{key_id}")
    except ApiError as error:
        if error.retry_after is None:
            raise
        time.sleep(min(error.retry_after, _LONGEST_PAUSE))
        server.request("DELETE", f"/v1/admin/keys/{key_id}")
