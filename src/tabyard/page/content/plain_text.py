"""Turns the HTML that the reader builds into plain text. It is not for HTML from anywhere else."""

import html
import re

_BLOCK = (
    "address|article|aside|blockquote|br|caption|dd|details|div|dl|dt|figcaption|figure|footer|h[1-6]|header"
    "|hr|li|main|nav|ol|p|section|summary|table|tr|ul"
)
_CODE = re.compile(r"<pre>(.*?)</pre>", re.DOTALL)
_TAG = re.compile(r"<[^>]*>")
_STEPS = [
    (re.compile(rf"</?(?:{_BLOCK})\b[^>]*>"), "\n"),
    (re.compile(r"</t[dh]>(?=<t[dh])"), "\t"),
    (re.compile(r"<sup\b[^>]*>"), "^"),
    (re.compile(r"<sub\b[^>]*>"), "_"),
    (re.compile(r"</?del\b[^>]*>"), "~~"),
    (re.compile(r"<rt\b[^>]*>(.*?)</rt>"), r"(\1)"),
    (re.compile(r'<img\b[^>]*? alt="([^"]+)"[^>]*>'), r" \1 "),
    (_TAG, ""),
    (re.compile(r"  +"), " "),
    (re.compile(r" ?\n[ \n]*"), "\n"),
]


def plain_text(markup: str) -> str:
    """A line for each block, a tab between cells, and code as it was written."""
    parts = _CODE.split(markup)
    for position, part in enumerate(parts):
        is_code = position % 2
        for pattern, replacement in [(_TAG, "")] if is_code else _STEPS:
            part = pattern.sub(replacement, part)
        parts[position] = part if is_code else part.strip(" \n")
    return html.unescape("\n".join(filter(None, parts)))
