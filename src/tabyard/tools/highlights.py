"""The passages of a markdown text that best fit a query, ranked by BM25."""

import heapq
import math
import re
from collections import Counter
from collections.abc import Iterator

from tabyard.tools.answers import Data

_LINE = re.compile(r"\S[^\n]*")
_SENTENCE = re.compile(r".+?(?:[.!?](?=\s)|[\u3002\uff01\uff1f]|$)\s*")
# Chinese and Japanese are written without spaces, so each of their characters counts as a word.
_WORD = re.compile(r"[\u3040-\u9fff]|[^\W_\u3040-\u9fff]+")
_LINK_TARGET = re.compile(r"\]\([^()\s]*\)")
_SATURATION = 1.2
_LENGTH_WEIGHT = 0.75
_EVIDENCE_PASSAGES = 5


def highlights(markdown: str, query: str, most: int) -> list[Data]:
    terms = set(_words(query))
    found, passages, total_words = [], 0, 0
    for kind, start, end in _passages(markdown):
        words = _words(markdown[start:end])
        passages, total_words = passages + 1, total_words + len(words)
        if counts := Counter(word for word in words if word in terms):
            found.append((kind, start, markdown[start:end].rstrip(), len(words), counts))
    spread = Counter(term for *_, counts in found for term in counts)
    rarity = {term: math.log(1 + (passages - n + 0.5) / (n + 0.5)) for term, n in spread.items()}
    ranked: list[Data] = []
    for kind, start, text, length, counts in found:
        damping = _SATURATION * (1 - _LENGTH_WEIGHT + _LENGTH_WEIGHT * length * passages / total_words)
        score = sum(rarity[term] * n * (_SATURATION + 1) / (n + damping) for term, n in counts.items())
        ranked.append(
            {"text": text, "kind": kind, "offset": start, "length": len(text), "score": round(score, 3)}
        )
    return heapq.nlargest(most, ranked, key=lambda each: each["score"])


def answer(markdown: str, question: str) -> Data:
    """No model writes it: the answer is its own evidence, a passage to a line."""
    evidence = highlights(markdown, question, _EVIDENCE_PASSAGES)
    text = "\n".join(passage["text"] for passage in evidence)
    return {"text": text, "grounded": bool(evidence), "evidence": evidence}


def _words(text: str) -> list[str]:
    return [word.removesuffix("s") or word for word in _WORD.findall(_LINK_TARGET.sub("]", text).casefold())]


def _passages(markdown: str) -> Iterator[tuple[str, int, int]]:
    fence = None
    for line in _LINE.finditer(markdown):
        if line[0].startswith("```"):
            if fence is not None:
                yield "code_block", fence, line.end()
            fence = line.start() if fence is None else None
        elif fence is None and line[0].startswith("|"):
            yield "table_row", *line.span()
        elif fence is None:
            for sentence in _SENTENCE.finditer(markdown, *line.span()):
                yield "sentence", *sentence.span()
    if fence is not None:
        yield "code_block", fence, len(markdown)
