"""The few CDP commands that cannot reach a shared browser as the client wrote them."""

import json
import re
from collections.abc import Callable
from dataclasses import dataclass
from typing import Protocol

from tabyard.cdp import Json
from tabyard.core.errors import TabyardError

_SERVER_ERROR = -32000
# A quick sieve, so that nearly every command passes unparsed.
concerns_us = re.compile(
    rb'"(?:Browser\.close|\w+\.setDownloadBehavior|DOM\.setFileInputFiles|Input\.dispatchDragEvent'
    rb'|Extensions\.loadUnpacked|Fetch\.continueWithAuth|Target\.createTarget)"'
).search


class FileRules(Protocol):
    def download_behavior(self, params: Json) -> Json: ...

    def resolve(self, path: str) -> str: ...


@dataclass(frozen=True)
class Rewrite:
    command: Json


@dataclass(frozen=True)
class Answer:
    reply: Json
    hang_up: bool = False


def decide(
    payload: bytes, files: FileRules | None, require_tab_room: Callable[[], None] = lambda: None
) -> Rewrite | Answer | None:
    """None forwards the command untouched, which leaves it to Chrome to complain of a malformed one."""
    try:
        command = json.loads(payload)
    except (ValueError, RecursionError):
        return None
    match command:
        case {"method": "Browser.close"}:
            # Release ends a session. One client's goodbye must not end it for the others.
            return Answer(_reply(command, result={}), hang_up=True)
        case {
            "method": "Browser.setDownloadBehavior" | "Page.setDownloadBehavior",
            "params": dict(params),
        } if files:
            ours = files.download_behavior(params)
            if "sessionId" in command and ours["behavior"] != "deny" and not ours.get("eventsEnabled"):
                # Downloads are on already, and Chrome would turn them off when this client left the tab.
                return Answer(_reply(command, result={}))
            return Rewrite(command | {"method": "Browser.setDownloadBehavior", "params": ours})
        case {
            "method": "Fetch.continueWithAuth",
            "params": {"authChallengeResponse": {"response": "Default"}},
        }:
            # A client that has no credentials leaves the challenge to a prompt that nobody can answer.
            cancel = {"authChallengeResponse": {"response": "CancelAuth"}}
            return Rewrite(command | {"params": command["params"] | cancel})
    try:
        if isinstance(command, dict) and command.get("method") == "Target.createTarget":
            require_tab_room()
        return Rewrite(command) if files and _resolve_paths(command, files) else None
    except TabyardError as error:
        return Answer(_reply(command, error={"code": _SERVER_ERROR, "message": error.message}))


def _resolve_paths(command: object, files: FileRules) -> bool:
    match command:
        case {"method": "DOM.setFileInputFiles", "params": {"files": list(paths)}} | {
            "method": "Input.dispatchDragEvent",
            "params": {"data": {"files": list(paths)}},
        }:
            paths[:] = [files.resolve(str(path)).rstrip("/") for path in paths]
        case {"method": "Extensions.loadUnpacked", "params": {"path": str(path)} as params}:
            params["path"] = files.resolve(path).rstrip("/")
        case _:
            return False
    return True


def _reply(command: Json, **outcome: Json) -> Json:
    return {name: command[name] for name in ("id", "sessionId") if name in command} | outcome
