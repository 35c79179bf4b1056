import json
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.browser.recorder.masking import MASK, mask
from tabyard.browser.recorder.tape import Tape

SECRET = 'p@ss "wörd"\\ ~1*'


def line(event):
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"))


@pytest.mark.parametrize("spelling", [SECRET, quote(SECRET), quote_plus(SECRET), quote(quote(SECRET))])
def test_a_secret_is_masked_however_it_is_spelled(spelling):
    assert json.loads(mask(line({"href": f"/?a={spelling}&b"}), [SECRET])) == {"href": f"/?a={MASK}&b"}


@pytest.mark.parametrize("secret", ["123456", "tagName", "button", '":"but', "nested"])
def test_the_structure_of_an_event_is_never_masked(secret):
    event = {"id": 123456, "tagName": "button", "text": "\nested"}
    assert json.loads(mask(line(event), [secret])) == event


@given(st.text(), st.text(min_size=1).filter(lambda text: "*" not in text), st.text())
def test_any_secret_leaves_valid_json_without_it(before, secret, after):
    assert secret not in json.loads(mask(line({"text": before + secret + after}), [secret]))["text"]


async def test_given_secrets_are_masked_and_a_failed_segment_is_kept_for_the_next():
    tape, stored = Tape(10_000_000), []

    async def store(number, lines):
        if number == 1:
            tape.write(line({"text": "later"}))
            tape.end()
            raise OSError("The disk is full")
        stored.extend(map(json.loads, lines.splitlines()))

    tape.secrets.add([SECRET])
    tape.write(line({"text": SECRET, "padding": "x" * 3_000_000}))
    await tape.stream(store)
    assert [event.get("text") for event in stored] == [MASK, "later", None]
