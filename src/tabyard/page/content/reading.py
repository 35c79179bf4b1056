"""Reads the document that a tab shows, as a person sees it."""

import asyncio
import contextlib
import html
import re
from collections.abc import Awaitable, Callable, Collection
from dataclasses import dataclass, field

from pydantic import BaseModel
from pydantic.alias_generators import to_camel

from tabyard.core.errors import TOO_LARGE, TabyardError
from tabyard.page.agent.probe import MAX_FRAMES, DocumentGone, Element, Probe, Probes, script
from tabyard.page.content.converter import converter
from tabyard.page.content.files import (
    MAX_FILE_BYTES,
    PDF,
    Document,
    downloaded_document,
    shown_pdf,
    text_document,
)
from tabyard.page.content.models import Content, Format, Link, Metadata, Reading
from tabyard.page.content.plain_text import plain_text
from tabyard.page.navigation import BLANK
from tabyard.page.tabs import Tab

MAX_CHARACTERS = 16_000_000
NO_ARTICLE = "No article was found, as on a listing or in an application, so this is the whole page."
_EMPTY = "The page shows no text. If it is still drawing itself, wait for something on it and read it again."
_EXCERPT_CHARACTERS = 200
_MAX_LINKS = 10_000
_READ_SECONDS = 20
_FRAME_SECONDS = 5
_FRAME = re.compile(r"<!--frame (\d+)-->")
_READ = script(__package__, "scripts", "read", "controls", "blocks", "rendering")

ReadDownload = Callable[[float, int], Awaitable[tuple[str, bytes]]]
"""Takes the moment at which a download was asked for, and a limit. Answers its name and its content."""


class _Taken(BaseModel, alias_generator=to_camel):
    html: str
    frames: list[int]
    source: str
    file_text: str | None
    content_type: str
    is_error_page: bool
    links: list[Link]
    metadata: Metadata


@dataclass
class _Frames:
    """Reads the frames of one page, within one bound on their number and size."""

    probes: Probes
    room: int
    left: int = MAX_FRAMES
    missed: int = 0
    links: list[Link] = field(default_factory=list)

    async def filled(self, probe: Probe, taken: _Taken) -> str:
        self.room -= len(taken.html)
        self.links += taken.links
        if not taken.frames:
            return taken.html
        inner = await asyncio.gather(*(self._read(Element(probe, each)) for each in taken.frames))
        by_id = dict(zip(map(str, taken.frames), inner, strict=True))
        return _FRAME.sub(lambda found: f"<div>{by_id[found[1]]}</div>", taken.html)

    async def _read(self, owner: Element) -> str:
        self.left -= 1
        if self.left >= 0:
            with contextlib.suppress(DocumentGone, TabyardError, TimeoutError):
                async with asyncio.timeout(_FRAME_SECONDS):
                    probe = await self.probes.inside(owner)
                    taken = await _take(probe, self.room)
                if taken.content_type != PDF and not taken.is_error_page and len(taken.html) <= self.room:
                    return await self.filled(probe, taken) or text_document(taken.file_text or "").html
        self.missed += 1
        return ""


async def read_page(
    tab: Tab, probes: Probes, formats: Collection[Format], read_download: ReadDownload | None = None
) -> tuple[Reading, str]:
    """Answers the formats, and the plain text. A tab that was sent to a download reads as that file."""
    if tab.download and tab.url == BLANK and read_download:
        name, data = await read_download(tab.download.began, MAX_FILE_BYTES)
        file = await downloaded_document(tab.download, name, data)
        return await _converted(file, formats, Metadata(title=file.title), [])
    top = await probes.top(tab)
    taken = await _take(top, MAX_CHARACTERS, source=Format.HTML in formats)
    if taken.content_type == PDF:
        file = await shown_pdf(tab)
        return await _converted(file, formats, Metadata(title=file.title), [])
    if taken.file_text is not None:
        return await _converted(text_document(taken.file_text), formats, taken.metadata, [])
    frames = _Frames(probes, MAX_CHARACTERS)
    page = Document(await frames.filled(top, taken))
    if frames.missed:
        page.warnings.append(
            f"{frames.missed} of the page's frames could not be read: a frame may have failed to load, be "
            f"busy or show a PDF, and only the first {MAX_FRAMES} are read."
        )
    if len(frames.links) >= _MAX_LINKS:
        page.warnings.append(f"Only the first {_MAX_LINKS:,} links are listed.")
    return await _converted(page, formats, taken.metadata, frames.links[:_MAX_LINKS], source=taken.source)


async def read_source(tab: Tab, probes: Probes, read_download: ReadDownload) -> Reading:
    """The html format alone, which spares the work of finding out what was drawn."""
    if not tab.download:
        taken = await _take(await probes.top(tab), MAX_CHARACTERS, source=True, shown=False)
        if taken.content_type != PDF and taken.file_text is None:
            return Reading(content=Content(html=taken.source), links=taken.links, metadata=taken.metadata)
    return (await read_page(tab, probes, [Format.HTML], read_download))[0]


async def _converted(
    document: Document,
    formats: Collection[Format],
    about: Metadata,
    links: list[Link],
    source: str | None = None,
) -> tuple[Reading, str]:
    """Only a web page has a `source`, and can have an article."""
    is_page, warnings = source is not None, list(document.warnings)
    title = html.escape(about.title or "")
    whole = f"<html><head><title>{title}</title></head><body>{document.html}</body></html>"
    text = await asyncio.to_thread(plain_text, document.html) if document.text is None else document.text
    ready: dict[str, object] = {Format.HTML: whole if source is None else source}
    if document.text is not None:
        ready[Format.MARKDOWN] = document.text
    if not is_page:
        ready[Format.READABILITY] = None
    derived = set(formats) - ready.keys()
    content: dict[str, object] = {name: ready[name] for name in formats if name in ready}
    content |= await converter.convert(whole, derived) if derived else {}
    article = content.get(Format.READABILITY)
    if Format.READABILITY in formats:
        if is_page and not article and text:
            warnings.append(NO_ARTICLE)
        found = article if isinstance(article, dict) else {"content": document.html, "text_content": text}
        content[Format.READABILITY] = _described(found, about)
    if not (text or warnings):
        warnings.append(_EMPTY if is_page else "The file is empty.")
    reading = Reading(
        content=Content.model_validate(content),
        links=links,
        metadata=about,
        has_article=bool(article),
        warnings=warnings,
    )
    return reading, text


def _described(article: dict[str, str], about: Metadata) -> dict[str, object]:
    text = article["text_content"]
    return {
        **article,
        "title": article.get("title") or about.title or "",
        "length": len(text),
        "excerpt": about.description or about.og_description or text[:_EXCERPT_CHARACTERS],
        "byline": about.author or about.article_author,
        "site_name": about.og_site_name,
        "lang": about.language,
        "published_time": about.published_time,
    }


async def _take(probe: Probe, room: int, *, source: bool = False, shown: bool = True) -> _Taken:
    await probe.uncover_roots()
    asked = {"wantSource": source, "wantShown": shown, "maxCharacters": room}
    if (answer := await probe.run(_READ, asked, timeout=_READ_SECONDS)) is None:
        raise TOO_LARGE(f"The page's HTML is longer than the limit of {MAX_CHARACTERS:,} characters.")
    return _Taken.model_validate(answer)
