"""Turns the fields of an upload, in whatever order they come, into a stored file."""

import contextlib
import re
from collections.abc import AsyncIterable, AsyncIterator
from dataclasses import dataclass
from email.message import EmailMessage

from tabyard.core.errors import INVALID_REQUEST, UNKNOWN_FIELD
from tabyard.core.paths import clean_path, safe_name
from tabyard.egress.fetch import fetch
from tabyard.egress.network import UNREACHABLE, Dialler
from tabyard.files.folders import File, Folder
from tabyard.files.service import Draft, Files

_URL = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*://")
_LONGEST_DISPOSITION = 2048


@dataclass(frozen=True)
class Contents:
    name: str
    """What their source calls them, unchecked."""
    chunks: AsyncIterable[bytes]


@dataclass(frozen=True)
class Source:
    """How a URL is fetched."""

    dialler: Dialler
    ca_certificates: tuple[str, ...] = ()


Field = tuple[str, str | Contents]


async def upload(files: Files, folder: Folder, fields: AsyncIterable[Field], web: Source) -> File:
    """Stores the file that an upload's fields describe.

    `file` is contents, a URL to fetch, or the path of a project file. `path` is optional.
    """
    texts: dict[str, str] = {}
    seen: set[str] = set()
    async with contextlib.AsyncExitStack() as stack:

        async def receive(contents: Contents) -> tuple[Draft, str]:
            draft = await stack.enter_async_context(files.draft(folder, contents.chunks))
            return draft, safe_name(contents.name, "upload")

        received = None
        async for name, value in fields:
            _check_field(name, value, seen)
            if isinstance(value, Contents):
                received = await receive(value)
            else:
                texts[name] = value.strip()
                _destination(texts.get("path", ""), "file")  # A bad path need not wait for the contents.
        if received is None:
            async with _named_source(files, folder, texts.get("file", ""), web) as contents:
                received = await receive(contents)
        draft, own_name = received
        return await files.save(draft, _destination(texts.get("path", ""), own_name))


def _check_field(name: str, value: str | Contents, seen: set[str]) -> None:
    if name not in ("file", "path"):
        raise UNKNOWN_FIELD(
            f"An upload takes the fields file and path, and not {name[:64]}.", param=name[:64]
        )
    if name in seen:
        raise INVALID_REQUEST(f"{name} is given twice. Upload one file at a time.", param=name)
    if name == "path" and isinstance(value, Contents):
        raise INVALID_REQUEST("path must be text, not a file.", param="path")
    seen.add(name)


def _destination(path: str, own_name: str) -> str:
    """No path, or one that ends in a slash, leaves the file its own name."""
    return clean_path(path + own_name if not path or path.endswith("/") else path)


@contextlib.asynccontextmanager
async def _named_source(files: Files, folder: Folder, text: str, web: Source) -> AsyncIterator[Contents]:
    if not text:
        raise INVALID_REQUEST("file is required: a file, a URL or the path of a project file.", param="file")
    if not _URL.match(text):
        source = await files.find(Folder(folder.project_id), text, param="file")
        yield Contents(source.name, files.read(source))
        return
    async with fetch(web.dialler, text, web.ca_certificates) as response:
        if not response.is_success:
            raise UNREACHABLE(
                f"{response.url.host} answered {response.status_code} for the file.", param="file"
            )
        if int(response.headers.get("content-length", 0)) > files.max_bytes:
            raise files.too_large()
        name = _suggested_name(response.headers.get("content-disposition", ""))
        yield Contents(name or response.url.path, response.aiter_bytes())


def _suggested_name(disposition: str) -> str | None:
    # The parser takes quadratic time, and meets malformed text with exceptions of many kinds.
    with contextlib.suppress(Exception):
        headers = EmailMessage()
        headers["Content-Disposition"] = " ".join(disposition[:_LONGEST_DISPOSITION].split())
        return headers.get_filename()
    return None
