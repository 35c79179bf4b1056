"""The converter's child process: one line of JSON in, one out. Any failure ends it.

Each library is imported when its format is first asked for, since that takes far
longer than a page takes to convert.
"""

import base64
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
        br_in_tables=True,
        sub_symbol="~",
        sup_symbol="^",
        # Preprocessing drops forms, and some sites wrap the whole page in one.
        preprocessing=PreprocessingOptions(enabled=False),
    )
    return convert(html, options).content or ""


def readability(html: str) -> dict[str, str] | None:
    import lxml.html

    from tabyard.page.content.article import find_article
    from tabyard.page.content.plain_text import plain_text

    body = lxml.html.document_fromstring(html, parser=lxml.html.HTMLParser(huge_tree=True)).body
    if body is None or not (parts := find_article(body)):
        return None
    content = "".join(lxml.html.tostring(part, encoding="unicode", with_tail=False) for part in parts)
    content = f"<div>{content.removeprefix('<body>').removesuffix('</body>')}</div>"
    title = next((heading.text_content() for part in parts for heading in part.iter("h1")), "")
    return {"title": " ".join(title.split()), "content": content, "text_content": plain_text(content)}


def pdf(encoded: str) -> dict[str, object]:
    from tabyard.page.content.pdf import read_pdf

    # It leaves a quarter of the time, so that a long file is cut short and not lost.
    return read_pdf(base64.b64decode(encoded), 0.75 * signal.getitimer(signal.ITIMER_REAL)[0] - 1)


CONVERSIONS = {"cleaned_html": cleaned_html, "markdown": markdown, "readability": readability, "pdf": pdf}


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
