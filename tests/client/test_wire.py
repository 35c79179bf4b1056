"""What only a misbehaving server shows, so the test site plays the server."""

import json

import pytest

from tabyard import ApiError, Tabyard
from tests.support.site import Reply


@pytest.fixture
def client(site):
    with Tabyard("tby_key", base_url=site.origin("127.0.0.1")) as client:
        yield client


def refused(should_retry):
    return Reply('{"code": "busy", "message": "Later."}', 503, {"x-should-retry": should_retry})


def stream(*events):
    body = "".join(f": beat\n\nevent: {kind}\ndata: {json.dumps(data)}\n\n" for kind, data in events)
    return Reply(body, headers={"Content-Type": "text/event-stream"})


def test_only_a_passing_refusal_is_repeated_and_not_for_ever(client, site):
    replies = iter([refused("true"), '{"id": "p"}'])
    site.pages |= {"/once": lambda _: next(replies), "/always": refused("true"), "/final": refused("false")}

    assert client.request("POST", "/once") == {"id": "p"}
    for path, sent in (("/always", 3), ("/final", 1)):
        with pytest.raises(ApiError, match="Later"):
            client.request("POST", path)
        assert len(site.seen(path)) == sent


def test_a_tool_call_that_got_no_answer_is_sent_again_only_with_a_key(client, site):
    def hang_up(_):
        raise ConnectionResetError

    unknown = Reply(
        '{"error": {"code": "OUTCOME_UNKNOWN", "message": "Look."}}', 424, {"x-should-retry": "false"}
    )
    replies = iter([hang_up, hang_up, lambda _: '{"data": 1}', lambda _: unknown])
    site.add("/api/v1/tools/scrape", lambda request: next(replies)(request))

    with pytest.raises(ApiError, match="No answer"):
        client.tools.scrape(url="x")
    assert client.tools.scrape(url="x", idempotency_key="k") == {"data": 1}
    with pytest.raises(ApiError, match="Look"):
        client.tools.scrape(url="x", idempotency_key="l")
    assert [request.headers["Idempotency-Key"] for request in site.requests] == [None, "k", "k", "l"]


def test_a_broken_stream_is_opened_again_and_nothing_is_told_twice(client, site):
    early = [("step", {"number": 1}), ("run", {"status": "waiting", "handoff": {"url": "link"}})]
    late = [("step", {"number": 2}), ("run", {"status": "completed", "handoff": None})]
    replies = iter([stream(*early), Reply("Bad gateway", 502), stream(*early, *late)])
    site.add("/v1/runs/r/events", lambda _: next(replies))
    told = []

    run = client.runs.wait("r", on_step=told.append, on_handoff=told.append)

    assert (run["status"], told) == ("completed", [{"number": 1}, {"url": "link"}, {"number": 2}])


def test_an_id_or_a_redirect_leads_to_no_other_address(client, site):
    site.add("/v1/runs/a%2Fcancel%3Fb", Reply(status=307, headers={"Location": "/elsewhere"}))

    with pytest.raises(ApiError, match="a redirect"):
        client.runs.get("a/cancel?b")
    with pytest.raises(ValueError, match="not an ID"):
        client.runs.get("..")
    with pytest.raises(ValueError, match="begin with a slash"):
        client.request("GET", site.url("/elsewhere", "127.0.0.1"))
    assert len(site.requests) == 1


def test_bad_settings_are_named_and_never_quoted(monkeypatch):
    monkeypatch.delenv("TABYARD_API_KEY", raising=False)

    with pytest.raises(ValueError, match="set TABYARD_API_KEY"):
        Tabyard()
    with pytest.raises(ValueError, match="Copy it again") as bad:
        Tabyard("tby_se\ncret")
    assert "tby_se" not in str(bad.value)
    with pytest.raises(ValueError, match="base_url"):
        Tabyard("tby_key", base_url="tabyard.test")
