"""Keeps a call that has had an effect, such as a click, from being answered with "try again"."""

import contextlib
from collections.abc import Awaitable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass
from typing import TypeVar

import structlog

from tabyard.core.errors import INTERNAL, OUTCOME_UNKNOWN, TabyardError
from tabyard.core.ids import new_id

log = structlog.get_logger()
T = TypeVar("T")


@dataclass
class Effects:
    begun: bool = False
    """Whether the call has done, or may have done, something that must not be done twice."""


_current: ContextVar[Effects] = ContextVar("effects")


@contextlib.contextmanager
def guard_effects(effects: Effects | None = None) -> Iterator[None]:
    """Surrounds a call. Once `unrepeatable` work has begun within it, errors pass through `after_effect`."""
    effects = effects or Effects()
    token = _current.set(effects)
    try:
        yield
    except Exception as error:
        if effects.begun and (final := after_effect(error)) is not error:
            raise final from error
        raise
    finally:
        _current.reset(token)


async def unrepeatable(work: Awaitable[T]) -> T:
    """Awaits work that has an effect. A retryable error from the work itself means that it had none."""
    effects = _current.get()
    before, effects.begun = effects.begun, True
    try:
        return await work
    except TabyardError as error:
        if error.kind.retryable:
            effects.begun = before
        raise


def after_effect(error: Exception) -> TabyardError:
    """`outcome_unknown` in place of a retryable or an unexpected error. Any other stays as it is."""
    if isinstance(error, TabyardError) and error.kind.retryable:
        cause = error.kind.code
    elif isinstance(error, TabyardError) and error.kind is not INTERNAL:
        return error
    else:
        fault = new_id("fault")
        log.error("call failed after its effect", fault=fault, exc_info=error)
        cause = f"{fault} in the server's log"
    return OUTCOME_UNKNOWN(
        f"The call had begun to act when it failed ({cause}), so it may have had its effect. "
        "Look at the page or the site before repeating it."
    )
