"""The manual as a reader meets it: its links lead somewhere, and its first examples run."""

import asyncio
import functools
import re
from pathlib import Path
from urllib.parse import unquote, urlsplit

import pytest
from markdown_it import MarkdownIt

from benchmarks import chart

ROOT = Path(__file__).parents[1]
SOURCE = ROOT / "src/tabyard"
PAGES = [ROOT / "README.md", ROOT / "CONTRIBUTING.md", *sorted((ROOT / "docs").glob("*.md"))]


def parse(page):
    return MarkdownIt("commonmark").enable("table").parse(page.read_text())


def links(page):
    for block in parse(page):
        for token in block.children or ():
            address = token.attrGet("href") or token.attrGet("src")
            if address and not (link := urlsplit(unquote(address))).scheme:
                yield (page.parent / link.path).resolve() if link.path else page, link.fragment


@functools.cache
def anchors(page):
    """As GitHub makes them from headings."""
    tokens = parse(page)
    headings = [tokens[at + 1] for at, token in enumerate(tokens) if token.type == "heading_open"]
    texts = ("".join(part.content for part in heading.children) for heading in headings)
    return {re.sub(r"[^\w -]", "", text).lower().replace(" ", "-") for text in texts}


def test_every_link_leads_to_a_file_and_a_heading():
    broken = [
        f"{page.name} to {target.name}#{anchor}"
        for page in PAGES
        for target, anchor in links(page)
        if not target.exists() or (anchor and anchor not in anchors(target))
    ]

    assert broken == []


def test_the_readme_links_every_page():
    assert set(PAGES[1:]) - {target for target, _ in links(PAGES[0])} == set()


@pytest.mark.parametrize("page", ["CONTRIBUTING.md", "docs/architecture.md"])
def test_the_files_that_a_page_names_exist(page):
    named = re.findall(r"`(\w+/[\w/.]*)`", (ROOT / page).read_text())

    assert named
    assert [path for path in named if not any((top / path).exists() for top in (ROOT, SOURCE))] == []


def test_the_manual_lists_every_background_job():
    declared = re.findall(
        r'Job\(\s*"(\w+)",[^=]+=([\d.]+),\s*deadline=(\d+)', (SOURCE / "server/jobs.py").read_text()
    )
    listed = re.findall(r"`(\w+)` \|.*\| ([\d.]+) s \| (\d+) s \|", (ROOT / "docs/operations.md").read_text())

    assert declared
    assert sorted(listed) == sorted(declared)


def test_the_chart_shows_the_tables_figures():
    assert chart.CHART.read_text("utf-8") == chart.draw(chart.PAGE.read_text("utf-8"))


@pytest.mark.parametrize(
    ("page", "printed"),
    [
        ("README.md", "Example\n"),
        ("docs/sessions.md", "[1440, 'de-DE']\n"),
        ("docs/agent-tools.md", "There is more."),
        ("docs/quick-actions.md", "[Learn more]("),
        ("docs/connecting.md", "Example\n"),
        ("docs/context.md", "dark\n"),
        ("docs/files.md", "/files/notes.txt b'Hello'\n"),
    ],
)
@pytest.mark.light
async def test_the_first_python_example_runs(page, printed, server, site, monkeypatch, capsys):
    site.pages |= {"/": "<title>Example</title><a href=/more>Learn more</a>", "/more": "There is more."}
    for prefix, url in (("STEEL", "BASE_URL"), ("TABYARD", "URL")):
        monkeypatch.setenv(f"{prefix}_{url}", server.url)
        monkeypatch.setenv(f"{prefix}_API_KEY", server.key)
    example = next(token.content for token in parse(ROOT / page) if token.info == "python")

    await asyncio.to_thread(exec, example.replace("https://example.com", site.url()), {})

    assert printed in capsys.readouterr().out
