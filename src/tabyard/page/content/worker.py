"""The converter's child process: one line of JSON in, one out. Any failure ends it.

Each library is imported when its format is first asked for, since readability alone takes far
longer to import than a page takes to convert.
"""

import contextlib
import json
import os
import resource
import select
import signal
import sys
import threading


def cleaned_html(html: str) -> str:
    import lxml.etree
    import lxml.html

    document = lxml.html.document_fromstring(html, parser=lxml.html.HTMLParser(huge_tree=True))
    lxml.etree.strip_attributes(document, "class")
    return lxml.html.tostring(document, encoding="unicode")


def markdown(html: str) -> str:
    from html_to_markdown import ConversionOptions, PreprocessingOptions, convert

    options = ConversionOptions(
        extract_metadata=False,
        compact_tables=True,
        hidden_content="reachable",
        # Preprocessing drops forms, and some sites wrap the whole page in one.
        preprocessing=PreprocessingOptions(enabled=False),
    )
    return convert(html, options).content or ""


def readability(html: str) -> dict[str, str]:
    import lxml.html
    from readability import Document

    document = Document(html)
    title = document.short_title()
    content = document.summary(html_partial=True)
    article = lxml.html.fragment_fromstring(content, create_parent=True)
    for block in article.iter("p", "div", "li", "tr", "br", "pre", "h1", "h2", "h3", "h4", "h5", "h6"):
        block.tail = "\n" + (block.tail or "")
    for cell in article.iter("td", "th"):
        cell.tail = " " + (cell.tail or "")
    lines = (" ".join(line.split()) for line in article.text_content().splitlines())
    return {"title": title, "content": content, "text_content": "\n".join(filter(None, lines))}


CONVERSIONS = {"cleaned_html": cleaned_html, "markdown": markdown, "readability": readability}


def exit_with_server() -> None:
    watch = select.poll()
    watch.register(sys.stdin, select.POLLHUP)
    watch.poll()
    os._exit(0)


def main(seconds: float, memory_mb: int) -> None:
    threading.Thread(target=exit_with_server, daemon=True).start()
    resource.setrlimit(resource.RLIMIT_CORE, (0, 0))
    with contextlib.suppress(ValueError):  # macOS refuses this limit.
        resource.setrlimit(resource.RLIMIT_DATA, (memory_mb << 20, memory_mb << 20))
    for line in sys.stdin.buffer:
        # The server stops a slow conversion first. This ends one that outlives it inside native code.
        signal.setitimer(signal.ITIMER_REAL, seconds + 1)
        request = json.loads(line)
        answer = {name: CONVERSIONS[name](request["html"]) for name in request["formats"]}
        signal.setitimer(signal.ITIMER_REAL, 0)
        sys.stdout.buffer.write(json.dumps(answer, ensure_ascii=False).encode() + b"\n")
        sys.stdout.buffer.flush()


if __name__ == "__main__":
    main(float(sys.argv[1]), int(sys.argv[2]))
