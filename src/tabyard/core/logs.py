"""Configures the server's log, and removes secrets from it so that no caller has to remember to."""

import contextlib
import logging
import re
import sys
from collections.abc import Iterable, Iterator
from contextvars import ContextVar
from dataclasses import dataclass

import structlog
from pydantic import SecretStr
from structlog.typing import EventDict, Processor

from tabyard.core.settings import Settings

_HIDDEN = "[hidden]"
_SHORTEST_SECRET = 8  # Hiding anything shorter would garble ordinary words.
_PATTERNS = [
    (re.compile(r"\?[^\s\"]+"), f"?{_HIDDEN}"),
    (re.compile(r"(?<=://)[^\s/]+@"), f"{_HIDDEN}@"),
    (re.compile(r"(/view/[^\s/]+/|/links/\w+/)(?!\{)[^\s\"']+"), rf"\1{_HIDDEN}"),  # But not a template.
    (re.compile(r"(/dashboard/join/)(?!\{)[^\s\"']+"), rf"\1{_HIDDEN}"),
    (re.compile(r"\btby_[\w-]+"), _HIDDEN),
]

_OF_A_SESSION = ("session", "project", "project_id")


@dataclass
class _Scope:
    fields: dict[str, str]
    is_open: bool = True


_scope: ContextVar[_Scope | None] = ContextVar("log_scope", default=None)


@contextlib.contextmanager
def log_scope(*, inherit: bool = True, **fields: str) -> Iterator[None]:
    """Each line logged within it carries these fields, and those that `log_about` adds meanwhile.

    Tasks that start within it share them only until it ends, so a request leaves no mark on lasting work.
    """
    scope = _Scope((log_subject() if inherit else {}) | fields)
    token = _scope.set(scope)
    try:
        yield
    finally:
        _scope.reset(token)
        scope.is_open = False


def log_about(**fields: str | None) -> None:
    if scope := _scope.get():
        scope.fields |= {name: value for name, value in fields.items() if value}


def log_subject() -> dict[str, str]:
    return dict(scope.fields) if (scope := _scope.get()) and scope.is_open else {}


def session_subject() -> dict[str, str]:
    """For a part of a browser to keep as it starts, since it will log outside any call."""
    return {name: value for name, value in log_subject().items() if name in _OF_A_SESSION}


class Scrubber:
    """Hides keys, query strings, passwords in URLs, the secret part of links, and the given secrets."""

    def __init__(self, secrets: Iterable[str] = ()) -> None:
        self._secrets = [secret for secret in secrets if len(secret) >= _SHORTEST_SECRET]

    def __call__(self, _logger: object, _method: str, event: EventDict) -> EventDict:
        return {name: self.scrub(value) for name, value in event.items()}

    def scrub(self, value: object) -> object:
        if value is None or isinstance(value, int | float):
            return value
        text = str(value)
        for secret in self._secrets:
            text = text.replace(secret, _HIDDEN)
        for pattern, replacement in _PATTERNS:
            text = pattern.sub(replacement, text)
        return text


class _Writer(structlog.WriteLogger):
    def msg(self, message: str) -> None:
        with contextlib.suppress(OSError):  # A log on a full disk must not fail the work that it tells of.
            super().msg(message)

    debug = info = warning = error = exception = critical = msg


def configure_logging(settings: Settings) -> None:
    """Send our log and the libraries' to standard error. Start uvicorn with `log_config=None`."""
    secrets = [value.get_secret_value().strip() for _, value in settings if isinstance(value, SecretStr)]
    processors: list[Processor] = [
        lambda _logger, _method, event: {**log_subject(), **event},
        structlog.processors.add_log_level,
        structlog.processors.TimeStamper(fmt="iso"),
        structlog.processors.format_exc_info,  # A plain traceback: richer ones print local variables.
        Scrubber(secrets),
        structlog.processors.JSONRenderer()
        if settings.log_json
        else structlog.dev.ConsoleRenderer(
            colors=sys.stderr.isatty(), exception_formatter=structlog.dev.plain_traceback
        ),
    ]
    level = logging.getLevelNamesMapping()[settings.log_level.upper()]
    structlog.configure(
        processors=processors,
        wrapper_class=structlog.make_filtering_bound_logger(level),
        logger_factory=lambda *_: _Writer(sys.stderr),
    )

    handler = logging.StreamHandler(sys.stderr)
    handler.setFormatter(
        structlog.stdlib.ProcessorFormatter(
            foreign_pre_chain=[structlog.stdlib.add_logger_name],
            processors=[structlog.stdlib.ProcessorFormatter.remove_processors_meta, *processors],
        )
    )
    # Below this level, libraries print request lines, headers, frames and the parameters of queries.
    handler.setLevel(max(level, logging.WARNING))
    logging.basicConfig(handlers=[handler], level=handler.level, force=True)
    logging.captureWarnings(True)
