"""Reads a steps file, and checks all of it before any step has touched a site."""

import json
import sys
from pathlib import Path
from typing import Any

from tabyard.cli.agent.toolbox import without_save_to
from tabyard.cli.output import Mistake
from tabyard.core.errors import TabyardError
from tabyard.tools.requests import SessionCall, parse

Step = dict[str, Any]

_OPERATIONS = ("snapshot", "act", "read", "screenshot", "timeline", "download")
_EXAMPLE = '[{"operation": "act", "actions": [{"type": "click", "selector": "@e1"}]}]'


def read_steps(source: str) -> list[Step]:
    """Reads and checks a file of steps. `source` is a path, or - for standard input."""
    name = "Standard input" if source == "-" else source
    try:
        # Given bytes, the parser itself tells UTF-8 from UTF-16, with or without a byte order mark.
        raw = sys.stdin.buffer.read() if source == "-" else Path(source).read_bytes()
        document = json.loads(raw, object_pairs_hook=_without_repeats)
    except OSError as error:
        raise Mistake(f"{name} cannot be read: {error.strerror}.") from None
    except UnicodeDecodeError:
        raise Mistake(f"{name} is not text in UTF-8. Save it as UTF-8.") from None
    except json.JSONDecodeError as error:
        if error.doc.startswith("```", error.pos):
            raise Mistake(f"{name} has a Markdown fence (```) at line {error.lineno}. Remove it.") from None
        raise Mistake(
            f"{name} is not JSON at line {error.lineno}, column {error.colno}: {error.msg}. "
            f"JSON has straight double quotes, and no comments or trailing commas: {_EXAMPLE}"
        ) from None
    except RecursionError:
        raise Mistake(f"{name} is nested too deeply to be a list of steps.") from None
    except ValueError as error:
        raise Mistake(f"{name}: {error}.") from None
    listed = document if isinstance(document, list) else [document]
    return [_checked(step, f"{name}, step {number}") for number, step in enumerate(listed, 1)]


def _without_repeats(pairs: list[tuple[str, Any]]) -> dict[str, Any]:
    """The parser would keep the last, and drop the other actions in silence."""
    fields: dict[str, Any] = {}
    for name, value in pairs:
        if name in fields:
            raise ValueError(f"an object has the field {name!r} twice; keep one")
        fields[name] = value
    return fields


def _checked(step: object, where: str) -> Step:
    if not isinstance(step, dict):
        raise Mistake(f"{where} should be a JSON object, as in {_EXAMPLE}")
    if "operation" not in step:
        # An action, or a list of them, can only be meant for `act`.
        step = {"operation": "act", "actions": [step]} if "type" in step else step
        step = {"operation": "act", **step} if "actions" in step else step
    if step.get("operation") not in _OPERATIONS:
        raise Mistake(f"{where} needs an action's type, or one of the operations {', '.join(_OPERATIONS)}.")
    try:
        call = parse(SessionCall, without_save_to(step) if step["operation"] == "download" else step)
    except TabyardError as error:
        raise Mistake(f"{where}: {error.message}") from None
    if call.session_id is not None:
        raise Mistake(f"{where} names a session, but every step runs in the one that this command opens.")
    if call.operation == "act" and not call.actions:
        raise Mistake(f"{where} has no actions.")
    return {name: value for name, value in step.items() if name not in ("session_id", "sessionId")}
