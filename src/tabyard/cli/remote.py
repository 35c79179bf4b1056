"""Connects commands to a server: its address, the key, and the options that they share."""

import contextlib
import getpass
import os
import re
import sys
import time
from collections.abc import Callable, Iterator
from typing import Annotated, Any
from urllib.parse import urlsplit

import typer

from tabyard.cli.output import Mistake
from tabyard.client import ApiError, Transport
from tabyard.client._wire import DEFAULT_URL

_LONGEST_SECRET = 65536
_RETRIES = 5
_SECONDS_IN = {"": 1, "s": 1, "m": 60, "h": 3600, "d": 86400}

Project = Annotated[
    str | None,
    typer.Option("--project", "-p", metavar="PROJECT", help="Name or ID. By default, the key's own project."),
]
Size = Annotated[str | None, typer.Option("--dimensions", metavar="WxH", help="Like 1280x800.")]
UserAgent = Annotated[str | None, typer.Option(metavar="TEXT", help="The User-Agent that sites see.")]
Shared = Annotated[
    bool, typer.Option("--shared", help="Share the profile with other browsers, in step with them.")
]
Record = Annotated[
    bool | None,
    typer.Option("--record/--no-record", help="Keep a recording. By default, as the project has chosen."),
]
NoTimeline = Annotated[bool, typer.Option("--no-timeline", help="Keep no timeline of the browser.")]
TimelineBodies = Annotated[
    bool, typer.Option("--timeline-bodies", help="Keep the bodies of requests in its timeline too.")
]
Video = Annotated[bool, typer.Option("--video", help="Keep a video of what the browser shows.")]
AsJson = Annotated[bool, typer.Option("--json", help="Print JSON.")]


def server_url() -> str:
    url = os.environ.get("TABYARD_URL", "").strip().rstrip("/") or DEFAULT_URL
    with contextlib.suppress(ValueError):
        parts = urlsplit(url)
        plain = url.isprintable() and not re.search(r"[ ?#@]", url)
        if plain and parts.scheme in ("http", "https") and parts.hostname and parts.port != 0:
            return parts.geturl()
    raise Mistake(
        f"TABYARD_URL must be an http or https address with no query or password, like {DEFAULT_URL}."
    )


def api_key() -> str:
    key = os.environ.get("TABYARD_API_KEY", "").strip()
    if not key:
        raise Mistake(
            "Set TABYARD_API_KEY to a key. `tabyard serve` shows the first one when it first starts."
        )
    if not (key.isascii() and key.isprintable()):
        raise Mistake("TABYARD_API_KEY holds a character that no key has. Copy the key again.")
    return key


def checked_project(project: str | None) -> str | None:
    # An unset shell variable must not quietly mean the key's own project.
    if project is not None and not (project.strip() and project.isprintable()):
        raise Mistake(f"{project!r} is not a project's name or ID.")
    return project and project.strip()


@contextlib.contextmanager
def calling(project: str | None = None) -> Iterator[Transport]:
    """A link to the server, whose failures become sentences."""
    try:
        with Transport(server_url(), api_key(), checked_project(project)) as server:
            yield server
    except ApiError as error:
        hint = "" if error.code else " Check that `tabyard serve` is running, and that TABYARD_URL names it."
        raise Mistake(f"{error}{hint}") from None
    except UnicodeEncodeError:
        raise Mistake("An argument is not text in UTF-8. Check the terminal's encoding.") from None


def read_patiently(server: Transport, path: str) -> dict[str, Any]:
    """What is followed goes on without us, so a busy or briefly absent server is worth waiting for."""
    for _ in range(_RETRIES):
        try:
            return server.request("GET", path)
        except ApiError as error:
            if error.code not in (None, "rate_limited"):
                raise
            time.sleep(error.retry_after or 1)
    return server.request("GET", path)


def act_on_each(identifiers: list[str], act: Callable[[str], None]) -> None:
    """Applies an action to each ID.

    One ID that the server does not know must not spare the others, so failures are told at the end.
    """
    failures = []
    for identifier in [checked_id(identifier) for identifier in identifiers]:
        try:
            act(identifier)
        except ApiError as error:
            if error.code != "not_found":
                raise
            failures.append(f"{identifier}: {error}")
    if failures:
        raise Mistake("\n".join(failures))


def checked_id(identifier: str) -> str:
    """An ID becomes part of a path. A lone dot there would turn "release this session" into "release all"."""
    if not re.fullmatch(r"\w[\w.-]*", identifier.strip(), re.ASCII):
        raise Mistake(f"{identifier!r} is not an ID or a name.")
    return identifier.strip()


def seconds(duration: str, flag: str) -> int:
    found = re.fullmatch(r"([0-9]{1,10})([smhd]?)", duration.strip().lower())
    if not found or not int(found[1]):
        raise Mistake(f"{flag} {duration!r} is not a length of time. Write it like 90s, 30m, 12h or 7d.")
    return int(found[1]) * _SECONDS_IN[found[2]]


def dimensions(size: str) -> dict[str, int]:
    found = re.fullmatch(r"([0-9]{1,6}) ?[x×] ?([0-9]{1,6})", size.strip().lower())
    if not found:
        raise Mistake(f"--dimensions {size!r} is not a size. Write it like 1280x800.")
    return {"width": int(found[1]), "height": int(found[2])}


def given(**fields: object) -> dict[str, object]:
    """A request's body, without the options that were left out."""
    return {name: value for name, value in fields.items() if value is not None}


def pairs(written: list[str], flag: str, example: str = "job=crawl") -> dict[str, str]:
    if not all("=" in pair for pair in written):
        raise Mistake(f"A {flag} is not a pair. Write it like {example}.")
    return dict(pair.split("=", 1) for pair in written)


def secret_from_input(name: str) -> str:
    """Unechoed on a terminal. From a pipe or a file, all but a byte-order mark and the last line end."""
    if sys.stdin.isatty():
        return getpass.getpass(f"{name}: ")
    try:
        return re.sub(r"\r?\n\Z", "", sys.stdin.buffer.read(_LONGEST_SECRET).decode("utf-8-sig"))
    except UnicodeDecodeError:
        raise Mistake("Standard input is not text in UTF-8.") from None
