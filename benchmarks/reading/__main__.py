"""python -m benchmarks.reading [--pages N] [--worst N] FOLDER…

Each folder is a built site, such as the HTML of a documentation package. It needs `pip install trafilatura`.
"""

import argparse
import asyncio
import html
import importlib
import mimetypes
import random
import re
from collections import Counter
from dataclasses import dataclass
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from markdown_it import MarkdownIt

from benchmarks.bench import Bench, opened
from tests.support.site import Reply

_VISIBLE = Path(__file__).with_name("visible.js").read_text()
_MARKDOWN = MarkdownIt("commonmark", {"html": False}).enable(["table", "strikethrough"])
_INLINE_TAG = re.compile(r"</?(a|code|em|s|strong)\b[^>]*>")


@dataclass
class Score:
    page: str
    shown: int
    written: int
    lost: Counter[str]
    added: Counter[str]


class Folder(dict[str, Any]):
    """The pages of a test site, read from files."""

    def __init__(self, root: Path) -> None:
        self.root = root

    def get(self, path: str, missing: Any = None) -> Any:
        file = self.root / unquote(path).lstrip("/")
        kind = mimetypes.guess_type(file)[0] or "application/octet-stream"
        return Reply(file.read_bytes(), headers={"Content-Type": kind}) if file.is_file() else missing


def sample(root: Path, count: int) -> list[Path]:
    files = sorted(each for each in root.rglob("*.html") if each.stat().st_size > 2000)
    return random.Random(1).sample(files, min(count, len(files)))


def words(text: str) -> Counter[str]:
    return Counter(re.findall(r"[^\W_]+", text.replace("\u00ad", "").replace("\u200b", "").casefold()))


def score(page: str, visible: dict[str, str], markdown: str) -> Score:
    """The Markdown is drawn first, so that its addresses and markers are not taken for words."""
    drawn = _INLINE_TAG.sub("", _MARKDOWN.render(markdown)).replace("&lt;br&gt;", " ")
    shown, written = words(visible["text"]), words(html.unescape(re.sub(r"<[^>]*>", " ", drawn)))
    return Score(
        page, shown.total(), written.total(), shown - written, written - shown - words(visible["also"])
    )


def row(name: str, scores: list[Score]) -> str:
    lost = sum(each.lost.total() for each in scores) / sum(each.shown for each in scores)
    added = sum(each.added.total() for each in scores) / sum(each.written for each in scores)
    return f"| {name} | {len(scores)} | {1 - lost:.2%} | {added:.2%} |"


async def read_site(bench: Bench, root: Path, count: int) -> tuple[list[Score], list[Score]]:
    trafilatura = importlib.import_module("trafilatura")
    bench.site.pages = Folder(root)
    session = await bench.post("/v1/sessions", timeout=3_600_000, tabyard={"kind": "shell"})
    browser = await bench.playwright.chromium.connect_over_cdp(session["websocketUrl"])
    page, ours, theirs = browser.contexts[0].pages[0], [], []
    call = {"session_id": session["id"], "max_inline_chars": 10_000_000}
    for file in sample(root, count):
        visit = {
            "type": "navigate",
            "url": bench.site.url(f"/{quote(str(file.relative_to(root)))}"),
            "waitUntil": "load",
        }
        await bench.post("/api/v1/tools/browser_session", operation="act", actions=[visit], **call)
        read = (await bench.post("/api/v1/tools/browser_session", operation="read", **call))["data"]
        rival = trafilatura.extract(await page.content(), output_format="markdown", favor_recall=True)
        visible = await page.evaluate(_VISIBLE)
        ours.append(score(str(file), visible, read["content"]["markdown"]))
        theirs.append(score(str(file), visible, rival or ""))
    await bench.post(f"/v1/sessions/{session['id']}/release")
    return ours, theirs


async def run(folders: list[Path], count: int, worst: int) -> None:
    print(
        "| Markdown of | Pages | Visible words that it has | Its words that are not on the page "
        "|\n|---|---|---|---|"
    )
    all_ours: list[Score] = []
    all_theirs: list[Score] = []
    async with opened(1, warm=0) as bench:
        for folder in folders:
            ours, theirs = await read_site(bench, folder, count)
            print(row(f"Tabyard, {folder}", ours), flush=True)
            all_ours, all_theirs = all_ours + ours, all_theirs + theirs
    print(row("Tabyard", all_ours), row("trafilatura", all_theirs), sep="\n")
    all_ours.sort(key=lambda each: -(each.lost.total() + each.added.total()) / (each.shown + 100))
    for each in all_ours[:worst]:
        print(f"\n{each.page}: {each.shown} words")
        print(
            f"  lost {each.lost.total()}: {each.lost.most_common(12)}\n  added {each.added.total()}: "
            f"{each.added.most_common(12)}"
        )


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("folders", nargs="+", type=Path, metavar="FOLDER")
parser.add_argument("--pages", type=int, default=30, help="from each folder, chosen with a fixed seed")
parser.add_argument("--worst", type=int, default=10, help="pages to describe")
arguments = parser.parse_args()
asyncio.run(run(arguments.folders, arguments.pages, arguments.worst))
