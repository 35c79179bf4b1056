"""The formats of an export, each with its writer and its kind of file."""

from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum

from tabyard.timelines.exports.har import write_har
from tabyard.timelines.exports.markdown import write_markdown
from tabyard.timelines.exports.playwright import write_python, write_typescript
from tabyard.timelines.exports.source import Source


class ExportFormat(StrEnum):
    HAR = "har"
    MARKDOWN = "markdown"
    PLAYWRIGHT_PYTHON = "playwright-python"
    PLAYWRIGHT_TYPESCRIPT = "playwright-typescript"


@dataclass(frozen=True)
class Exporter:
    label: str
    suffix: str
    media_type: str
    write: Callable[[Source], str]


EXPORTERS = {
    ExportFormat.HAR: Exporter("HAR", "har", "application/json", write_har),
    ExportFormat.MARKDOWN: Exporter("Markdown", "md", "text/markdown", write_markdown),
    ExportFormat.PLAYWRIGHT_PYTHON: Exporter("Playwright, Python", "py", "text/plain", write_python),
    ExportFormat.PLAYWRIGHT_TYPESCRIPT: Exporter(
        "Playwright, TypeScript", "ts", "text/plain", write_typescript
    ),
}
