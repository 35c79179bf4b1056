"""Checks a call against the operator's limits for the tools."""

from collections.abc import Sequence

from tabyard.core.actions import Action, ExecuteJavaScript
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.settings import Settings
from tabyard.tools.errors import JS_REFUSED


def check_actions(actions: Sequence[Action], settings: Settings) -> None:
    """Judges them all before any runs, so that a refusal leaves the page as it was."""
    if not 1 <= len(actions) <= settings.tool_max_actions:
        raise INVALID_REQUEST(f"actions should have 1 to {settings.tool_max_actions} items.", param="actions")
    for position, action in enumerate(actions):
        if isinstance(action, ExecuteJavaScript) and not settings.allow_javascript:
            raise JS_REFUSED(
                "executeJavaScript is refused unless the server runs with --allow-javascript. "
                "Use click, type, select and press.",
                param=f"actions[{position}].type",
            )


def lifetimes(ttl: int | None, activity_ttl: int | None, settings: Settings) -> tuple[int, int]:
    most = settings.tool_max_ttl_seconds
    for field, asked, least in (
        ("ttl", ttl, settings.tool_min_ttl_seconds),
        ("activity_ttl", activity_ttl, settings.tool_min_activity_ttl_seconds),
    ):
        if asked is not None and not least <= asked <= most:
            raise INVALID_REQUEST(f"{field} should be from {least} to {most} seconds.", param=field)
    return (
        ttl or min(settings.tool_ttl_seconds, most),
        activity_ttl or min(settings.tool_activity_ttl_seconds, most),
    )
