"""What each provider is refused by name, and which live links a caller is given."""

from tests.support.providers.stand_in import Fault
from tests.support.sessions import create, problem, read, release

HOUR = 3_600_000
STEELS_ALONE = {
    "inactivityTimeout": 60_000,
    "userAgent": "Agent",
    "deviceConfig": {"device": "mobile"},
    "sessionContext": {"cookies": [{"name": "a", "value": "1", "domain": "a.test"}]},
    "optimizeBandwidth": True,
    "stealthConfig": {"humanizeInteractions": True},
    "credentials": {},
}
SOCKS = {"proxyUrl": "socks5://proxy.test:1080"}
LACKS = {
    "steel": {},
    "browserbase": STEELS_ALONE | SOCKS | {"headless": False},
    "kernel": STEELS_ALONE | SOCKS | {"blockAds": True},
    "hyperbrowser": STEELS_ALONE | {"headless": True},
    "anchor": STEELS_ALONE | {"region": "us-east"},
    "browser-use": STEELS_ALONE | SOCKS | {"blockAds": True, "headless": True, "region": "us-east"},
}
CEILINGS = {"steel": 24, "browserbase": 6, "kernel": 72, "hyperbrowser": 12, "anchor": 8760, "browser-use": 4}
CITY = {"useProxy": {"geolocation": {"country": "US", "city": "NEW_YORK"}}}
CITY_AND_STATE = {"useProxy": {"geolocation": {"country": "US", "state": "NY", "city": "NEW_YORK"}}}
SERVER_AND_PLACE = {"useProxy": {"server": "http://proxy.test:3128", "geolocation": {"country": "US"}}}
OUT_OF_RANGE = {
    "steel": [({"proxyUrl": "http://proxy.test:3128", "useProxy": True}, "useProxy")],
    "browserbase": [({"region": "lax"}, "region"), ({"extensionIds": ["a", "b"]}, "extensionIds")],
    "kernel": [({"region": "lax"}, "region"), (SERVER_AND_PLACE, "useProxy")],
    "hyperbrowser": [({"region": "lax"}, "region"), (CITY_AND_STATE, "useProxy.geolocation")],
    "anchor": [({"solveCaptcha": True}, "solveCaptcha"), (CITY, "useProxy.geolocation")],
    "browser-use": [
        ({"dimensions": {"width": 319, "height": 700}}, "dimensions"),
        ({"extensionIds": list("abcd")}, "extensionIds"),
        (CITY, "useProxy.geolocation.city"),
    ],
}


def links(session):
    return session["debugUrl"], session["interactiveDebugUrl"]


async def test_what_a_provider_lacks_is_refused_by_name(kind, on):
    provider, http = await on(kind)
    for option, value in (LACKS[kind] | {"profileId": "a", "persistProfile": True}).items():
        answer = await http.post("/v1/sessions", json={option: value})
        assert problem(answer) == (400, "not_available", option)
        assert (
            option in answer.json()["message"] and f"with {provider.title} keys" in answer.json()["message"]
        )
    shared = await http.post("/v1/sessions", json={"tabyard": {"profileMode": "shared"}})
    assert problem(shared) == (400, "not_available", "tabyard.profileMode")
    for options, param in [*OUT_OF_RANGE[kind], ({"timeout": CEILINGS[kind] * HOUR + 1}, "timeout")]:
        assert problem(await http.post("/v1/sessions", json=options))[::2] == (400, param)
    assert provider.calls == []
    if kind != "steel":
        assert problem(await http.post("/v1/scrape", json={"url": "http://a.test"}))[:2] == (
            400,
            "not_available",
        )
        session = await create(http)
        assert problem(await http.get(f"/v1/sessions/{session['id']}/context"))[:2] == (400, "not_available")


async def test_the_providers_ceiling_replaces_ours_and_is_never_passed(kind, on):
    provider, http = await on(kind)
    hours = CEILINGS[kind]
    assert (await create(http, timeout=hours * HOUR))["timeout"] == hours * HOUR
    asked = provider.running[0].asked
    sent, an_hour = {
        "steel": (asked.get("timeout"), HOUR),
        "browserbase": (asked.get("timeout"), 3600),
        "kernel": (asked.get("timeout_seconds"), 3600),
        "hyperbrowser": (asked.get("timeoutMinutes"), 60),
        "anchor": (asked.get("session", {}).get("timeout", {}).get("max_duration"), 60),
        "browser-use": (asked.get("timeout"), 60),
    }[kind]
    assert sent == hours * an_hour


async def test_options_that_ask_for_nothing_are_taken(kind, on):
    _, http = await on(kind)
    await create(http, deviceConfig={"device": "desktop"}, concurrency=1, blockAds=False, extensionIds=[])
    await create(
        http, stealthConfig={"humanizeInteractions": False}, optimizeBandwidth={"blockImages": False}
    )
    await create(http, **dict.fromkeys(("headless", "credentials", "debugConfig", "region", "useProxy")))
    await create(http, useProxy={"geolocation": {"country": "US", "state": None, "city": None}})


async def test_a_link_is_watch_only_where_the_provider_enforces_it(kind, on, gateway):
    provider, http = await on(kind)
    usual, view_only = await create(http), await create(http, debugConfig={"interactive": False})
    first, second = provider.running
    assert links(usual) == (provider.link(first, "read") if kind == "kernel" else "", provider.link(first))
    enforced = {"kernel": provider.link(second, "read"), "browserbase": "", "browser-use": ""}
    assert links(view_only) == (enforced.get(kind, provider.link(second)), None)
    async with gateway.http(await gateway.new_key(provider.name, ("read",))) as reader:
        assert links(await read(reader, usual)) == ("", None)
    await release(http, usual)
    assert links(await read(http, usual)) == ("", None)

    provider.key_in_links = True
    assert (
        links(await create(http))
        == links(await create(http, debugConfig={"interactive": False}))
        == ("", None)
    )


async def test_a_session_is_kept_when_its_live_view_fails(on):
    provider, http = await on("browserbase")
    provider.faults["live_view"] = Fault(500)
    assert links(await create(http)) == ("", None)

    provider, http = await on("kernel")
    provider.faults["live_view"] = Fault(404)
    assert links(await create(http)) == ("", provider.link(provider.running[0]))
    assert links(await create(http, headless=True)) == ("", None)
