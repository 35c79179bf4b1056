"""The types for a page's extracted content. Names become Steel's when they are written by alias."""

from enum import StrEnum

from pydantic import ConfigDict, JsonValue
from pydantic.alias_generators import to_camel

from tabyard.core.spec import Message


class Format(StrEnum):
    HTML = "html"
    CLEANED_HTML = "cleaned_html"
    MARKDOWN = "markdown"
    READABILITY = "readability"


class _Camel(Message):
    model_config = ConfigDict(alias_generator=to_camel, validate_by_name=True)


class Link(Message):
    url: str
    text: str


class Metadata(_Camel):
    title: str | None = None
    description: str | None = None
    language: str | None = None
    author: str | None = None
    keywords: str | None = None
    canonical: str | None = None
    favicon: str | None = None
    article_author: str | None = None
    published_time: str | None = None
    modified_time: str | None = None
    og_title: str | None = None
    og_description: str | None = None
    og_image: str | None = None
    og_url: str | None = None
    og_site_name: str | None = None
    json_ld: list[JsonValue] = []  # noqa: RUF012


class Article(_Camel):
    """The page's main text, under the names that Mozilla's Readability uses."""

    title: str
    content: str
    text_content: str
    length: int
    excerpt: str
    byline: str | None = None
    site_name: str | None = None
    lang: str | None = None
    published_time: str | None = None


class Content(Message):
    """Holds the formats that were asked for."""

    html: str | None = None
    cleaned_html: str | None = None
    markdown: str | None = None
    readability: Article | None = None


class Reading(Message):
    content: Content
    links: list[Link]
    metadata: Metadata
    has_article: bool = True
    """If not, the readability format holds the whole page."""
    warnings: list[str] = []  # noqa: RUF012
