import subprocess
import sys

import pytest

from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.egress.fetch import fetch
from tabyard.egress.network import ADDRESS_BLOCKED, UNREACHABLE
from tests.support.network import network, on_uvloop
from tests.support.site import Reply


async def body(url):
    async with fetch(network(), url) as response:
        return await response.aread()


async def refusal(url, kind):
    with pytest.raises(TabyardError) as raised:
        await body(url)
    assert raised.value.kind is kind
    return raised.value.message


def redirect(location):
    return Reply("", 302, {"Location": location})


@on_uvloop
async def test_redirects_are_followed_and_a_password_stays_with_its_host(site):
    site.add("/start", redirect(site.add("/file", Reply(b"\0data"), host="b.test")))
    assert await body(site.url("/start", host="me:secret@a.test")) == b"\0data"
    assert [bool(request.headers["Authorization"]) for request in site.requests] == [True, False]


async def test_a_forbidden_address_is_blocked_directly_and_after_a_redirect(site, forbidden):
    target = forbidden.url("/?token=secret", host="127.0.0.2")
    for url in [target, site.add("/hop", redirect(target))]:
        assert "secret" not in await refusal(url, ADDRESS_BLOCKED)
    assert not forbidden.requests


async def test_bad_redirects_are_named(site):
    assert "more than 10" in await refusal(site.add("/loop", redirect("/loop")), UNREACHABLE)
    assert "not http" in await refusal(site.add("/ftp", redirect(f"ftp://a.test:{site.port}/")), UNREACHABLE)


async def test_a_body_cut_short_is_an_error(site):
    url = site.add("/cut", Reply("half", headers={"Content-Length": 8, "Connection": "close"}))
    assert "cut short" in await refusal(url, UNREACHABLE)


@pytest.mark.parametrize("url", ["", "a.test/file", "file:///missing", "http://", "http://a.test:port/"])
async def test_only_web_addresses_are_fetched(url):
    assert "http or https" in await refusal(url, INVALID_REQUEST)


@on_uvloop
async def test_certificates_are_checked_against_the_name(secure_site, authority, monkeypatch, tmp_path):
    assert "certificate verify failed" in await refusal(secure_site.url(), UNREACHABLE)
    authority.cert_pem.write_to_path(tmp_path / "ca.pem")
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert b"Home" in await body(secure_site.url())
    assert "mismatch" in await refusal(secure_site.url(host="other.test"), UNREACHABLE)


def test_the_http_client_is_not_loaded_until_it_is_used():
    program = "import sys, tabyard.egress.fetch, tabyard.egress.relay; sys.exit('httpx2' in sys.modules)"
    assert subprocess.run([sys.executable, "-c", program]).returncode == 0
