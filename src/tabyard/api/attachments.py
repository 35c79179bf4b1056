"""Sends a file as a download. Its contents may come from any web page, so a browser must never run them."""

import mimetypes
import re
from collections.abc import AsyncGenerator
from urllib.parse import quote

from fastapi.responses import StreamingResponse

from tabyard.api.streams import begun

_SHOWN = ("image/png", "image/jpeg", "image/webp", "application/pdf")
_OPAQUE = "application/octet-stream"


async def attachment(
    name: str, chunks: AsyncGenerator[bytes], size: int | None = None, *, show: bool = False
) -> StreamingResponse:
    """With `show`, an image or a PDF opens in a browser instead of being saved."""
    media_type = mimetypes.guess_type(f"/{name}")[0]
    # Steel's SDKs parse an answer that says it is JSON, and a page could load one that says it is script.
    media_type = media_type if media_type in (*_SHOWN, "application/zip") else _OPAQUE
    headers = download_headers(name, "inline" if show and media_type in _SHOWN else "attachment")
    if size is not None:
        headers["Content-Length"] = str(size)
    return StreamingResponse(await begun(chunks), media_type=media_type, headers=headers)


def download_headers(name: str, disposition: str = "attachment") -> dict[str, str]:
    plain_name = re.sub(r"[^\w .()+,=@-]", "_", name, flags=re.ASCII)
    headers = {
        "Content-Disposition": f"{disposition}; filename=\"{plain_name}\"; filename*=UTF-8''{quote(name)}",
        "X-Content-Type-Options": "nosniff",
        "Cache-Control": "private, no-store",
        "Referrer-Policy": "no-referrer",
    }
    if disposition == "attachment":
        headers["Content-Security-Policy"] = "sandbox; default-src 'none'"
    return headers
