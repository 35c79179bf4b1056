"""Finds a page's article. It drops what stands around one, and never a part inside it."""

from collections import Counter

from lxml.html import HtmlElement

_TEXT_BLOCKS = ("p", "div", "li", "dd", "blockquote", "pre", "td", "section", "article", "main", "body")
_INLINE = {"b", "br", "code", "del", "em", "i", "ins", "kbd", "mark", "q", "samp", "strong", "sub", "sup"}
_HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
_AROUND = {"nav", "aside", "header", "footer"}
# In UTF-8, so that a sentence in Chinese weighs about as much as one in English.
_SENTENCE_BYTES = 60
_ARTICLE_BYTES = 200
_BYLINE_BYTES = 500
_MARKED_PROSE_SHARE = 0.15
_UNMARKED_PROSE_SHARE = 0.5
_LISTED_ITEMS = 3


def find_article(body: HtmlElement) -> list[HtmlElement] | None:
    """The elements that make up the article, in order. None for a listing or an application."""
    prose = _prose_within(body)
    if prose[body] < _ARTICLE_BYTES:
        return None
    marked = _marked(body, prose)
    root = _innermost(body, prose) if marked is None else marked
    if marked is None:
        _trim(root)
    least_share = _UNMARKED_PROSE_SHARE if marked is None else _MARKED_PROSE_SHARE
    if prose[root] < least_share * _size(root) or _is_listing(root, prose):
        return None
    titles = body.xpath(".//h1[not(ancestor::nav)]")
    return [root] if _has(root, "h1") or not titles else [_with_byline(titles[-1], root), root]


def _with_byline(title: HtmlElement, root: HtmlElement) -> HtmlElement:
    """A title that stands above its article, with the few lines around it."""
    for above in title.iterancestors():
        if above in root.iterancestors() or _has(above, "nav", "ul") or _size(above) > _BYLINE_BYTES:
            break
        title = above
    return title


def _prose_within(body: HtmlElement) -> Counter[HtmlElement]:
    """For each element, how much running text it holds."""
    prose: Counter[HtmlElement] = Counter()
    for block in body.iter(*_TEXT_BLOCKS):
        inline = (child.text_content() for child in block if child.tag in _INLINE)
        own = _bytes(" ".join([block.text or "", *inline, *(child.tail or "" for child in block)]))
        lineage = [block, *block.iterancestors()]
        if (own >= _SENTENCE_BYTES or block.tag == "pre") and not any(
            each.tag in _AROUND for each in lineage
        ):
            prose.update(dict.fromkeys(lineage, own))
    return prose


def _marked(body: HtmlElement, prose: Counter[HtmlElement]) -> HtmlElement | None:
    """What the page itself calls its article, or else its main part, if the text is indeed there."""
    for tag, share in (("article", 0.7), ("main", 0.5)):
        for element in body.iter(tag):
            is_titled = _has(element, "h1") and prose[element] >= _ARTICLE_BYTES
            if prose[element] >= share * prose[body] or (is_titled and len(body.findall(".//h1")) == 1):
                return element
    return None


def _innermost(element: HtmlElement, prose: Counter[HtmlElement]) -> HtmlElement:
    while len(element):
        largest = max(element, key=prose.__getitem__)
        beside = (child for child in element if child is not largest)
        loose_text = _bytes("".join([element.text or "", *(child.tail or "" for child in element)]))
        if (
            largest.tag not in ("div", "section")
            or loose_text
            or not all(_is_around(each, _has(largest, "h1")) for each in beside)
        ):
            break
        element = largest
    return element


def _is_around(element: HtmlElement, title_is_elsewhere: bool) -> bool:
    """A landmark, or a box of links."""
    if element.tag in _AROUND:
        return True
    if element.tag not in ("div", "ul", "hr", "a", "br") or _has(element, "pre"):
        return False
    is_links = sum(map(_size, element.iter("a"))) >= _size(element) / 2
    return is_links and (title_is_elsewhere or not _has(element, "h1"))


def _trim(root: HtmlElement) -> None:
    """Drops what comes before the first of the content, and the landmarks after the last."""
    while (
        len(root) and not (root.text or "").strip() and _is_around(root[0], False) and not _has(root[0], "h1")
    ):
        root[0].drop_tree()
    while len(root) and root[-1].tag in _AROUND and not (root[-1].tail or "").strip():
        root[-1].drop_tree()


def _is_listing(root: HtmlElement, prose: Counter[HtmlElement]) -> bool:
    """Most of its text is in several items, each with a heading that leads to another page."""
    items = {
        next(above for above in heading.iterancestors() if above.tag != "header")
        for heading in root.iter(*_HEADINGS)
        if any("#" not in link.get("href", "#") for link in heading.iter("a"))
    }
    return len(items) >= _LISTED_ITEMS and sum(prose[item] for item in items) > prose[root] / 2


def _size(element: HtmlElement) -> int:
    return _bytes(element.text_content())


def _bytes(text: str) -> int:
    return len(" ".join(text.split()).encode())


def _has(element: HtmlElement, *tags: str) -> bool:
    return next(element.iter(*tags), None) is not None
