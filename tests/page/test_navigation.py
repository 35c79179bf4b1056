import threading

import pytest

from tabyard.core.errors import TabyardError
from tabyard.page.navigation import web_address
from tests.support.site import Reply
from tests.support.tabs import navigate

DOWNLOAD = Reply("x", headers={"Content-Disposition": "attachment"})


@pytest.fixture
def never(site):
    over = threading.Event()
    yield site.add("/never", lambda _: over.wait(60) and "")
    over.set()


@pytest.mark.parametrize(
    ("typed", "address"),
    [
        (" a.test/page\n", "https://a.test/page"),
        ("localhost:3000/x", "https://localhost:3000/x"),
        ("HTTP://a.test", "HTTP://a.test"),
        ("about:blank", "about:blank"),
    ],
)
def test_an_address_is_read_as_people_type_it(typed, address):
    assert web_address(typed) == address


@pytest.mark.parametrize(
    "typed",
    ["", "javascript:void(1)", "chrome://version", "view-source:http://a.test", "http://[", "a.test:99999"],
)
def test_other_addresses_are_refused(typed):
    with pytest.raises(TabyardError) as refused:
        web_address(typed)
    assert refused.value.param == "url"


@pytest.mark.parametrize("milestone", ["commit", "domcontentloaded", "load", "networkidle"])
async def test_each_milestone_is_reached(tab, site, milestone):
    arrival = await navigate(tab, site.url(), milestone)
    assert (arrival.url, arrival.status, arrival.complete) == (site.url(), 200, True)


@pytest.mark.parametrize(
    "redirect",
    [
        Reply(status=302, headers={"Location": "/end"}),
        "<script>location.replace('/end')</script>",
        "<body onload=\"location = '/end'\">",
        "<meta http-equiv=refresh content='0; url=/end'>",
        "<meta http-equiv=refresh content='1; url=/end'>",
    ],
)
async def test_redirects_are_followed_to_the_last_status(tab, site, redirect):
    end = site.add("/end", Reply("Gone", 410))
    arrival = await navigate(tab, site.add("/start", redirect))
    assert (arrival.url, arrival.status, arrival.complete) == (end, 410, True)


@pytest.mark.parametrize(
    "page",
    [
        "<meta http-equiv=refresh content='60; url=/'>",
        "<script>location = '/file'</script>",
        "<script>alert(1); confirm(2); prompt(3)</script>",
    ],
)
async def test_a_page_that_stays_is_the_answer(tab, site, page):
    await tab.channel.connection.browser.send("Browser.setDownloadBehavior", {"behavior": "deny"})
    site.add("/file", DOWNLOAD)
    arrival = await navigate(tab, url := site.add("/stays", page))
    assert (arrival.url, arrival.complete) == (url, True)


@pytest.mark.parametrize(
    "reply", [Reply(status=500), Reply("Who?", 401, {"WWW-Authenticate": 'Basic realm="staff"'})]
)
async def test_an_http_error_is_a_status(tab, site, reply):
    assert (await navigate(tab, site.add("/error", reply), timeout=10)).status == reply.status


@pytest.mark.parametrize(
    ("page", "cause"),
    [
        (Reply(status=204), "no page"),
        (Reply(status=302, headers={"Location": "/bad"}), "ERR_TOO_MANY_REDIRECTS"),
        ("<script>location = '/bad?' + Math.random()</script>", "redirected more than"),
    ],
)
async def test_an_address_without_a_page_says_why(tab, site, page, cause):
    with pytest.raises(TabyardError, match=cause) as failed:
        await navigate(tab, site.add("/bad", page) + "?token=secret")
    assert "secret" not in failed.value.message


async def test_a_silent_site_times_out_and_leaves_the_tab_usable(tab, site, never):
    with pytest.raises(TabyardError) as failed:
        await navigate(tab, never, timeout=1)
    assert failed.value.kind.code == "navigation_timeout"
    assert (await navigate(tab, site.url())).complete
