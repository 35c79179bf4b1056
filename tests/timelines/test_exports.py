"""What each export makes of given events."""

import ast
import json
import re
from datetime import UTC, datetime, timedelta

import pytest
from markdown_it import MarkdownIt

from tabyard.core.spec import BrowserSpec
from tabyard.core.timeline import TimelineEvent
from tabyard.timelines.causes import with_causes
from tabyard.timelines.exports.formats import EXPORTERS
from tabyard.timelines.exports.source import Source

START = datetime(2026, 1, 1, tzinfo=UTC)
SITE = "https://shop.test"
AWKWARD = '`` ` <img src=x> [a](b) **c**\n# d\r"); planted(); ("\u2028planted()\u202e\\'


def event(seconds, kind, text="", level="info", **fields):
    fields = {"tab_id": "one", "page_url": f"{SITE}/", "time": START + timedelta(seconds=seconds)} | fields
    return {"kind": kind, "level": level, "text": text, **fields}


def click(seconds, name):
    return event(seconds, "input", name, input={"type": "click"}, target={"role": "button", "name": name})


def request(seconds, took, path, status, type="Fetch", **details):
    sent = {"method": "GET", "url": SITE + path, "status": status, "type": type, **details}
    level = "error" if (status or 500) >= 400 else "info"
    return event(seconds, "request", path, level, duration_ms=took * 1000, request=sent)


def went(seconds, path, type="goto"):
    return event(
        seconds, "navigation", type, url=SITE + path, type=type, actor="cdp" if type == "goto" else None
    )


def numbered(events):
    return [TimelineEvent(id=f"1.{place}", **each) for place, each in enumerate(events)]


def export(name, *events):
    return EXPORTERS[name].write(
        Source("id", BrowserSpec(), START, START, "It was released.", numbered(events))
    )


@pytest.mark.parametrize(
    ("events", "cause"),
    [
        ([click(1, "Pay"), click(2, "Help"), request(5, 3.9, "/slow", 500)], "Pay"),
        ([click(1, "Help"), click(2.05, "Pay"), request(3, 1, "/heard-first", 500, "Document")], "Pay"),
        ([click(1, "Help"), click(2.001, "Pay"), request(3, 1, "/heard-together", 500)], "Pay"),
        ([click(1, "Pay"), click(1.07, "Help"), request(2.05, 1, "/between-quick-clicks", 500)], "Pay"),
        ([click(1, "Pay"), request(60, 1, "/much-later", 500)], None),
        ([click(1, "Pay"), went(3, "/gone"), request(3.1, 1, "/gone", 404, "Document")], "goto"),
        ([click(1, "Pay"), went(2, "/next", "link"), event(3, "exception", level="error")], "Pay"),
        (
            [click(1, "Pay"), click(2, "Help") | {"tab_id": "two"}, event(3, "exception", level="error")],
            "Pay",
        ),
    ],
)
def test_an_error_is_put_down_to_the_action_before_it_began(events, cause):
    (found,) = [action for each, action in with_causes(numbered(events)) if each.level == "error"]
    assert (found and found.text) == cause


@pytest.mark.parametrize("name", EXPORTERS)
def test_an_export_says_what_was_dropped(name):
    assert "dropped" not in export(name, click(1, "Pay"))
    assert "dropped 7 events (actions)" in export(name, event(0, "dropped", type="actions", count=7))


def test_har_has_a_page_for_each_document_and_says_why_a_request_failed():
    log = json.loads(
        export(
            "har",
            request(1, 0.5, "/", 302, "Document", response_headers={"location": "/home"}),
            request(2, 1, "/home?a=1+2&b=", 200, "Document", size=9, response_body="Hello"),
            request(3, 0.25, "/ads", None, failure="net::ERR_FAILED", refusal="It is denied."),
        )
    )["log"]
    moved, home, refused = log["entries"]
    assert [page["id"] for page in log["pages"]] == list({each["pageref"] for each in log["entries"]})
    assert (moved["startedDateTime"], moved["time"]) == ("2026-01-01T00:00:00.500+00:00", 500)
    assert moved["response"]["redirectURL"] == "/home"
    assert home["request"]["queryString"] == [{"name": "a", "value": "1 2"}, {"name": "b", "value": ""}]
    assert home["response"]["content"]["text"] == "Hello"
    assert (refused["response"]["_error"], refused["comment"]) == ("net::ERR_FAILED", "It is denied.")


def test_markdown_leads_with_the_ending_and_the_errors_and_is_bounded():
    flood = [event(3 + n, "console", f"{n} {'x' * 2000}", "error") for n in range(2000)]
    report = export("markdown", click(1, "Pay"), request(2, 1, "/charge", 500), *flood)
    assert report.index("It was released.") < report.index("`Pay`") < report.index("`/charge`") < 500
    assert "1991 more errors" in report
    assert len(report) < 50_000


def test_a_failed_tool_call_is_not_lost_among_other_errors():
    noise = [event(n, "console", f"Noise {n}", "error") for n in range(20)]
    report = export("markdown", *noise[:10], event(9.5, "tool", "No such button", "error"), *noise[10:])
    assert "- Tool calls that failed\n  - 00:00:09 **tool**: `No such button`" in report


def test_page_text_stays_text_in_markdown():
    def elements(text):
        report = export("markdown", click(1, text), event(2, "exception", text, "error"))
        return [
            part.type for block in MarkdownIt().parse(report) for part in (block, *(block.children or ()))
        ]

    assert elements(AWKWARD) == elements("`") == elements("Plain")


def test_page_text_never_becomes_code():
    target = {"role": AWKWARD, "name": AWKWARD, "selector": AWKWARD, "frames": [AWKWARD], "tag": "input"}
    events = [
        went(0, f"/{AWKWARD}"),
        click(1, AWKWARD),
        event(2, "exception", AWKWARD, "error"),
        event(3, "dialog", dialog={"type": "prompt", "message": AWKWARD, "value": AWKWARD}),
        event(4, "input", target=target, input={"type": "type", "secret": True}),
        event(5, "input", target=target, input={"type": "select", "values": [AWKWARD]}),
        event(6, "input", target=target, input={"type": "upload", "values": ["../../up.txt"]}),
    ]
    nodes = list(ast.walk(ast.parse(export("playwright-python", *events))))
    assert "planted" not in {each.id for each in nodes if isinstance(each, ast.Name)}
    assert {AWKWARD, "up.txt"} <= {each.value for each in nodes if isinstance(each, ast.Constant)}
    written = export("playwright-typescript", *events)
    assert all(line.isprintable() for line in written.split("\n"))
    code = "\n".join(line for line in written.split("\n") if not line.lstrip().startswith("//"))
    assert "planted" not in re.sub(r'"(?:[^"\\]|\\.)*"', "", code)


def test_each_page_has_secrets_of_its_own():
    def password(seconds, path):
        field = {"role": "textbox", "name": "Password:", "tag": "input"}
        return event(
            seconds, "input", page_url=SITE + path, target=field, input={"type": "type", "secret": True}
        )

    script = export(
        "playwright-python", password(1, "/in"), password(2, "/users/new"), password(3, "/in?again")
    )
    assert re.findall(r'secrets\["(\w+)', script) == [
        "SECRET_PASSWORD",
        "SECRET_PASSWORD_2",
        "SECRET_PASSWORD",
    ]


def test_a_double_click_in_a_list_box_goes_to_its_option():
    box = {"role": "listbox", "name": "Groups"}
    chosen = event(1, "input", target=box, input={"type": "select", "values": ["Staff"]})
    script = export("playwright-python", chosen, event(1.1, "input", target=box, input={"type": "click"}))
    assert '.get_by_role("option", name="Staff", exact=True).dblclick()' in script


def test_a_script_goes_back_and_keeps_its_tab_through_a_hibernation():
    restored = went(9, "/a", "restored") | {"tab_id": "two"}
    events = [went(0, "/a"), click(1, "Next"), went(1.1, "/b/17", "link"), went(1.2, "/a", "history")]
    script = export("playwright-python", *events, restored, click(10, "Pay") | {"tab_id": "two"})
    assert re.findall(r"^    (page.*)", script, re.MULTILINE) == [
        f'page.goto("{SITE}/a")',
        'page.get_by_role("button", name="Next", exact=True).click()',
        f'page.wait_for_url("{SITE}/b/*")',
        'page.go_back(wait_until="commit")',
        'page.get_by_role("button", name="Pay", exact=True).click()',
    ]
