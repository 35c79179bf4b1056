"""A tool's data as text to read: trees and documents unescaped, and no clocks or counters."""

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

Data = Mapping[str, Any]

_BOOKKEEPING = frozenset(
    {
        *("success", "operation", "stealth", "engine", "extractionMethod", "scraped_at", "navigations"),
        *("createdAt", "lastUsedAt", "expiresAt", "idleExpiresAt", "executionTime", "timestamp"),
        *(
            "stats",
            "totalActions",
            "successfulActions",
            "failedActions",
            "actionsExecuted",
            "result_expires_at",
            "handoffExpiresAt",
        ),
    }
)
_SHOWN_APART = frozenset({"error", "code", "warnings", "screenshot", "screenshots"})
_DOCUMENTS = ("content", "formats")
_STATES = ("capturedStates", "intermediateStates")
_LONGEST_FIELD = 300


def as_text(data: Data, warnings: Iterable[str] = ()) -> str:
    """Errors and warnings first, then a line for each field or action, then the long texts."""
    lines = [f"Error {code}: {message}" for code, message in filter(None, [failure(data)])]
    lines += [f"Warning: {each}" for each in dict.fromkeys([*warnings, *(data.get("warnings") or ())])]
    blocks: list[str] = []
    # The fresh look that comes with a refusal goes after any that an earlier action took.
    for name, value in sorted(data.items(), key=lambda field: field[0] == "snapshot"):
        if name in _BOOKKEEPING or name in _SHOWN_APART or value in (None, [], {}):
            continue
        if name == "actionResults":
            lines += [_outcome(number, each, blocks) for number, each in enumerate(value, 1)]
        elif name == "sessions":
            lines += [_compact(_without_bookkeeping(each)) for each in value]
        elif name == "lines":
            blocks.append(_block(name, "\n".join(value)))
        elif name in _STATES:
            blocks += [_state(each) for each in value]
        elif name in _DOCUMENTS and isinstance(value, dict):
            blocks += [_block(kind, each) for kind, each in value.items() if each is not None]
        elif _is_snapshot(value):
            blocks.append(_snapshot(value, data.get("url")))
        elif isinstance(value, str) and name != "url" and ("\n" in value or len(value) > _LONGEST_FIELD):
            blocks.append(_block(name, value))
        else:
            lines.append(f"{name}: {_plain(value)}")
    return "\n\n".join(filter(None, ["\n".join(lines), *blocks]))


def failure(data: Data) -> tuple[str, str] | None:
    """The code and message of a call that ran and did not succeed."""
    if data.get("success") is not False:
        return None
    failed: Data = next((each for each in data.get("actionResults") or () if not each["success"]), {})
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


def _outcome(number: int, outcome: Data, blocks: list[str]) -> str:
    verdict = "ok" if outcome["success"] else f"failed ({outcome.get('code')}) {outcome.get('error')}"
    effect = dict(outcome.get("result") or {})
    if _is_snapshot(effect):
        effect = {"snapshot": effect}
    if _is_snapshot(effect.get("snapshot")):
        blocks.append(_snapshot(effect.pop("snapshot"), None, f"snapshot from action {number}"))
    if outcome.get("jsResult") is not None:
        effect["jsResult"] = outcome["jsResult"]
    return f"{number}. {outcome['type']} {verdict} {_compact(effect) if effect else ''}".rstrip()


def _state(state: Data) -> str:
    title = f"state after {state.get('actionId') or 'an action'}"
    if _is_snapshot(state.get("snapshot")):
        return _snapshot(state["snapshot"], None, title)
    return _block(title, state)


def _is_snapshot(value: object) -> bool:
    return isinstance(value, dict) and isinstance(value.get("tree"), str)


def _snapshot(snapshot: Data, known_url: str | None, title: str = "snapshot") -> str:
    facts = {name: snapshot[name] for name in ("omitted", "cursor", "dialog", "tabs") if snapshot.get(name)}
    if snapshot.get("url") not in (None, known_url):
        facts["url"] = snapshot["url"]
    return _block(f"{title} {_compact(facts)}" if facts else title, snapshot["tree"])


def _block(title: str, value: object) -> str:
    return f"--- {title} ---\n{_plain(value)}"


def _without_bookkeeping(data: Data) -> Data:
    return {name: value for name, value in data.items() if name not in _BOOKKEEPING and value is not None}


def _plain(value: object) -> str:
    return value if isinstance(value, str) else _compact(value)


def _compact(value: object) -> str:
    return json.dumps(value, ensure_ascii=False, separators=(",", ":"))
