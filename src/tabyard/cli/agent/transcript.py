"""Prints the answers that `tabyard browse` gets, and saves their pictures."""

import base64
import itertools
import json
import re
import sys
from pathlib import Path
from typing import Any

from tabyard.api.mcp.text import Data, as_text, pictures
from tabyard.cli.output import Mistake, note

# Controls but for tab and line feed, and what reorders a line. Joiners and odd spaces belong to the text.
_UNSAFE = re.compile("[\x00-\x08\x0b-\x1f\x7f-\x9f\u202a-\u202e\u2066-\u2069]")


def harmless(text: str) -> str:
    """A page's text with the characters that could command a terminal spelt out."""
    return _UNSAFE.sub(lambda found: found[0].encode("unicode_escape").decode(), text.replace("\r\n", "\n"))


def show_reply(data: Data, warnings: list[str], step: Data, *, aside: bool) -> None:
    # The session is gone by the time anyone could use its ID.
    text = as_text({name: value for name, value in data.items() if name != "sessionId"}, warnings, step)
    print(harmless(text), end="\n\n", file=sys.stderr if aside else sys.stdout, flush=True)


def show_content(data: Data, warnings: list[str]) -> None:
    """Prints a page's content.

    One format alone is printed bare, so that the output is a file of that kind.
    """
    for warning in warnings:
        note(f"Warning: {warning}")
    content: dict[str, Any] = data.get("content") or {}
    if len(content) == 1:
        [only] = content.values()
        print(harmless(only) if isinstance(only, str) else json.dumps(only, indent=2))
    else:
        show_reply(data, [], {}, aside=False)


def save_pictures(data: Data, folder: Path) -> None:
    for picture in pictures(data):
        ending = "jpeg" if picture["format"] == "jpeg" else "png"
        names = (folder / f"screenshot-{number}.{ending}" for number in itertools.count(1))
        try:
            folder.mkdir(parents=True, exist_ok=True)
            path = next(name for name in names if not name.exists())
            with path.open("xb") as file:
                file.write(base64.b64decode(picture["data"]))
        except OSError as error:
            raise Mistake(f"A screenshot cannot be saved in {folder}: {error.strerror}.") from None
        note(f"Saved {path}")
