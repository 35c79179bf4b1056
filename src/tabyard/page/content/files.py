"""Reads documents that are not web pages: PDFs, and text such as CSV, JSON and XML."""

import asyncio
import base64
import html
import mimetypes
from dataclasses import dataclass, field

from tabyard.cdp import CdpError
from tabyard.core.errors import TOO_LARGE
from tabyard.core.settings import MB
from tabyard.page.capture import read_stream
from tabyard.page.content.converter import converter
from tabyard.page.navigation import NAVIGATION_FAILED
from tabyard.page.tabs import Download, Tab

PDF = "application/pdf"
MAX_FILE_BYTES = 50 * MB
MAX_TEXT_BYTES = 16 * MB
_TEXT_TYPES = ("json", "xml", "csv", "yaml", "javascript")
_PDF_HEADER_BYTES = 1024


@dataclass(frozen=True)
class Document:
    """What was found at an address, before it is converted."""

    html: str
    text: str | None = None
    """A text file's content, which needs no conversion."""
    title: str | None = None
    warnings: list[str] = field(default_factory=list)


def text_document(text: str) -> Document:
    return Document(f"<pre>{html.escape(text)}</pre>" if text else "", text)


async def downloaded_document(download: Download, name: str, data: bytes) -> Document:
    if b"%PDF-" in data[:_PDF_HEADER_BYTES]:
        return await _pdf_document(data)
    # Servers often call every download application/octet-stream.
    types = [download.mime_type, mimetypes.guess_type(name)[0] or ""]
    if not any(each.startswith("text/") or each.endswith(_TEXT_TYPES) for each in types):
        raise NAVIGATION_FAILED(
            f"The address answered with a file to download ({download.mime_type[:100]}), which is neither a "
            "PDF nor text."
        )
    if len(data) > MAX_TEXT_BYTES:
        raise TOO_LARGE(f"The file is larger than the limit of {MAX_TEXT_BYTES // MB} MB for text.")
    try:
        text = await asyncio.to_thread(data.decode, download.charset or "utf-8")
    except (LookupError, UnicodeError):
        text = await asyncio.to_thread(data.decode, errors="replace")
        damage = "Some letters are lost: the file is in neither UTF-8 nor a character set that is stated."
        return Document(text_document(text).html, text, warnings=[damage])
    return text_document(text.removeprefix("\ufeff"))


async def shown_pdf(tab: Tab) -> Document:
    """Chrome's viewer gives no script its text, so the file is loaded again, from the cache if it can be."""
    channel = tab.channel
    options = {"disableCache": False, "includeCredentials": True}
    try:
        loaded = await channel.send(
            "Network.loadNetworkResource", {"frameId": tab.id, "url": tab.url, "options": options}
        )
    except CdpError:
        loaded = {"resource": {}}
    if not (stream := loaded["resource"].get("stream")):
        return Document("", warnings=["The page is a PDF, which could not be loaded again to be read."])
    return await _pdf_document(await read_stream(channel, stream, "The PDF", MAX_FILE_BYTES))


async def _pdf_document(data: bytes) -> Document:
    encoded = await asyncio.to_thread(base64.b64encode, data)
    return Document(**(await converter.convert(encoded.decode(), ["pdf"]))["pdf"])
