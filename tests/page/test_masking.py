import base64
import html
import json
import time
from urllib.parse import quote, quote_plus

import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.browser.recorder.buffer import EventBuffer
from tabyard.page.logins.masking import MASK
from tabyard.page.logins.secrets import Secrets

SECRET = 'p@ss "wörd"\\ ~1*<'


def line(event):
    return json.dumps(event, ensure_ascii=False, separators=(",", ":"))


def knowing(*texts):
    secrets = Secrets()
    secrets.add(texts)
    return secrets


def recorded(event, *secrets):
    return json.loads(knowing(*secrets).masker().lines(line(event)))


def noted(text, secrets, kind="console", age=0):
    return secrets.masker().events([{"kind": kind, "time": time.time() - age, "text": text}])[0]["text"]


@pytest.mark.parametrize(
    "spelling",
    [
        SECRET,
        quote(SECRET),
        quote_plus(SECRET),
        quote(quote(SECRET)),
        json.dumps(SECRET)[1:-1],
        quote(json.dumps(SECRET)[1:-1]),
        html.escape(SECRET),
        base64.b64encode(SECRET.encode()).decode(),
        SECRET.encode().hex(),
    ],
)
def test_a_secret_is_masked_however_it_is_spelled(spelling):
    assert recorded({"href": f"/?a={spelling}&b"}, SECRET) == {"href": f"/?a={MASK}&b"}
    assert noted(f"({spelling})", knowing(SECRET)) == f"({MASK})"


@pytest.mark.parametrize("user", ["a", "ab", "abc"])
def test_a_secret_is_masked_within_longer_base64(user):
    masked = noted(base64.b64encode(f"{user}:{SECRET}!".encode()).decode(), knowing(SECRET))
    assert len(masked.replace(MASK, "")) <= 11


def test_a_secret_that_was_cut_short_is_masked():
    assert noted(f"a {SECRET[:7]}…{SECRET[-5:]} b", knowing(SECRET)) == f"a {MASK}…{MASK} b"


@pytest.mark.parametrize(
    ("secret", "text"),
    [
        ("2026", "/in?a={}&b=12026 on 2026-12-31, at 10.0.0.1:2026, is 2026px"),
        ("2026", "/in?next=%2F%3Fa%3D{}, or '{}'."),
        ("test", "http://a.test/tests?test=1&p={}"),
        ("200", "/pay?c={}&d=2000 answered 200"),
    ],
)
def test_a_short_secret_is_masked_only_where_it_stands_alone(secret, text):
    before, after = (text.replace("{}", each) for each in (secret, MASK))
    assert noted(before, knowing(secret), "request") == after
    assert recorded({"href": before}, secret) == {"href": after}


def test_the_steps_of_typing_are_masked_where_a_page_may_have_repeated_them():
    secrets, password = Secrets(), "password-9"
    for length in range(1, len(password) + 1):
        secrets.notice(password[:length], password[: length - 1])
    assert secrets.typed() == [password]
    assert noted("p pa pas pass passwor, in passing", secrets) == f"{' '.join([MASK] * 5)}, in passing"
    assert noted("p pa", secrets, age=5) == "p pa"
    assert noted("#password", secrets, "input") == "#password"


@pytest.mark.parametrize(
    "text",
    [
        "https://ada:{}@a.test/?page=2",
        "/cb?code={}&state=1#access_token={}&type=x",
        "/?user[password]={}&amp;X-Amz-Signature={}",
        "/?next=%2Fa%3Fapi_key%3D{}%26b",
        "client_secret={}&code=GB&pageToken=abc&max_tokens=5",
        '{"newPassword": "{}", "name": "Ada", "inner": "{\\"pin\\":\\"{}\\"}"}',
        "{token: '{}'} Bearer {}, Bearer bonds",
        'form-data; name="password"\r\n\r\n{}\r\n--',
    ],
)
def test_a_secret_that_nobody_typed_is_known_by_its_place(text):
    assert noted(text.replace("{}", "Zq7wKx9vLm2Zq7wKx"), Secrets()) == text.replace("{}", MASK)


@pytest.mark.parametrize("secret", ["123456", "tagName", "button", '":"but', "nested", "1000"])
def test_the_structure_of_an_event_is_never_masked(secret):
    event = {"id": 123456, "tagName": "button", "text": "\nested", "style": "z-index: 1000"}
    assert recorded(event, secret) == event


@given(st.text(), st.text(min_size=6).filter(lambda text: "*" not in text), st.text())
def test_any_long_secret_leaves_valid_json_without_it(before, secret, after):
    assert secret not in recorded({"text": f"{before}{secret}?token={after}"}, secret)["text"]


async def test_given_secrets_are_masked_and_a_failed_segment_is_kept_for_the_next():
    buffer, stored = EventBuffer(10_000_000, knowing(SECRET)), []

    async def store(number, lines):
        if number == 1:
            buffer.write(line({"text": "later"}))
            buffer.end()
            raise OSError("The disk is full")
        stored.extend(map(json.loads, lines.splitlines()))

    buffer.write(line({"text": SECRET, "padding": "x" * 3_000_000}))
    await buffer.stream(store, store_assets=None)
    assert [event.get("text") for event in stored] == [MASK, "later", None]
