"""Every form of one login reads alike.

The files in exports/ were written by the programs that they are named after, from the same three Set-Cookie
headers. extension.json follows the documented fields of the browsers' cookies API.
"""

import json
import time
from pathlib import Path

import pytest

from tabyard.core.errors import TabyardError
from tabyard.profiles.login_files import decoded
from tabyard.profiles.storage_state import LoginFile, as_session_context
from tests.support.profiles import cookie

EXPORTS = sorted((Path(__file__).parent / "exports").iterdir())
EXPORTED_AT = 1798525640
SCOPE = ["http://www.shop.test", "https://shop.example", "http://localhost:3000", "http://[::1]"]
SAVED_AS = {
    "as it is": str.encode,
    "by Windows": lambda text: text.replace("\n", "\r\n").encode("utf-16"),
    "by an editor": lambda text: ("\n" + "\n".join(map(str.rstrip, text.splitlines()))).encode("utf-8-sig"),
    "from a chat": lambda text: f"```text\n{text}\n```\n".encode(),
    "from a terminal": lambda text: text.expandtabs().encode(),
}


def read(given):
    return LoginFile(given, "state").for_scope(SCOPE)


@pytest.fixture(autouse=True)
def _when_they_were_exported(monkeypatch):
    monkeypatch.setattr(time, "time", lambda: EXPORTED_AT)


@pytest.mark.parametrize("saved_as", SAVED_AS)
@pytest.mark.parametrize("file", EXPORTS, ids=lambda file: file.name)
def test_an_export_gives_the_cookies_that_the_site_set(file, saved_as):
    text = decoded(SAVED_AS[saved_as](file.read_text()))
    state, warnings = read(text)

    assert sorted((each.name, each.value, each.domain, each.path) for each in state.cookies) == [
        ("empty", "", "www.shop.test", "/account"),
        ("sid", "s3cret", "www.shop.test", "/"),
        ("wide", "a b=c%20d", ".shop.test", "/"),
    ]
    lasting = {each.name: each.expires - EXPORTED_AT for each in state.cookies if each.expires}
    assert lasting == {"wide": pytest.approx(86400, abs=20)}
    hidden = [each.name for each in state.cookies if each.http_only]
    assert hidden == ([] if file.stem in ("python", "wget") else ["sid"])
    stored = {"http://www.shop.test": {"who": "zoë"}} if file.stem == "playwright-state" else {}
    assert (state.local_storage, warnings) == (stored, [])
    for given in (text, json.loads(file.read_text()) if file.suffix == ".json" else text):
        context = as_session_context(given)
        assert (context.cookies, context.local_storage, context.warnings) == (state.cookies, stored, [])


@pytest.mark.parametrize(
    ("given", "expected"),
    [
        ("localhost.local\tFALSE\t/\tFALSE\t\tsid\tv", {"domain": "localhost"}),
        ("localhost:3000\tFALSE\t/\tFALSE\t0\tsid\tv", {"domain": "localhost"}),
        ("[::1]\tFALSE\t/\tFALSE\t0\tsid\tv", {"domain": "[::1]"}),
        ("shop.example\ttrue\t/\ttrue\t0\tsid\tv", {"domain": ".shop.example", "secure": True}),
        ("shop.example\tFALSE\t/\tFALSE\t1900000000000\tsid\t#1", {"expires": 1900000000, "value": "#1"}),
        ('"shop.example"\t"FALSE"\t"/"\t"FALSE"\t"0"\t"sid"\t"""v"""', {"value": '"v"'}),
        ([cookie(domain=".shop.example", hostOnly=True)], {"domain": "shop.example"}),
        ([cookie(sameSite="no_restriction", secure=True)], {"same_site": "None"}),
        ([{"name": "a", "value": "1", "url": "https://shop.example/a/b"}], {"path": "/a/", "secure": True}),
        (
            [
                cookie(
                    secure=True,
                    partitionKey={"sourceOrigin": "https://b.test", "hasCrossSiteAncestor": False},
                )
            ],
            {"partition_key": {"topLevelSite": "https://b.test", "hasCrossSiteAncestor": False}},
        ),
        ({"url": "https://shop.example", "cookies": [cookie()]}, {"name": "sid"}),
    ],
)
def test_each_programs_own_ways(given, expected):
    (found,) = read(given)[0].cookies
    fields = {name: getattr(found, name) for name in expected}
    assert json.loads(json.dumps(fields, default=lambda part: part.model_dump())) == expected


@pytest.mark.parametrize(
    "fault",
    [{"sameSite": "None"}, {"value": None}, {"expires": "soon"}, {"domain": "https://stats.example:1"}],
)
def test_a_bad_cookie_of_another_site_costs_only_itself(fault):
    given = [cookie(), cookie("counter", domain=".stats.example") | fault]

    state, warnings = read(given)
    context = as_session_context(given)

    assert [each.name for each in state.cookies + context.cookies] == ["sid", "sid"]
    assert warnings == ["Cookies outside allowed_origins were left out: 1."]
    (warning,) = context.warnings
    assert "sessionContext.cookies[1]: the cookie 'counter'" in warning


def test_a_line_that_is_no_cookie_is_counted():
    _, warnings = read("My cookies\nshop.example\tFALSE\t/\tFALSE\t0\tsid\tv")
    assert warnings == ["Lines that are neither a cookie nor a comment were left out: 1."]


@pytest.mark.parametrize(
    ("given", "words"),
    [
        (" \n", "state is empty"),
        ("# Netscape HTTP Cookie File\n", "has no cookies"),
        ([], "has no cookies"),
        (7, "is not Playwright's"),
        ("sid=secret-value; theme=dark", "line 1 is wrong"),
        ('[{"value": "secret-value', "not valid JSON"),
        ('{"name": "secret-value"}', "is not Playwright's"),
        (["secret-value"], "cookies[0] should be a JSON object"),
        ("a.test\tTRUE\t/\tTRUE\t0\ta\t1\n\nshop.example\tTRUE\tsecret-value", "state, line 3"),
        ("shop.example\tTRUE\t/\tTRUE\tsoon\tsid\tsecret-value", "line 1: the cookie 'sid'"),
        ([cookie(), {"name": "lost", "value": "secret-value"}], "needs a domain"),
        pytest.param("[" * 100_000, "nested too deeply", id="deep"),
        pytest.param("[" + "0," * 900_000 + "0]", "800000 values", id="wide"),
        pytest.param("a\n" * 5001, "5000 cookies", id="long"),
    ],
)
def test_a_refusal_says_why_and_quotes_no_value(given, words):
    with pytest.raises(TabyardError) as refusal:
        read(given)
    assert words in refusal.value.message
    assert "secret-value" not in refusal.value.message
