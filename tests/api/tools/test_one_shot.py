import json
import threading

import pytest

from tests.support.site import Reply, Site
from tests.support.tools import SIGN_IN, ToolClient
from tests.support.waiting import PATIENCE

pytestmark = pytest.mark.light

PROSE = "<p>The harbour is quiet in winter, and the boats stay in, since the wind is strong.</p>" * 60
ARTICLE = f"""<title>Harbour</title><meta name=description content=Boats>
<nav><a href=/shop>Shop</a></nav>
<article>{PROSE}<p>Write to ada@example.com. A mooring costs 40 euros.</p></article>"""
FORM = """<form action=/sent><input name=who value=old><select name=size><option>S<option>L</select>
<input type=checkbox name=stay checked><input type=checkbox name=news checked>
<input type=radio name=pay value=card><input type=radio name=pay value=cash><button>Send</button></form>"""


@pytest.mark.full
async def test_a_chain_acts_on_its_own_snapshot(tools, login_url):
    data = await tools.call(
        "scrape_with_actions",
        url=login_url,
        actions=[{"type": "snapshot"}, *SIGN_IN],
        formats=["text", "json"],
        captureIntermediateStates=True,
        extractionOptions={"selectors": {"greeting": "h1"}},
    )

    assert (data["success"], data["totalActions"], data["successfulActions"]) == (True, 5, 5), data
    assert len({each["id"] for each in data["actionResults"]}) == 5
    assert data["finalUrl"].endswith("/home")
    assert data["content"]["extracted"] == {"greeting": ["Welcome, Ada"]}
    assert [state["title"] for state in data["intermediateStates"]][::4] == ["Sign in", "Dashboard"]


async def test_a_chain_lists_the_documents_that_it_loaded(tools, site):
    links = site.add("/links", "<a id=here href=#top>Top</a> <a id=away href=/missing>Away</a>")
    moved = site.add("/moved", Reply(status=302, headers={"Location": "/links"}))
    actions = [
        {"type": "navigate", "url": moved},
        *({"type": "click", "selector": s} for s in ("#here", "#away")),
    ]

    data = await tools.call("scrape_with_actions", url=site.url(), actions=actions, screenshotOnError=False)

    missing = site.url("/missing")
    assert data["navigations"] == [
        {"url": site.url(), "finalUrl": site.url(), "httpStatus": 200},
        {"url": moved, "finalUrl": links, "httpStatus": 200},
        {"url": missing, "finalUrl": missing, "httpStatus": 404, "trigger": "click"},
    ]


async def test_a_failed_chain_is_replayed_and_photographed(tools, site):
    actions = [{"type": "click", "selector": "#absent", "timeout": 0}, {"type": "wait", "duration": 0}]

    data = await tools.call("scrape_with_actions", url=site.url(), actions=actions, maxRetries=1)

    assert (data["success"], data["code"], data["actionsExecuted"]) == (False, "SELECTOR_NOT_FOUND", 1)
    assert len(data["attempts"]) == len(site.seen("/")) == 2
    assert len(data["screenshots"]) == 1


@pytest.mark.full
async def test_a_form_is_filled_before_the_actions(tools, site):
    site.add("/sent", "Thanks")
    fields = [
        {"selector": "[name=who]", "value": "Ada"},
        {"selector": "select", "value": "L", "type": "select"},
        {"selector": "[name=stay]", "value": True, "type": "checkbox"},
        {"selector": "[name=news]", "value": "false", "type": "checkbox"},
        {"selector": "[name=pay]", "value": "cash", "type": "radio"},
    ]

    data = await tools.call(
        "scrape_with_actions",
        url=site.add("/form", FORM),
        formAutoFill={"fields": fields, "submitSelector": "button", "waitAfterSubmit": 0},
        actions=[{"type": "wait", "text": "Thanks"}],
    )

    assert data["success"], data
    assert site.seen("/sent")[0].query == "who=Ada&size=L&stay=on&pay=cash"


async def test_scraping_in_every_format_with_redaction(tools, site):
    search = {"type": "highlights", "query": "mooring cost"}
    formats = ["markdown", "html", "rawHtml", "text", "links", "metadata", search]

    data = await tools.call("scrape", url=site.add("/a", ARTICLE), formats=formats, redact_pii=True)

    found = data["formats"]
    [best] = found["highlights"]
    assert found["markdown"][best["offset"] :][: best["length"]] == "A mooring costs 40 euros."
    assert "Shop" in found["rawHtml"]
    assert "Shop" not in found["markdown"] + found["text"] + found["html"]
    assert found["links"] == [{"href": site.url("/shop"), "text": "Shop"}]
    assert found["metadata"]["description"] == "Boats"
    assert "ada@" not in json.dumps(data)
    assert data["redaction"] == {"entities": {"EMAIL": 4}, "count": 4, "mode": "fast"}


async def test_a_question_is_answered_with_the_pages_own_words(tools, site):
    question = {"type": "question", "question": "How much does a mooring cost?"}

    data = await tools.call("scrape", url=site.add("/a", ARTICLE), formats=[question])

    assert data["formats"].keys() == {"answer"}
    assert data["formats"]["answer"]["text"].splitlines()[0] == "A mooring costs 40 euros."


async def test_scraping_refuses_error_pages_and_closed_addresses(tools, site):
    assert await tools.refusal("scrape", url=site.url("/missing")) == (502, "TARGET_HTTP_ERROR", "url")
    with Site(address="127.0.0.2") as closed:
        assert await tools.refusal("scrape", url=closed.url(host="127.0.0.2")) == (
            400,
            "VALIDATION_ERROR",
            "url",
        )
    assert not closed.requests


async def test_a_long_result_is_kept_sealed_for_its_project(tools, server, site):
    data = await tools.call("scrape", url=site.add("/a", ARTICLE), max_inline_chars=1000)
    handle = data["result_handle"]

    [match] = (await tools.call("read_result", handle=handle, operation="search", query="MOORING"))["matches"]
    part = await tools.call("read_result", handle=handle, operation="slice", offset=match["offset"], length=7)
    async with server.http(await server.new_key("neighbour")) as other:
        foreign = await ToolClient(other).refusal("read_result", handle=handle, operation="slice")

    assert data["truncated"]
    assert "The harbour" in data["preview"]
    assert part["text"] == "mooring"
    assert foreign == (404, "RESULT_NOT_FOUND", "handle")
    [blob] = server.data_dir.rglob(handle)
    assert b"harbour" not in blob.read_bytes()


async def test_a_page_that_never_finishes_loading_is_read_as_it_stands(start_server, site):
    finished = threading.Event()
    site.add("/slow.png", lambda _: finished.wait(PATIENCE) and "")
    url = site.add("/slow", "<p>Here already</p><img src=/slow.png>")

    async with start_server(page_load_seconds=2, warm=0).http() as http:
        answer = await ToolClient(http).post("scrape", url=url, formats=["text"])
    finished.set()

    assert answer.status_code == 200, answer.text
    assert answer.json()["data"]["formats"]["text"] == "Here already"


@pytest.mark.full
async def test_a_chain_that_ends_in_a_dialog_still_reports_its_actions(tools, site):
    url = site.add("/ask", "<button onclick=\"confirm('Sure?')\">Delete</button>")

    data = await tools.call("scrape_with_actions", url=url, actions=[{"type": "click", "selector": "button"}])

    assert (data["success"], data["code"], data["successfulActions"]) == (False, "DIALOG_OPEN", 1)


async def test_a_chain_takes_its_size_goes_on_past_a_failure_and_shapes_its_json(tools, site):
    url = site.add(
        "/sized",
        """<meta name=description content=Boats><a href=/shop>Shop</a><img src=/boat.png alt=Boat>
        <button onclick="document.title = innerWidth + ' by ' + innerHeight">Size</button>""",
    )
    options = {
        "url": url,
        "actions": [
            {"type": "click", "selector": "#absent", "timeout": 0},
            {"type": "click", "text": "Size"},
        ],
        "continueOnActionError": True,
        "browserOptions": {"viewportWidth": 900, "viewportHeight": 700},
    }

    whole = await tools.call("scrape_with_actions", **options)
    parts = dict.fromkeys(("includeMetadata", "includeLinks", "includeImages"), False)
    bare = await tools.call("scrape_with_actions", **options, extractionOptions=parts)

    assert (whole["success"], whole["successfulActions"]) == (False, 1)
    assert whole["content"]["json"]["title"] == "900 by 700"
    assert whole["content"]["json"].keys() - bare["content"]["json"].keys() == {"metadata", "links", "images"}


async def test_highlights_and_matches_are_as_few_as_asked(tools, site):
    url = site.add(
        "/many", "".join(f"<p>Boat {n} lies at the mooring, in the lee of the wall.</p>" for n in range(40))
    )

    wanted = {"type": "highlights", "query": "mooring", "max_highlights": 2}
    highlights = (await tools.call("scrape", url=url, formats=[wanted]))["formats"]["highlights"]
    handle = (await tools.call("scrape", url=url, max_inline_chars=1000))["result_handle"]
    found = await tools.call("read_result", handle=handle, operation="search", query="mooring", max_matches=3)

    assert (len(highlights), len(found["matches"]), found["total_matches"]) == (2, 3, 40)
