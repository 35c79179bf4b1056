import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.page.agent.replies import Picture
from tabyard.page.logins.concealer import MASK, Concealer

SPELLINGS = [
    str,
    quote,
    quote_plus,
    lambda text: quote(quote_plus(text)),
    html.escape,
    lambda text: json.dumps(text)[1:-1],
    lambda text: json.dumps(text, ensure_ascii=False)[1:-1],
    lambda text: re.sub(r"([*_\[\]\\])", r"\\\1", text),
    lambda text: re.sub(" +", " ", text),
]


@pytest.mark.parametrize("spell", SPELLINGS)
@given(st.text("ab1 %&;\\\"'<*_+/é😀#u", max_size=12))
def test_a_secret_is_hidden_however_it_is_escaped(spell, middle):
    secret = f"Q{middle}Z"
    assert Concealer([secret]).text(f"one {spell(secret)} two") == f"one {MASK} two"


def test_a_secret_that_was_cut_short_is_hidden():
    concealer = Concealer(["hunter2-and-more"])
    assert concealer.text('"It is hunter2-a…" next') == f'"It is {MASK}…" next'
    assert concealer.text("x" * 300 + "hunter2") == "x" * 300 + MASK
    assert concealer.text("The hunter") == "The hunter"


def test_a_short_secret_does_not_break_a_picture():
    picture = Picture(
        action_id="a1", data="xpngx", format="png", full_page=False, selector="png", timestamp=1
    )
    assert Concealer(["png"]).value(picture) == picture.model_copy(update={"selector": MASK})
