"""`tabyard browse`: one whole session. It opens, takes a snapshot, runs the steps, reads and closes."""

import contextlib
import signal
import sys
from collections.abc import Generator
from pathlib import Path
from typing import Annotated, Any, get_args

import typer

from tabyard.api.mcp.text import failure
from tabyard.cli.agent.steps import Step, read_steps
from tabyard.cli.agent.toolbox import AllowFolder, AllowPrivate, Reply, Toolbox
from tabyard.cli.agent.transcript import save_pictures, show_content, show_reply
from tabyard.cli.groups import new_command
from tabyard.cli.output import Mistake, note, show_json
from tabyard.cli.remote import AsJson, NoTimeline, Project, Record, Shared, TimelineBodies, Video, given
from tabyard.client import ApiError
from tabyard.tools.requests import ContentFormat

app = new_command("browse")

_FORMATS = get_args(ContentFormat)
_WHOLE = {"max_inline_chars": 10_000_000}  # A handle to the rest would be of no use once the command ends.


@app.command()
def browse(
    url: Annotated[str, typer.Argument(metavar="URL", help="The page to open.")],
    steps: Annotated[
        str | None, typer.Option(metavar="FILE", help="A JSON list of steps; - is standard input.")
    ] = None,
    read: Annotated[bool, typer.Option("--read", help="Print the page after the last step.")] = False,
    formats: Annotated[
        list[str] | None,
        typer.Option(
            "--format", metavar="FORMAT", help=f"{', '.join(_FORMATS)}. Repeatable; implies --read."
        ),
    ] = None,
    name: Annotated[
        str | None,
        typer.Option("--name", metavar="NAME", help="Use a named browser, which keeps its logins."),
    ] = None,
    profile: Annotated[str | None, typer.Option(metavar="ID", help="Start from a saved profile.")] = None,
    shared: Shared = False,
    record: Record = None,
    no_timeline: NoTimeline = False,
    timeline_bodies: TimelineBodies = False,
    video: Video = False,
    ignore_robots: Annotated[bool, typer.Option("--ignore-robots", help="Do not check robots.txt.")] = False,
    screenshots: Annotated[Path, typer.Option(metavar="DIR", help="Where screenshots are saved.")] = Path(),
    allow_private: AllowPrivate = None,
    allow_folder: AllowFolder = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Open a page, look at it, run steps and read the result.

    It uses the server at TABYARD_URL if that is set, and otherwise runs a private one.
    """
    wanted = [each.strip().lower() for listed in formats or () for each in listed.split(",")]
    if unknown := [each for each in wanted if each not in _FORMATS]:
        raise Mistake(f"--format {unknown[0]!r} is not one of {', '.join(_FORMATS)}.")
    listed = read_steps(steps) if steps is not None else []
    kept = given(
        profile_mode="shared" if shared else None,
        record=record,
        timeline=False if no_timeline else None,
        timeline_bodies=timeline_bodies or None,
        video=video or None,
    )
    plan: dict[str, Step] = {
        "Opening the page": given(operation="open", url=url, name=name, profile_id=profile, **kept),
        "The first snapshot": {"operation": "snapshot"},
        **{f"Step {number}": step for number, step in enumerate(listed, 1)},
    }
    final: Step = {"operation": "read", "formats": wanted or ["markdown"]}
    if reading := read or bool(wanted):
        plan["Reading the page"] = final

    replies, problems = [], []
    with (
        _unwinding_when_terminated(),
        Toolbox(allow_private, project, allow_folder) as toolbox,
        contextlib.closing(_run(toolbox, plan, ignore_robots)) as run,
    ):
        for (label, step), (data, warnings) in zip(plan.items(), run, strict=False):
            replies.append(data | ({"warnings": warnings} if warnings else {}))
            if failed := failure(data):
                problems.append(f"{label} failed: {failed[1]} ({failed[0]})")
            if as_json or "sessionId" not in data:
                continue
            if step is final:
                show_content(data, warnings)
            elif step["operation"] != "open" or warnings:
                show_reply(data, warnings, step, aside=reading)
            save_pictures(data, screenshots)
    if (record or video) and "sessionId" in replies[0]:
        note(f"The recorded session is {replies[0]['sessionId']}.")
    if as_json:
        show_json({"success": not problems, "replies": replies})
    if problems:
        raise Mistake("\n".join(problems))


@contextlib.contextmanager
def _unwinding_when_terminated() -> Generator[None]:
    """So that `timeout 30 tabyard browse …` still closes its session."""
    before = signal.signal(signal.SIGTERM, lambda number, _frame: sys.exit(128 + number))
    try:
        yield
    finally:
        signal.signal(signal.SIGTERM, before)


def _run(toolbox: Toolbox, plan: dict[str, Step], ignore_robots: bool) -> Generator[Reply]:
    """Stops after a failure, unless the step asked to go on. The session is closed however it ends."""
    session: dict[str, str] = {}
    try:
        for step in plan.values():
            extra: dict[str, Any] = {}
            if step["operation"] != "open" and "maxInlineChars" not in step:
                extra |= _WHOLE
            if ignore_robots and "respectRobots" not in step:
                extra["respect_robots"] = False
            try:
                data, warnings = toolbox.call("browser_session", extra | step | session)
            except ApiError as error:
                yield {"success": False, "code": error.code, "error": str(error)}, []
                return
            session = session or {"session_id": data["sessionId"]}
            yield data, warnings
            if failure(data) and not _goes_on(step, data):
                return
    finally:
        if session:
            with contextlib.suppress(ApiError, Mistake):  # Its ttl ends it anyway.
                toolbox.call("browser_session", {"operation": "close", **session})


def _goes_on(step: Step, data: dict[str, Any]) -> bool:
    def forgives(asked: Step) -> bool:
        return True in (asked.get("continue_on_error"), asked.get("continueOnError"))

    tried = zip(step.get("actions") or (), data.get("actionResults") or (), strict=False)
    failed = [action for action, outcome in tried if not outcome["success"]]
    return forgives(step) or (bool(failed) and all(map(forgives, failed)))
