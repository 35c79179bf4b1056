"""Converts a page to the formats that the tools offer."""

from collections.abc import Collection
from dataclasses import dataclass

from tabyard.page.agent.reading import PageRead
from tabyard.page.content.converter import converter
from tabyard.page.content.models import Article, Format
from tabyard.tools.answers import Data, written


@dataclass(frozen=True)
class Wanted:
    formats: Collection[str]
    main_only: bool = False

    @property
    def sources(self) -> tuple[Format, ...]:
        """What to ask of the browser. The whole page is there for when no article is found."""
        needed = {
            Format.MARKDOWN: "markdown" in self.formats,
            Format.HTML: "html" in self.formats or "rawHtml" in self.formats,
            Format.READABILITY: self.main_only and not {"markdown", "html", "text"}.isdisjoint(self.formats),
        }
        return tuple(source for source, is_needed in needed.items() if is_needed)

    async def of(self, page: PageRead) -> Data:
        whole = page.reading.content
        offered: Data = {
            "markdown": whole.markdown,
            "html": whole.html,
            "rawHtml": whole.html,
            "text": page.text,
        }
        if article := _article(page):
            offered |= {"html": article.content, "text": article.text_content}
            if "markdown" in self.formats:
                offered |= await converter.convert(article.content, [Format.MARKDOWN])
        if "links" in self.formats:
            offered["links"] = links(page)
        offered["metadata"] = metadata = written(page.reading.metadata)
        offered["json"] = {
            "title": page.title,
            "metadata": {name: value for name, value in metadata.items() if name != "jsonLd"},
            "structuredData": metadata["jsonLd"],
        }
        return {name: offered[name] for name in self.formats}


def extraction_method(page: PageRead) -> str:
    return "readability" if _article(page) else "full_page"


def links(page: PageRead) -> list[Data]:
    return [{"href": link.url, "text": link.text} for link in page.reading.links]


def _article(page: PageRead) -> Article | None:
    article = page.reading.content.readability
    return article if article and article.text_content and page.reading.has_article else None
