"""Reads a multipart form as it arrives. Starlette's reader would spool files to disk, unsealed."""

import re
from collections import deque
from collections.abc import AsyncIterator
from urllib.parse import unquote

from python_multipart.exceptions import FormParserError
from python_multipart.multipart import MultipartParser, parse_options_header
from starlette.requests import Request

from tabyard.core.errors import INVALID_REQUEST
from tabyard.files.uploads import Contents, Field

MAX_FIELDS = 32
MAX_TEXT_BYTES = 16 * 1024
ENVELOPE_BYTES = 4 * MAX_TEXT_BYTES
"""Room in a body for all that is not the file itself."""

# RFC 8187. .NET sends it for a name outside ASCII, beside a `filename` that is unreadable.
_ENCODED_NAME = re.compile(r""";\s*filename\*="?(utf-8|iso-8859-1)'[\w-]*'([^;\s"]+)""", re.IGNORECASE)
_Headers = dict[bytes, bytes]


async def form_fields(request: Request, max_body_bytes: int) -> AsyncIterator[Field]:
    """Each field in turn. A file's contents must be read to their end before the next field is asked for."""
    media_type, options = parse_options_header(request.headers.get("content-type"))
    if media_type.lower() != b"multipart/form-data" or not options.get(b"boundary"):
        raise INVALID_REQUEST("Send a multipart/form-data body with a field named file.", param="file")
    try:
        parts = _Parts(options[b"boundary"], request.stream(), max_body_bytes)
    except FormParserError:
        raise INVALID_REQUEST("The multipart boundary is too long.") from None
    count = 0
    while isinstance(headers := await parts.next_event(), dict):
        if (count := count + 1) > MAX_FIELDS:
            raise INVALID_REQUEST(f"A multipart body may hold at most {MAX_FIELDS} fields.")
        _, disposition = parse_options_header(headers.get(b"content-disposition"))
        name = disposition.get(b"name", b"").decode(errors="replace")
        if encoded := _ENCODED_NAME.search(headers.get(b"content-disposition", b"").decode(errors="replace")):
            yield name, Contents(unquote(encoded[2], encoded[1]), parts.body())
        elif (filename := disposition.get(b"filename")) is not None:
            # Browsers and both SDKs write a quotation mark in a file's name as %22.
            yield name, Contents(filename.decode(errors="replace").replace("%22", '"'), parts.body())
        else:
            yield name, await _text(name[:64], parts.body())


async def _text(name: str, chunks: AsyncIterator[bytes]) -> str:
    data = b""
    async for chunk in chunks:
        data += chunk
        if len(data) > MAX_TEXT_BYTES:
            break
    else:
        try:
            return data.decode()
        except UnicodeDecodeError:
            pass
    raise INVALID_REQUEST(
        f"{name} has no filename, so it must be text in UTF-8, of {MAX_TEXT_BYTES} bytes at most.",
        param=name,
    )


class _Parts:
    """Turns the parser's callbacks into events to pull: a part's headers, its data, and None at each end."""

    def __init__(self, boundary: bytes, body: AsyncIterator[bytes], max_bytes: int) -> None:
        self._body = body
        self._room = max_bytes
        self._events: deque[_Headers | bytes | None] = deque()
        self._headers: _Headers = {}
        self._name = bytearray()
        self._value = bytearray()
        self._parser = MultipartParser(
            boundary,
            {
                "on_header_field": lambda data, start, end: self._name.extend(data[start:end]),
                "on_header_value": lambda data, start, end: self._value.extend(data[start:end]),
                "on_header_end": self._header_ended,
                "on_headers_finished": self._headers_ended,
                "on_part_data": lambda data, start, end: self._events.append(bytes(data[start:end])),
                "on_part_end": lambda: self._events.append(None),
                "on_end": lambda: self._events.append(None),
            },
        )

    async def next_event(self) -> _Headers | bytes | None:
        while not self._events:
            if self._room < 0:
                raise INVALID_REQUEST("The multipart body holds too much besides its file.")
            if (chunk := await anext(self._body, None)) is None:
                raise INVALID_REQUEST("The multipart body is empty, or ends before its closing boundary.")
            self._room -= len(chunk)
            try:
                self._parser.write(chunk)
            except FormParserError:
                raise INVALID_REQUEST("The multipart body is malformed.") from None
        return self._events.popleft()

    async def body(self) -> AsyncIterator[bytes]:
        while isinstance(data := await self.next_event(), bytes):
            yield data

    def _header_ended(self) -> None:
        self._headers[bytes(self._name).lower()] = bytes(self._value)
        self._name.clear()
        self._value.clear()

    def _headers_ended(self) -> None:
        self._events.append(self._headers)
        self._headers = {}
