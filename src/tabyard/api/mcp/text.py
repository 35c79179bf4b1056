"""A tool's data as text to read. A model pays for each character, so it says nothing twice."""

import itertools
import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

from tabyard.tools.answers import BYTES, was_refused

Data = Mapping[str, Any]

_BOOKKEEPING = frozenset(
    {
        *("success", "operation", "stealth", "engine", "extractionMethod", "scraped_at", "navigations"),
        *("createdAt", "lastUsedAt", "expiresAt", "idleExpiresAt", "executionTime", "timestamp"),
        *("stats", "totalActions", "successfulActions", "failedActions", "actionsExecuted"),
        *("result_expires_at", "handoffExpiresAt"),
    }
)
_SHOWN_APART = frozenset({"error", "code", "warnings", "screenshot", "screenshots", BYTES})
_USUAL: Data = {"httpStatus": 200, "sameDocument": False, "detached": False}
_DOCUMENTS = ("content", "formats")
_STATES = ("capturedStates", "intermediateStates")
_NO_TARGET = ("STALE_REF", "UNKNOWN_REF", "SELECTOR_NOT_FOUND")
_LONGEST_FIELD = 300
_LONGEST_ECHO = 60
_LONGEST_MESSAGE = 500
_LONGEST_CANDIDATE = 200
_LISTED_BEFORE_REFUSAL = 3
_LEAST_ROOM = 100
_LONGEST_REFUSAL = 999


def as_text(data: Data, warnings: Iterable[str] = (), asked: Data | None = None) -> str:
    """Errors and warnings first, then a line for each field or action, then the long texts.

    `asked` is the call's arguments.
    """
    asked = asked or {}
    lines = [f"Error {code}: {_cut(text, _LONGEST_MESSAGE)}" for code, text in filter(None, [failure(data)])]
    lines += [f"Warning: {each}" for each in dict.fromkeys([*warnings, *(data.get("warnings") or ())])]
    blocks: list[str] = []
    hidden = _BOOKKEEPING | _SHOWN_APART | _needless(data, asked)
    # The call's own snapshot goes after any that an action took.
    for name, value in sorted(data.items(), key=lambda field: field[0] == "snapshot"):
        if name in hidden or value in (None, [], {}, _USUAL.get(name)):
            continue
        if name == "actionResults":
            lines += _outcomes(data, asked, blocks)
        elif name == "sessions":
            lines += [_compact(_without_bookkeeping(each)) for each in value]
        elif name == "lines":
            blocks.append(_block(name, "\n".join(value)))
        elif name in _STATES:
            blocks += [_state(each) for each in value]
        elif name in _DOCUMENTS and isinstance(value, dict):
            blocks += [_block(kind, each) for kind, each in value.items() if each is not None]
        elif _is_snapshot(value):
            blocks.append(_snapshot(value, "\n".join(lines), _heading(value, asked)))
        elif isinstance(value, str) and name != "url" and ("\n" in value or len(value) > _LONGEST_FIELD):
            blocks.append(_block(name, value))
        else:
            lines.append(f"{name}: {_plain(value)}")
    lines += [_picture(each) for each in pictures(data) if "scale" in each]
    # Only what earlier actions answered can leave too little room, and that is no part of the refusal.
    room = _LONGEST_REFUSAL - len("\n".join(lines))
    lines += _candidates(data, asked, room if room >= _LEAST_ROOM else 2 * _LONGEST_CANDIDATE)
    return "\n\n".join(filter(None, ["\n".join(lines), *blocks]))


def failure(data: Data) -> tuple[str, str] | None:
    """The code and message of a call that ran and did not succeed."""
    if data.get("success") is not False:
        return None
    failed = _first_failed(data)
    message = failed.get("error") or data.get("error") or "The call did not succeed."
    return failed.get("code") or data.get("code") or "FAILED", message


def pictures(data: Data) -> Iterator[Data]:
    return filter(None, [data.get("screenshot"), *(data.get("screenshots") or ())])


def without_pixels(data: Data) -> dict[str, Any]:
    def described(picture: Data) -> Data:
        return {name: value for name, value in picture.items() if name != "data"}

    lighter = dict(data)
    if data.get("screenshot"):
        lighter["screenshot"] = described(data["screenshot"])
    if data.get("screenshots"):
        lighter["screenshots"] = [described(each) for each in data["screenshots"]]
    return lighter


def _needless(data: Data, asked: Data) -> set[str]:
    """The fields that the caller knows, or that another part of the text gives."""
    operation = data.get("operation")
    needless = set() if operation == "open" else {"sessionId", "name"}
    if operation in ("act", "screenshot"):
        needless |= {"url", "title", "httpStatus"}
    if data.get("snapshot"):
        needless.add("title")
    if _came_with_refusal(data, asked):
        needless.add("snapshot")
    return needless


def _came_with_refusal(data: Data, asked: Data) -> bool:
    return data.get("success") is False and (was_refused(data) or not asked.get("snapshot"))


def _first_failed(data: Data) -> Data:
    return next((each for each in data.get("actionResults") or () if not each["success"]), {})


def _candidates(data: Data, asked: Data, room: int) -> list[str]:
    """What a refused action may have meant. Where nothing is near, the start of the page stands in."""
    heading, found = "Nearest:", _first_failed(data).get("candidates") or ()
    if not found and data.get("code") in _NO_TARGET and _came_with_refusal(data, asked):
        heading, found = "The page begins:", (data.get("snapshot") or {}).get("tree", "").splitlines()
    lines = [heading]
    room -= 1 + len(heading)
    for each in found:
        line = _cut(_plain(each).strip(), _LONGEST_CANDIDATE)
        if (room := room - 1 - len(line)) < 0:
            break
        lines.append(line)
    return lines if lines[1:] else []


def _outcomes(data: Data, asked: Data, blocks: list[str]) -> Iterator[str]:
    actions = asked.get("actions") or ()
    texts = [each.get("text") for each in actions]
    # Many plain successes would crowd out a refusal's candidates.
    brief = len(list(itertools.takewhile(lambda each: each["success"], data["actionResults"])))
    brief = brief if brief > _LISTED_BEFORE_REFUSAL and was_refused(data) else 0
    if brief:
        yield f"1 to {brief} ok"
    for number, outcome in enumerate(data["actionResults"], 1):
        verdict = "ok" if outcome["success"] else "failed"
        if not outcome["success"] and outcome is not _first_failed(data):
            verdict += f" ({outcome.get('code')}) {_cut(outcome.get('error') or '', _LONGEST_FIELD)}"
        effect = _effect(outcome, texts)
        if _is_snapshot(effect.get("snapshot")):
            blocks.append(_snapshot(effect.pop("snapshot"), "", f"snapshot from action {number}"))
        if effect or number > brief:
            said = _compact(effect) if effect else ""
            said = said if outcome["success"] else _cut(said, _LONGEST_FIELD)
            yield f"{number}. {outcome['type']} {verdict} {said}".rstrip()
    if (left := len(actions) - len(data["actionResults"])) > 0:
        yield f"Not run: the {left} after it."


def _effect(outcome: Data, typed: list[object]) -> dict[str, Any]:
    effect = dict(outcome.get("result") or {})
    if _is_snapshot(effect):
        return {"snapshot": effect}
    if outcome["type"] == "screenshot":
        return {name: value for name, value in effect.items() if name not in ("format", "bytes")}
    if outcome.get("jsResult") is not None:
        effect["jsResult"] = effect.pop("result", outcome["jsResult"])
    if isinstance(value := effect.get("value"), str) and len(value) > _LONGEST_ECHO and value in typed:
        effect["value"] = "(as sent)"
    if "navigation" in effect:
        effect["navigation"] = _unusual(effect["navigation"])
    if "downloadedFiles" in effect:
        effect["downloads"] = [_download(each) for each in effect.pop("downloadedFiles")]
    return effect


def _download(download: Data) -> Data:
    """`file` is what the download operation takes."""
    if "path" in download:
        return {"file": download["path"], "size": download["size"]}
    return {"file": download["id"]} | {name: value for name, value in download.items() if name != "id"}


def _unusual(fields: Data) -> Data:
    return {name: value for name, value in fields.items() if value != _USUAL.get(name)}


def _picture(picture: Data) -> str:
    is_viewport = not (picture.get("fullPage") or picture.get("selector"))
    use = "Give x and y in its pixels." if is_viewport else "For x and y, take one of the viewport."
    return f"screenshot: {picture['width']}x{picture['height']}, scale {picture['scale']:.3g}. {use}"


def _state(state: Data) -> str:
    title = f"state after {state.get('actionId') or 'an action'}"
    if _is_snapshot(state.get("snapshot")):
        return _snapshot(state["snapshot"], "", title)
    return _block(title, state)


def _is_snapshot(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tree"), str)


def _heading(snapshot: Data, asked: Data) -> str:
    """A new page is shown whole, even where changes were asked for."""
    are_changes = all(line.startswith(("+", "~", "-", "…")) for line in snapshot["tree"].split("\n")[1:])
    return (
        "changes"
        if are_changes and (asked.get("snapshot") == "changes" or asked.get("changes"))
        else "snapshot"
    )


def _snapshot(snapshot: Data, said: str, title: str) -> str:
    """The tree itself counts what it omits, and shows a dialog."""
    facts = {"tabs": snapshot["tabs"]} if snapshot.get("tabs") else {}
    url = snapshot.get("url")
    if url and not facts and f"url: {url}\n" not in f"{said}\n" and _compact(url) not in said:
        title += f" of {_cut(url, _LONGEST_FIELD)}"
    return _block(f"{title} {_compact(facts)}" if facts else title, snapshot["tree"])


def _block(title: str, value: object) -> str:
    return f"--- {title} ---\n{_plain(value)}"


def _without_bookkeeping(data: Data) -> Data:
    return {name: value for name, value in data.items() if name not in _BOOKKEEPING and value is not None}


def _cut(text: str, length: int) -> str:
    """The middle goes, since a message ends with what to do."""
    half = length // 2
    return text if len(text) <= length else f"{text[: half - 1]}…{text[-half:]}"


def _plain(value: object) -> str:
    return value if isinstance(value, str) else _compact(value)


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
