"""`tabyard run`: has the server's agent carry out a task, and shows its steps as they happen."""

import json
import time
from pathlib import Path
from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_command
from tabyard.cli.output import Mistake, note, say, show_json
from tabyard.cli.profiles import find_profile
from tabyard.cli.remote import AsJson, Project, calling, given, seconds
from tabyard.cli.sessions import find_browser
from tabyard.client import ApiError, Transport

app = new_command("run")

_INTERRUPTED = 130
_POLL_SECONDS = 0.5
_RETRIES = 5


@app.command()
def run(
    task: Annotated[str, typer.Argument(metavar="TASK", help="What to do, in plain words.")],
    profile: Annotated[
        str | None, typer.Option("--profile", metavar="PROFILE", help="Work as this profile, by name or ID.")
    ] = None,
    browser: Annotated[
        str | None, typer.Option("--browser", metavar="BROWSER", help="Work in this browser, by name or ID.")
    ] = None,
    credential: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Let it sign in with this. Repeatable.")
    ] = None,
    continue_from: Annotated[str | None, typer.Option(metavar="RUN", help="Go on from this run.")] = None,
    output_schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON Schema that the result must fit.")
    ] = None,
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="Fail after this many steps.")] = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Like 90s or 10m.")] = None,
    detach: Annotated[bool, typer.Option("--detach", help="Print the run's ID, and do not wait.")] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Have the agent carry out a task.

    Steps go to standard error, and the result to standard output. Ctrl-C cancels the run.
    """
    body = given(
        task=task,
        credential_ids=credential,
        continue_from=continue_from,
        output_schema=output_schema and _read_schema(output_schema),
        max_steps=max_steps,
        timeout=None if timeout is None else seconds(timeout, "--timeout"),
    )
    with calling(project) as server:
        if profile is not None:
            body["profile_id"] = find_profile(server, profile)["id"]
        if browser is not None:
            body["browser_id"] = find_browser(server, browser)["id"]
        started = server.request("POST", "/v1/runs", body=body)
        if detach:
            return show_json(started) if as_json else say(started["id"])
        try:
            note(f"Run {started['id']} is working in browser {started['browser_id']}.")
            ended = _follow(server, f"/v1/runs/{started['id']}")
        except KeyboardInterrupt:
            note(f"The run is {server.request('POST', '/v1/runs/' + started['id'] + '/cancel')['status']}.")
            raise typer.Exit(_INTERRUPTED) from None
    return _conclude(ended, as_json)


def _read_schema(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise Mistake(f"--output-schema {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise Mistake(f"--output-schema {path} is not JSON: {error}.") from None


def _follow(server: Transport, path: str) -> dict[str, Any]:
    shown, last_handoff = 0, None
    while True:
        current = _read(server, path)
        if current["step_count"] > shown:
            for step in _read(server, f"{path}/steps?after={shown}")["data"]:
                shown = step["number"]
                note(f"{shown:3}. {step['summary']}")
        if (handoff := current["handoff"]) and handoff != last_handoff:
            last_handoff = handoff
            note(f"     Waiting for you: {handoff['url'] or 'open the run in the dashboard.'}")
        if current["ended_at"]:
            return current
        time.sleep(_POLL_SECONDS)


def _read(server: Transport, path: str) -> dict[str, Any]:
    """The run goes on without us, so a busy or briefly absent server is worth waiting for."""
    for _ in range(_RETRIES):
        try:
            return server.request("GET", path)
        except ApiError as error:
            if error.code not in (None, "rate_limited"):
                raise
            time.sleep(error.retry_after or 1)
    return server.request("GET", path)


def _conclude(ended: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(ended)
    if ended["status"] != "completed":
        raise Mistake(ended["error"] or "The run was cancelled.")
    if as_json:
        return
    if isinstance(result := ended["result"], str):
        for line in result.splitlines():
            say(line)
    else:
        show_json(result)
