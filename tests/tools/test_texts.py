import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.core.errors import TabyardError
from tabyard.tools.catalog import TOOLS
from tabyard.tools.excerpts import excerpt, preview, size
from tabyard.tools.redaction import Redactor
from tabyard.tools.requests import Redaction, ResultCall, SessionCall, parse
from tabyard.tools.scrape import answer, highlights

STORED = {"formats": {"markdown": "one\ntwo\nthree", "links": [{"href": "https://a.test/"}]}}


def read(limit=1000, **fields):
    return excerpt(STORED, ResultCall(handle="res_1", **fields), limit)


@pytest.mark.parametrize("tool", TOOLS.values(), ids=TOOLS)
def test_each_example_is_a_valid_request(tool):
    parse(tool.request, tool.example)


@pytest.mark.parametrize(("sent", "expected"), [(None, None), (30_000, 30_000)])
def test_a_calls_timeout_holds_for_actions_without_their_own(sent, expected):
    actions = [{"type": "back"}, {"type": "back", "timeout": 0}]
    call = parse(SessionCall, {"operation": "act", "timeout": sent, "actions": actions})
    assert [action.timeout for action in call.timed_actions()] == [expected, 0]


@pytest.mark.parametrize(
    ("text", "redacted"),
    [
        ("Write to ada\\_l@example.co.uk.", "Write to <EMAIL>."),
        ("Call +44 20 7946 0958 or (415) 555-0132.", "Call <PHONE> or <PHONE>."),
        ("Card 4111 1111 1111 1111 12/30", "Card <FINANCIAL> 12/30"),
        ("IBAN DE89 3704 0044 0532 0130 00.", "IBAN <FINANCIAL>."),
        ("password: hunter2222 and tby_0123456789abcdefgh", "password: <SECRET> and <SECRET>"),
        ("Order 4111111111111112 of 2024-05-01, @e12, 41111111-1111-1111-8111-123456789012", None),
    ],
)
def test_redaction(text, redacted):
    redactor = Redactor(Redaction())
    assert redactor.text(text) == redactor.text(redactor.text(text)) == (redacted or text)


def test_redaction_keeps_to_its_entities_and_style():
    redactor = Redactor(Redaction(entities=["EMAIL"], replace_style="mask"))
    assert redactor.value({"a": ["x@y.de +1 415 555 0132", 1]}) == {"a": ["[REDACTED] +1 415 555 0132", 1]}


@pytest.mark.parametrize(
    ("style", "left"),
    [
        ("tag", "token=<SECRET> <EMAIL> <EMAIL>"),
        ("mask", "token=[REDACTED] [REDACTED] [REDACTED]"),
        ("remove", "token=  "),
    ],
)
def test_redaction_counts_each_find_once(style, left):
    result = Redactor(Redaction(replace_style=style)).result(
        {"a": "token=tby_0123456789abcdefgh x@y.de z@y.de"}
    )
    counted = {"entities": {"SECRET": 1, "EMAIL": 2}, "count": 3, "mode": "fast"}
    assert result == {"a": left, "redaction": counted}


@given(st.text(min_size=1))
def test_a_preview_fits_its_limit(text):
    short = preview({"success": True, "content": {"text": text * 2000}}, {"result_handle": "res_1"}, 1000)
    assert 990 < size(short) <= 1000
    assert short["success"]
    assert (text * 2000).startswith(short["preview"])


def test_lines_and_paths():
    lines = read(operation="lines", offset=1, length=1)
    assert (lines["lines"], lines["char_offset"], lines["has_more"]) == (["two"], 4, True)
    assert read(operation="json_path", path="formats.links[0].href")["value"] == "https://a.test/"
    assert read(operation="json_path", path="formats", limit=10)["truncated"]
    assert read(operation="search", query="a.test", path="$")["total_matches"] == 1
    with pytest.raises(TabyardError, match="markdown, links"):
        read(operation="json_path", path="formats.html")


def test_highlights_are_verbatim_and_best_first():
    markdown = (
        "Boats sail. Fees for boats are low.\n\n| fee | 4 |\n\n```\nfee = 4\n\nprint(fee)\n```\nThe end"
    )
    found = highlights(markdown, "boat fees", 10)
    assert found[0]["text"] == "Fees for boats are low."
    assert {each["kind"] for each in found} == {"sentence", "table_row", "code_block"}
    assert all(markdown[each["offset"] :][: each["length"]] == each["text"] for each in found)


def test_an_answer_is_its_best_passages_or_is_not_grounded():
    markdown = "Boats sail. " * 9 + "Fees for boats are low."
    found = answer(markdown, "What are the fees for boats?")
    assert found["text"].splitlines() == ["Fees for boats are low.", *["Boats sail."] * 4]
    assert (found["grounded"], len(found["evidence"])) == (True, 5)
    assert answer(markdown, "Zebras?") == {"text": "", "grounded": False, "evidence": []}
