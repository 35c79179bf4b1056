"""`tabyard run`: has the server's agent carry out a task, and shows its steps as they happen."""

import json
import time
from pathlib import Path
from typing import Annotated, Any
from urllib.parse import quote

import typer

from tabyard.cli.groups import new_command
from tabyard.cli.output import Mistake, note, say, show_json
from tabyard.cli.profiles import find_profile
from tabyard.cli.remote import (
    AsJson,
    NoTimeline,
    Project,
    Record,
    Shared,
    TimelineBodies,
    Video,
    calling,
    given,
    read_patiently,
    seconds,
)
from tabyard.cli.sessions import find_browser
from tabyard.client import Transport

app = new_command("run")

_INTERRUPTED = 130
_POLL_SECONDS = 0.5


@app.command()
def run(
    task: Annotated[str | None, typer.Argument(metavar="TASK", help="What to do, in plain words.")] = None,
    profile: Annotated[
        str | None, typer.Option("--profile", metavar="PROFILE", help="Work as this profile, by name or ID.")
    ] = None,
    browser: Annotated[
        str | None, typer.Option("--browser", metavar="BROWSER", help="Work in this browser, by name or ID.")
    ] = None,
    credential: Annotated[
        list[str] | None, typer.Option(metavar="ID", help="Let it sign in with this. Repeatable.")
    ] = None,
    continue_from: Annotated[
        str | None, typer.Option(metavar="RUN", help="Go on from this run. With no TASK, finish its task.")
    ] = None,
    retry: Annotated[str | None, typer.Option(metavar="RUN", help="Start this run's task afresh.")] = None,
    output_schema: Annotated[
        Path | None, typer.Option(metavar="FILE", help="A JSON Schema that the result must fit.")
    ] = None,
    max_steps: Annotated[int | None, typer.Option(metavar="N", help="Fail after this many steps.")] = None,
    timeout: Annotated[str | None, typer.Option(metavar="TIME", help="Like 90s or 10m.")] = None,
    shared: Shared = False,
    record: Record = None,
    no_timeline: NoTimeline = False,
    timeline_bodies: TimelineBodies = False,
    video: Video = False,
    ignore_robots: Annotated[bool, typer.Option("--ignore-robots", help="Do not check robots.txt.")] = False,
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
        profile_mode="shared" if shared else None,
        record=record,
        timeline=False if no_timeline else None,
        timeline_bodies=timeline_bodies or None,
        video=video or None,
        respect_robots=False if ignore_robots else None,
        timeout=None if timeout is None else seconds(timeout, "--timeout"),
    )
    path = "/v1/runs"
    if task is None or retry:
        path, body = _again(retry, continue_from, body | given(profile=profile, browser=browser))
    with calling(project) as server:
        if profile is not None:
            body["profile_id"] = find_profile(server, profile)["id"]
        if browser is not None:
            body["browser_id"] = find_browser(server, browser)["id"]
        started = server.request("POST", path, body=body)
        if detach:
            return show_json(started) if as_json else say(started["id"])
        try:
            note(f"Run {started['id']} is working in browser {started['browser_id']}.")
            ended = _follow(server, f"/v1/runs/{started['id']}")
        except KeyboardInterrupt:
            note(f"The run is {server.request('POST', '/v1/runs/' + started['id'] + '/cancel')['status']}.")
            raise typer.Exit(_INTERRUPTED) from None
    return _conclude(ended, as_json)


def _again(retry: str | None, continue_from: str | None, body: dict[str, Any]) -> tuple[str, dict[str, Any]]:
    """The path and the body that repeat an earlier run's task."""
    if not (earlier := retry or continue_from):
        raise Mistake("Give a TASK, or an earlier run with --retry or --continue-from.")
    limits: dict[str, Any] = {name: body[name] for name in ("max_steps", "timeout") if name in body}
    if others := body.keys() - limits.keys() - (set() if retry else {"continue_from"}):
        raise Mistake(
            f"The earlier run's task and options are used again, so {min(others)} cannot be given. "
            "Only --max-steps and --timeout can change."
        )
    return f"/v1/runs/{quote(earlier, safe='')}/{'retry' if retry else 'continue'}", limits


def _read_schema(path: Path) -> object:
    try:
        return json.loads(path.read_bytes())
    except OSError as error:
        raise Mistake(f"--output-schema {path} cannot be read: {error.strerror}.") from None
    except ValueError as error:
        raise Mistake(f"--output-schema {path} is not JSON: {error}.") from None


def _follow(server: Transport, path: str) -> dict[str, Any]:
    shown, warned, last_handoff = 0, 0, None
    while True:
        current = read_patiently(server, path)
        if current["step_count"] > shown:
            for step in read_patiently(server, f"{path}/steps?after={shown}")["data"]:
                shown = step["number"]
                note(f"{shown:3}. {step['summary']}")
        for warning in current["warnings"][warned:]:
            warned += 1
            note(f"     {warning}")
        if (handoff := current["handoff"]) and handoff != last_handoff:
            last_handoff = handoff
            note(f"     Waiting for you: {handoff['url'] or 'open the run in the dashboard.'}")
        if current["ended_at"]:
            return current
        time.sleep(_POLL_SECONDS)


def _conclude(ended: dict[str, Any], as_json: bool) -> None:
    if as_json:
        show_json(ended)
    elif isinstance(result := ended["result"], str):
        for line in result.splitlines():
            say(line)
    elif ended["status"] == "completed":
        show_json(result)
    usage = ended["usage"]
    cost = f", which cost {ended['token_cost']}" if ended["token_cost"] != "0" else ""
    note(f"The model read {usage['input_tokens']:,} tokens and wrote {usage['output_tokens']:,}{cost}.")
    if ended["status"] != "completed":
        note(f"Go on with --continue-from {ended['id']}, or start afresh with --retry {ended['id']}.")
        raise Mistake(ended["error"] or "The run was cancelled.")
    if ended["task_done"] is False:
        raise Mistake("The task was not done: the model only talked, and used no tool.")
    note(
        "The agent says that the task is done."
        if ended["task_done"]
        else "The agent stopped without saying that the task is done."
    )
