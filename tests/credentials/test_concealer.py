import html
import json
import re
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.page.agent.replies import Picture
from tabyard.page.logins.concealer import MASK, Concealer
from tabyard.page.logins.masking import Masker, Secret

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


@pytest.mark.parametrize(
    ("secret", "sent"),
    [
        ("pä ss€wörd", "p%E4+ss%80w%F6rd"),  # windows-1252
        ("пароль-41", "%EF%E0%F0%EE%EB%FC-41"),  # windows-1251
        ("パスワード41", "%83p%83X%83%8F%81%5B%83h41"),  # Shift_JIS
        ("パス-41", "%1B%24B%25Q%259%1B%28B-41"),  # ISO-2022-JP
        ("密码&41", "%C3%DC%C2%EB%2641"),  # GBK
        ("Żółw-41", "%26%23379%3B%F3%26%23322%3Bw-41"),  # windows-1252, which lacks two of its letters
    ],
)
def test_a_secret_is_hidden_in_an_address_in_a_legacy_charset(secret, sent):
    for written in (sent, quote(sent, "")):
        url, hidden = (f"http://a.test/in?word={each}&go=1" for each in (written, MASK))
        masker = Masker([Secret(secret)])
        assert Concealer([secret]).text(url) == hidden
        assert masker.events([{"kind": "navigation", "url": url}])[0]["url"] == hidden
        assert masker.lines(json.dumps({"href": url})) == json.dumps({"href": hidden})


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
