import pytest

from tests.support.tools import ToolClient, refusal

URL = "about:blank"
WAIT = {"type": "wait", "duration": 0}
OPEN = {"operation": "open", "url": URL}
CHAIN = {"url": URL, "actions": [WAIT]}
QUESTION = {"type": "question", "question": "Why?"}


@pytest.mark.parametrize(
    ("tool", "body", "field"),
    [
        ("browser_session", {}, "operation"),
        ("browser_session", {"operation": "open"}, "url"),
        ("browser_session", {"operation": "read"}, "session_id"),
        ("browser_session", OPEN | {"url": "ftp://a.test"}, "url"),
        ("browser_session", OPEN | {"ttl": 29}, "ttl"),
        ("browser_session", OPEN | {"activity_ttl": 3601}, "activity_ttl"),
        ("browser_session", OPEN | {"viewport": {"width": 10}}, "viewport.width"),
        ("browser_session", OPEN | {"stealth": True}, "stealth"),
        ("browser_session", OPEN | {"name": "no spaces"}, "name"),
        ("browser_session", OPEN | {"actions": [WAIT]}, "actions"),
        ("browser_session", OPEN | {"colour": "red"}, "colour"),
        ("browser_session", OPEN | {"redact_pii": {"mode": "model"}}, "redact_pii.mode"),
        ("browser_session", OPEN | {"redact_pii": {"entities": ["NAME"]}}, "redact_pii.entities[0]"),
        ("scrape_with_actions", CHAIN | {"actions": [WAIT] * 21}, "actions"),
        ("scrape_with_actions", CHAIN | {"actions": [{"type": "click"}]}, "actions[0].selector"),
        ("scrape_with_actions", CHAIN | {"browserOptions": {"consent": "accept"}}, "browserOptions.consent"),
        (
            "scrape_with_actions",
            CHAIN | {"browserOptions": {"proxyRotation": {"enabled": True}}},
            "browserOptions.proxyRotation",
        ),
        ("scrape", {"url": URL, "escalate_engine": "camoufox"}, "escalate_engine"),
        ("scrape", {"url": URL, "formats": [{"type": "highlights"}]}, "formats[0].query"),
        ("scrape", {"url": URL, "formats": [{"type": "question"}]}, "formats[0].question"),
        ("scrape", {"url": URL, "formats": [QUESTION | {"query": "why"}]}, "formats[0].query"),
        ("scrape", {"url": URL, "formats": [QUESTION | {"mode": "model"}]}, "formats[0].mode"),
        ("scrape", {"url": URL, "formats": [QUESTION, QUESTION]}, "formats[1]"),
        ("scrape", {"url": URL, "max_inline_chars": 999}, "max_inline_chars"),
        ("read_result", {"handle": "res_1", "operation": "search"}, "query"),
    ],
)
async def test_a_bad_field_is_named(tools, tool, body, field):
    assert await tools.refusal(tool, **body) == (400, "VALIDATION_ERROR", field)


async def test_a_format_that_needs_a_model_is_refused_by_name(tools):
    formats = ["text", "json-schema"]
    assert await tools.refusal("scrape", url=URL, formats=formats) == (
        400,
        "UNSUPPORTED_FORMAT",
        "formats[1]",
    )


async def test_every_error_has_the_tools_envelope(http, server):
    path = "/api/v1/tools/scrape"
    async with server.http(None) as keyless, server.http("tby_wrong") as wrong:
        assert refusal(await keyless.post(path, json={}))[:2] == (401, "MISSING_API_KEY")
        assert refusal(await wrong.post(path, json={}))[:2] == (401, "INVALID_API_KEY")
        assert "url" in (await keyless.get(path)).json()["parameters"]["required"]
    for body in (b"{", b"[]", b""):
        assert refusal(await http.post(path, content=body))[:2] == (400, "VALIDATION_ERROR")
    assert refusal(await http.put(path))[:2] == (405, "METHOD_NOT_ALLOWED")
    assert refusal(await http.post("/api/v1/tools/crawl", json={}))[:2] == (404, "NOT_FOUND")
    assert refusal(await http.get("/api/v1"))[:2] == (404, "NOT_FOUND")
    assert "ToolFailure" in (await http.get("/openapi.json")).json()["components"]["schemas"]


async def test_a_reading_key_may_only_list_and_read_results(server):
    async with server.http(await server.new_key(scopes=["read"])) as http:
        tools = ToolClient(http)
        assert (await tools.session("list"))["success"]
        assert (await tools.refusal("read_result", handle="res_1", operation="slice"))[
            1
        ] == "RESULT_NOT_FOUND"
        assert (await tools.refusal(**OPEN))[:2] == (403, "FORBIDDEN")
        assert (await tools.refusal("scrape", url=URL))[:2] == (403, "FORBIDDEN")


async def test_the_rate_limit_says_when_to_retry(start_server):
    async with start_server(rate_limit=1, warm=0).http() as http:
        answers = [await ToolClient(http).post("browser_session", operation="list") for _ in range(3)]

    assert refusal(answers[-1])[:2] == (429, "RATE_LIMIT_EXCEEDED")
    assert answers[-1].headers["retry-after"]
