"""The ways to a timeline: its options, its route, Steel's traces, the tool, the command and the client."""

import asyncio
import json
from datetime import UTC, datetime, timedelta

import pytest

from tabyard import ApiError, AsyncTabyard
from tabyard.core.errors import TabyardError
from tabyard.core.settings import Settings
from tabyard.core.timeline import TimelineEvent
from tabyard.sessions.requests import Limits
from tabyard.tools.digest import digest
from tests.support.sessions import act, create, problem, release, timeline
from tests.support.tools import ToolClient
from tests.support.waiting import until

SHELL = {"kind": "shell"}
FORM = "<input id=name><input id=day type=date><button>Pay</button>"
ESCAPE = "\x1b]0;owned\x07\x9b2J"


async def test_it_is_paged_filtered_and_followed_to_the_end(server, http):
    session = await create(http, tabyard=SHELL)
    path = f"/v1/sessions/{session['id']}/timeline"

    async def page(**query):
        return (await http.get(path, params=query)).raise_for_status().json()

    async with AsyncTabyard(server.key, base_url=server.url) as client:

        async def follow():
            return [each async for each in client.timelines.events(session["id"], follow=True)]

        following = asyncio.create_task(follow())
        command = ("browsers", "timeline", session["id"], "--follow", "--json", "--last", 1000)
        printing = asyncio.create_task(asyncio.to_thread(server.cli, *command))
        live = await page(kind="session, crash")
        assert ([each["type"] for each in live["events"]], live["ended"]) == (["awake"], False)
        waiting = asyncio.create_task(page(kind="tool", cursor=live["nextCursor"], wait=30))
        await act(http, session, "computer", action="move_mouse", coordinates=[5, 7])
        assert [each["text"] for each in (await waiting)["events"]] == ["computer move_mouse at 5, 7"]
        await release(http, session)

        whole = await timeline(http, session)
        assert await following == whole
        assert [json.loads(line) for line in (await printing).stdout.splitlines()] == whole
        assert json.loads(await client.timelines.export(session["id"], "har"))["log"]["version"] == "1.2"
        with pytest.raises(ApiError, match="format"):
            await client.timelines.export(session["id"], "pdf")

    first = await page(limit=1)
    rest = await page(cursor=first["nextCursor"], wait=30)
    assert (first["hasMore"], rest["hasMore"], first["events"] + rest["events"]) == (True, False, whole)
    assert (rest["ended"], rest["endReason"], whole[-1]["type"]) == (True, "user_requested", "ended")
    assert (
        (await page(last=1))["events"] == (await page(since=whole[-1]["time"]))["events"][-1:] == whole[-1:]
    )
    assert [each["kind"] for each in (await page(text="MOVE_mouse"))["events"]] == ["tool"]
    assert (await page(until="2020-01-01"))["note"] == "No event fits the filters. The session has ended."

    bad = {
        "kind": "click",
        "level": "loud",
        "since": "noon",
        "cursor": "x",
        "limit": 0,
        "wait": "nan",
        "kinds": "tab",
    }
    for name, value in bad.items():
        assert problem(await http.get(path, params={name: value}))[::2] == (400, name)
    for key, status in (
        (await server.new_key(scopes=["read"]), 403),
        (await server.new_key("timelines"), 404),
    ):
        async with server.http(key) as other:
            for route in ("timeline", "agent-traces"):
                assert (await other.get(f"/v1/sessions/{session['id']}/{route}")).status_code == status


async def test_every_api_turns_it_off_or_refuses_by_name(http):
    tools, both = ToolClient(http), {"timeline": False, "timeline_bodies": True}
    refused = await http.post("/v1/sessions", json={"tabyard": {"timeline": False, "timelineBodies": True}})
    assert problem(refused) == (400, "invalid_request", "tabyard.timelineBodies")
    assert problem(await http.post("/v1/browsers", json=both))[2] == "timeline_bodies"
    assert (await tools.refusal(operation="open", name="quiet", **both))[2] == "timeline_bodies"

    session = await create(http, tabyard=SHELL | {"timeline": False})
    missing = await http.get(f"/v1/sessions/{session['id']}/timeline")
    assert (session["tabyard"]["timeline"], missing.json()["code"]) == (False, "no_timeline")
    assert "turned off" in missing.json()["message"]
    assert (await tools.refusal(operation="timeline", session_id=session["id"]))[1] == "NO_TIMELINE"

    full = (await http.post("/v1/browsers", json=SHELL | {"name": "full", "timeline_bodies": True})).json()
    assert (full["timeline"], full["timeline_bodies"]) == (True, True)
    assert await tools.refusal(operation="open", name="full", timeline=False) == (
        409,
        "NAME_TAKEN",
        "timeline",
    )


def test_a_server_that_keeps_none_refuses_a_request_for_one():
    limits = Limits(Settings(timeline=False))
    limits.check_timeline(None, False)
    for asked, option in (((True, False), "timeline"), ((None, True), "timeline_bodies")):
        with pytest.raises(TabyardError, match=f"^{option} is not available"):
            limits.check_timeline(*asked)


async def test_calls_are_noted_without_what_they_typed_and_read_after_the_end(server, http, steel, site):
    tools, url = ToolClient(http), site.add("/pay", FORM)
    session = (await http.post("/v1/browsers", json=SHELL | {"name": "job"})).json()
    await tools.open(url, name="job")
    steps = [
        {"type": "type", "selector": "#name", "text": "Ada"},
        {"type": "press", "key": "q"},
        {"type": "press", "key": "Enter"},
        {"type": "click", "selector": "button"},
    ]
    await tools.session("act", session["id"], actions=steps)
    mistakes = [
        {"type": "type", "selector": "#day", "text": "SECRET-date"},
        {"type": "press", "key": "SECRET-key"},
        {"type": "click", "selector": f"[title='{ESCAPE}']", "timeout": 0},
    ]
    await tools.session("act", session["id"], actions=mistakes, continue_on_error=True)
    await tools.session("act", session["id"], actions=mistakes[2:])
    await tools.refusal(
        operation="act", session_id=session["id"], actions=[{"type": "type", "selector": 5, "text": "SECRET"}]
    )
    await act(http, session, "computer", action="type_text", text="Lovelace")
    await http.post(
        f"/v1/sessions/{session['id']}/computer", json={"action": "press_key", "keys": ["SECRET"]}
    )
    (await http.delete("/v1/browsers/job")).raise_for_status()
    await tools.refusal(operation="snapshot", session_id=session["id"])

    calls = await timeline(http, session, kind="tool")
    assert [(each["actor"], each["tool"]["operation"], each["tool"].get("code")) for each in calls] == [
        ("tools", "open", None),
        ("tools", "act", None),
        ("tools", "act", "NOT_ACTIONABLE"),
        ("tools", "act", "SELECTOR_NOT_FOUND"),
        ("tools", "act", "VALIDATION_ERROR"),
        ("computer", "type_text", None),
        ("computer", "press_key", "invalid_request"),
    ]
    assert calls[1]["tool"]["actions"] == ["type #name", "press", "press Enter", "click button"]
    assert [word for word in ("SECRET", "Ada", "Lovelace") if word in json.dumps(calls)] == []

    told = await tools.session("timeline", session["id"])
    assert (told["state"], told["endReason"]) == ("ended", "user_requested")
    assert "actions[0].selector should be a valid string" in told["digest"]
    listed = await tools.session("timeline", session["id"], kinds=["tool"], level="error")
    assert len(listed["lines"]) == 4
    assert (await tools.session("timeline", session["id"], cursor=told["cursor"]))["note"] == "No event fits."

    # Steel's SDKs have no method for it.
    traces = await steel.get(f"/v1/sessions/{session['id']}/agent-traces", cast_to=object)
    [click] = [each for each in traces["events"] if each.get("target", {}).get("accessibleName") == "Pay"]
    failed = next(each for each in traces["events"] if each.get("actor") and each["type"] == "error")
    assert (traces["total"], traces["hasMore"]) == (len(traces["events"]), False)
    assert (click["type"], click["page"], click["target"]["role"]) == ("click", {"url": url}, "button")
    assert "type #day failed" in failed["error"]["message"]
    later = await steel.get(
        f"/v1/sessions/{session['id']}/agent-traces?startTime={failed['timestamp']}", cast_to=object
    )
    assert (failed in later["events"], click in later["events"]) == (True, False)

    shown = await asyncio.to_thread(
        server.cli, "browsers", "timeline", "job", "--level", "error", "--since", "1h"
    )
    assert "\\x1b]0;owned" in shown.stdout
    assert all(line.isprintable() for line in shown.stdout.split("\n"))

    def logged(*words):
        return any(all(word in line for word in words) for line in server.log().splitlines())

    subject = (f"session={session['id']}", f"project={server.project}")
    assert logged(*subject, "tool=browser_session", "operation=act", "code=SELECTOR_NOT_FOUND")
    assert logged(*subject, "tool=computer", "status=200")


async def test_an_open_that_fails_says_where_its_timeline_is(http, site):
    site.pages["/robots.txt"] = "User-agent: *\nDisallow: /"
    refused = await ToolClient(http).post("browser_session", operation="open", url=site.url("/closed"))
    session = {"id": refused.json()["error"]["message"].removesuffix(".").split()[-1]}
    [call] = await until(lambda: timeline(http, session, kind="tool"))
    assert (call["level"], call["tool"]["operation"]) == ("error", "open")


def test_a_digest_is_short_and_puts_each_error_under_its_action():
    rows = []
    for number in range(200):
        rows.append(("input", "info", f"Clicked Pay {number}", {"input": {"type": "click"}}))
        rows += [("request", "error", "POST /charge answered 500", {})] * 2
        rows.append(("console", "error", "Oops\n00:00:00 input: forged " + "x" * 2000, {}))
    start = datetime(2026, 1, 1, tzinfo=UTC)
    events = [
        TimelineEvent(
            id=f"1.{at}", time=start + timedelta(seconds=at), kind=kind, level=level, text=text, **more
        )
        for at, (kind, level, text, more) in enumerate(rows)
    ]

    told = digest(events)

    assert told.startswith("Errors (600, of which 591 are left out):")
    assert (
        "  After 00:13:16 input: Clicked Pay 199\n"
        "    00:13:17 request error: POST /charge answered 500 (2 times)" in told
    )
    assert "\n00:00:00" not in told
    assert len(told) < 2000
