"""Loads the styles, scripts and font. Their address changes with their contents, so browsers keep them."""

import functools
import hashlib
from pathlib import Path

_FOLDER = Path(__file__).with_name("static")
MEDIA_TYPES = {".css": "text/css", ".js": "text/javascript", ".svg": "image/svg+xml", ".woff2": "font/woff2"}


@functools.cache
def assets() -> dict[str, bytes]:
    found = sorted(path for path in _FOLDER.rglob("*") if path.suffix in MEDIA_TYPES)
    return {path.relative_to(_FOLDER).as_posix(): path.read_bytes() for path in found}


@functools.cache
def version() -> str:
    return hashlib.sha256(b"".join(assets().values())).hexdigest()[:12]
