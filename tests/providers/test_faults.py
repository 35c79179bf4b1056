"""When a provider refuses, fails or ends a browser, or a caller leaves, nothing billed is left behind."""

import asyncio
import signal
import uuid

import pytest

from tests.support.providers.kinds import KINDS
from tests.support.providers.stand_in import Fault
from tests.support.sessions import create, problem, reaches, read, release
from tests.support.waiting import until


async def test_errors_come_in_the_providers_words_without_secrets(kind, on):
    provider, http = await on(kind)
    words = f"Not for {provider.key} with hunter2 at wss://connect.test/?token=abc today"
    expected = [
        (400, 400, "provider_refused"),
        (403, 400, "provider_refused"),
        (422, 400, "provider_refused"),
        (401, 502, "provider_key_refused"),
        (402, 402, "provider_payment_required"),
        (429, 429, "provider_rate_limited"),
        (503, 502, "provider_failed"),
    ]
    for theirs, ours, code in expected:
        provider.faults["create"] = Fault(theirs, words, {"Retry-After": "7"} if theirs == 429 else {})
        answer = await http.post("/v1/sessions", json={"proxyUrl": "http://ada:hunter2@proxy.test:3128"})
        assert problem(answer)[:2] == (ours, code)
        said = f"{provider.title} answered {theirs}: Not for [hidden] with [hidden] at [hidden] today"
        assert answer.json()["message"] == said
        assert answer.headers.get("retry-after") == ("7" if theirs == 429 else None)
        # Steel's SDKs repeat a 5xx unless they are told not to.
        assert ours < 500 or answer.headers["x-should-retry"] == "false"
    assert len(provider.seen("create")) == len(expected)
    assert (await http.get("/v1/sessions")).json()["sessions"] == []


async def test_a_key_is_ok_invalid_or_unreachable(kind, on):
    provider, http = await on(kind)
    for fault, verdict in ((None, "ok"), (Fault(401, provider.key), "invalid"), (Fault(), "unreachable")):
        provider.faults["list"] = fault
        assert (await http.post(f"/v1/admin/providers/{provider.name}/test")).json()["status"] == verdict


async def test_a_server_that_answers_anything_with_200_is_no_provider(kind, gateway, site):
    async with gateway.http(await gateway.new_key(f"any-{kind}", ("read", "admin"))) as http:
        fields = {"base_url": site.origin("127.0.0.1")}
        added = {"kind": kind, "name": f"any-{kind}", "key": "made-up-key", "fields": fields}
        (await http.post("/v1/admin/providers", json=added)).raise_for_status()
        for body in ("<!doctype html><title>Welcome</title>", "OK", '{"status": "ok"}', ""):
            for path in ("/v1/sessions", "/api/sessions", "/browsers"):
                site.add(path, body)
            verdict = (await http.post(f"/v1/admin/providers/any-{kind}/test")).json()
            assert verdict["status"] == "unreachable" and "404" not in verdict["message"], verdict


@pytest.mark.parametrize("kind", [kind for kind in KINDS if kind != "hyperbrowser"])
async def test_a_lost_create_is_not_repeated_and_its_browser_is_found(kind, on):
    provider, http = await on(kind)
    await create(http)
    bystanders = provider.running
    for status in (500, None):
        provider.faults["create"] = Fault(status, after_acting=True)
        answer = await http.post("/v1/sessions", json={"useProxy": True})
        assert problem(answer)[:2] == (502, "provider_failed")
    await until(lambda: provider.running == bystanders, "the two lost browsers to be released")
    assert len(provider.seen("create")) == len(provider.browsers) == 3
    await until(lambda: not getattr(provider, "proxies", None), "their proxies to be deleted")


async def test_hyperbrowsers_lost_create_is_not_repeated_and_has_a_deadline(on):
    provider, http = await on("hyperbrowser")
    provider.faults["create"] = Fault(after_acting=True)
    assert problem(await http.post("/v1/sessions", json={"timeout": 60_000}))[:2] == (502, "provider_failed")
    assert [browser.asked["timeoutMinutes"] for browser in provider.browsers.values()] == [2]


async def test_a_caller_that_hangs_up_leaves_no_browser(kind, on):
    provider, http = await on(kind)
    provider.may_create.clear()
    caller = asyncio.create_task(http.post("/v1/sessions", json={"sessionId": (mine := str(uuid.uuid4()))}))
    await until(lambda: provider.seen("create"), "the create to arrive")
    caller.cancel()
    await asyncio.wait([caller])
    await http.get(f"/v1/sessions/{mine}")  # By its answer, the server has seen the hang-up.
    provider.may_create.set()
    await until(lambda: provider.browsers and not provider.running, "the browser to be released")
    assert (await http.get("/v1/sessions?status=live")).json()["sessions"] == []


async def test_a_session_that_the_provider_ended_is_noticed(kind, on):
    provider, http = await on(kind)
    ended, forgotten, running = [await create(http) for _ in range(3)]
    provider.browser(ended["tabyard"]["providerSessionId"]).end()
    del provider.browsers[forgotten["tabyard"]["providerSessionId"]]
    for session in (ended, forgotten):
        assert (await reaches(http, session, "released"))["tabyard"][
            "releaseDetail"
        ] == "The provider ended it."
    assert (await read(http, running))["status"] == "live"


async def test_a_failing_status_call_ends_nothing(on):
    provider, http = await on("browserbase")
    provider.faults["status"] = Fault(500, provider.key)
    session = await create(http)
    await until(lambda: len(provider.seen("status")) >= 2, "two checks")
    assert (await read(http, session))["status"] == "live" and provider.running


async def test_kernels_stored_proxy_goes_with_its_browser_or_its_refusal(on):
    provider, http = await on("kernel")
    session = await create(http, useProxy=True)
    assert list(provider.proxies) == [provider.running[0].asked["proxy"]["id"]]
    await release(http, session)
    assert not provider.proxies

    provider.faults["create"] = Fault(402)
    assert (await http.post("/v1/sessions", json={"useProxy": True})).status_code == 402
    await until(lambda: not provider.proxies, "the refused browser's proxy to be deleted")

    provider.faults["delete_proxy"] = Fault(500)
    assert (await http.post("/v1/sessions", json={"useProxy": True})).status_code == 402
    await until(lambda: len(provider.seen("delete_proxy")) >= 3, "a failed delete")
    assert provider.proxies
    provider.faults.clear()
    await until(lambda: not provider.proxies, "the delete to be tried again")


async def test_a_failing_release_is_retried_across_a_restart_and_without_the_key(on, gateway):
    providers = []
    for kind in KINDS:
        provider, http = await on(kind)
        providers.append(provider)
        session = await create(http)
        provider.faults["release"] = Fault(500, f"Not now, {provider.key}")
        await release(http, session)
        assert (await read(http, session))["status"] == "released"
        (await http.delete(f"/v1/admin/providers/{provider.name}")).raise_for_status()
    await until(lambda: all(len(each.seen("release")) >= 2 for each in providers), "a second try")
    gateway.stop(signal.SIGKILL)
    assert all(each.running for each in providers)
    for provider in providers:
        provider.faults.clear()
    gateway.start()
    await until(lambda: not any(each.running for each in providers), "every browser to be released")
