"""Each adapter sends what the provider's official SDK sends for the same options.

This shows agreement with the SDKs, not that a provider accepts the request.
"""

import contextlib
import dataclasses

import anchorbrowser
import browserbase
import hyperbrowser
import kernel
import pytest
import steel
from browser_use_sdk import v4 as browser_use
from browser_use_sdk.generated.v4.models import CustomProxy
from hyperbrowser.models import CreateSessionParams, ScreenConfig, SessionListParams

from tabyard.core.providers import ProviderAccount
from tabyard.egress.network import Network
from tabyard.hosts.providers.catalog import ADAPTERS, Adapters
from tests.support.chromes import settings_for
from tests.support.sessions import create

SIZE = {"width": 1000, "height": 700}
IDS = ["0b1f6c0e-7a52-4d0c-9c39-0d3a1f1e5a01", "0b1f6c0e-7a52-4d0c-9c39-0d3a1f1e5a02"]
PROXY = "http://ada:p%40ss@proxy.test:3128"
LOGIN = {"username": "ada", "password": "p@ss"}
PLACE = {"country": "US", "state": "NY", "city": "NEW_YORK"}
BRITAIN = {"useProxy": {"geolocation": {"country": "GB"}}}
VIEW_ONLY = {"debugConfig": {"interactive": False}}
TIMEOUT_MS = 90_500  # With a minute's grace and rounded up: 151 seconds, or 3 minutes.

STEEL_OPTIONS = {
    "inactivityTimeout": ("inactivity_timeout", 30_000),
    "userAgent": ("user_agent", "Agent"),
    "dimensions": ("dimensions", SIZE),
    "blockAds": ("block_ads", True),
    "headless": ("headless", False),
    "region": ("region", "lax"),
    "solveCaptcha": ("solve_captcha", True),
    "useProxy": ("use_proxy", {"geolocation": PLACE}),
    "extensionIds": ("extension_ids", IDS),
    "deviceConfig": ("device_config", {"device": "mobile"}),
    "namespace": ("namespace", "shop"),
    "fullscreen": ("fullscreen", True),
    "debugConfig": ("debug_config", {"interactive": False}),
}
COOKIES = {"cookies": [{"name": "a", "value": "1", "domain": "a.test"}]}

# For each kind: Steel's options as a caller sends them, and the same wish in the SDK's own arguments.
CASES = {
    "steel": [
        ({}, {}),
        ({name: value for name, (_, value) in STEEL_OPTIONS.items()}, dict(STEEL_OPTIONS.values())),
        (
            {"proxyUrl": PROXY, "optimizeBandwidth": {"blockImages": True}, "sessionContext": COOKIES},
            {"proxy_url": PROXY, "optimize_bandwidth": {"block_images": True}, "session_context": COOKIES},
        ),
        (
            {"credentials": {"autoSubmit": True}, "stealthConfig": {"humanizeInteractions": True}},
            {"credentials": {"auto_submit": True}, "stealth_config": {"humanize_interactions": True}},
        ),
    ],
    "browserbase": [
        ({}, {}),
        (
            {"dimensions": SIZE, "blockAds": True, "solveCaptcha": False, "region": "us-east-1"},
            {
                "browser_settings": {"viewport": SIZE, "block_ads": True, "solve_captchas": False},
                "region": "us-east-1",
            },
        ),
        ({"useProxy": True, "extensionIds": IDS[:1]}, {"proxies": True, "extension_id": IDS[0]}),
        (
            {"useProxy": {"geolocation": PLACE}},
            {"proxies": [{"type": "browserbase", "geolocation": PLACE | {"city": "NEW YORK"}}]},
        ),
        (
            {"proxyUrl": PROXY},
            {"proxies": [{"type": "external", "server": "http://proxy.test:3128", **LOGIN}]},
        ),
    ],
    "kernel": [
        ({}, {}),
        (
            {"dimensions": SIZE, "headless": True, "region": "eu-west", "extensionIds": IDS},
            {"viewport": SIZE, "headless": True, "region": "eu-west", "extensions": [{"id": i} for i in IDS]},
        ),
        ({"solveCaptcha": True}, {"stealth": True}),
        ({"solveCaptcha": True, "useProxy": False}, {"stealth": True, "proxy": {"mode": "direct"}}),
        ({"useProxy": True}, {"stored": {"type": "residential"}}),
        (
            {"useProxy": {"geolocation": PLACE}},
            {"stored": {"type": "residential", "config": PLACE | {"city": "newyork"}}},
        ),
        (
            {"proxyUrl": PROXY},
            {
                "stored": {
                    "type": "custom",
                    "protocol": "http",
                    "config": {"host": "proxy.test", "port": 3128, **LOGIN},
                }
            },
        ),
    ],
    "hyperbrowser": [
        ({}, {}),
        (
            {"dimensions": SIZE, "blockAds": True, "solveCaptcha": True, "region": "europe-west"},
            {
                "screen": ScreenConfig(**SIZE),
                "adblock": True,
                "solve_captchas": True,
                "region": "europe-west",
            },
        ),
        ({"extensionIds": IDS, **VIEW_ONLY}, {"extension_ids": IDS, "view_only_live_view": True}),
        (
            {"useProxy": {"geolocation": {"country": "US", "state": "NY"}}},
            {"use_proxy": True, "proxy_country": "US", "proxy_state": "NY"},
        ),
        (
            {"useProxy": {"geolocation": {"country": "US", "city": "NEW_YORK"}}},
            {"use_proxy": True, "proxy_country": "US", "proxy_city": "NEW YORK"},
        ),
        (
            {"proxyUrl": PROXY},
            {
                "use_proxy": True,
                "proxy_server": "http://proxy.test:3128",
                "proxy_server_username": "ada",
                "proxy_server_password": "p@ss",
            },
        ),
    ],
    "anchor": [
        ({}, {}),
        (
            {"dimensions": SIZE, "headless": True, "extensionIds": IDS, **VIEW_ONLY},
            {
                "browser": {"viewport": SIZE, "headless": {"active": True}, "extensions": IDS},
                "session": {"live_view": {"read_only": True}},
            },
        ),
        (
            {"blockAds": False, "useProxy": False},
            {
                "browser": {"adblock": {"active": False}, "popup_blocker": {"active": False}},
                "session": {"proxy": {"active": False}},
            },
        ),
        (
            {"solveCaptcha": True, "useProxy": {"geolocation": PLACE}},
            {
                "browser": {"captcha_solver": {"active": True}},
                "session": {
                    "proxy": {
                        "active": True,
                        "type": "anchor_proxy",
                        "country_code": "us",
                        "region": "ny",
                        "city": "new york",
                    }
                },
            },
        ),
        (
            {"proxyUrl": PROXY.replace("http", "socks5")},
            {
                "session": {
                    "proxy": {"active": True, "type": "custom", "server": "socks5://proxy.test:3128", **LOGIN}
                }
            },
        ),
    ],
    "browser-use": [
        ({}, {}),
        (
            {"dimensions": SIZE, "solveCaptcha": False, "extensionIds": IDS},
            {
                "browser_screen_width": 1000,
                "browser_screen_height": 700,
                "solve_captchas": False,
                "extension_ids": IDS,
            },
        ),
        ({"useProxy": False}, {"proxy_country_code": None}),
        ({"useProxy": True}, {"proxy_country_code": "us"}),
        (BRITAIN, {"proxy_country_code": "uk"}),
        ({"proxyUrl": PROXY}, {"custom_proxy": CustomProxy(host="proxy.test", port=3128, **LOGIN)}),
    ],
}
FIELDS = {"browserbase": {"project_id": "project"}, "kernel": {"project_id": "project"}}


def steel_calls(provider):
    sessions = steel.Steel(steel_api_key=provider.key, base_url=provider.url).sessions
    return {
        "create": lambda label, **more: sessions.create(session_id=label, api_timeout=TIMEOUT_MS, **more),
        "ending": sessions.retrieve,
        "release": lambda remote: (sessions.retrieve(remote), sessions.release(remote)),
        "test": lambda: sessions.list(limit=1),
        "find": sessions.retrieve,
    }


def browserbase_calls(provider):
    sessions = browserbase.Browserbase(api_key=provider.key, base_url=provider.url).sessions

    def start(label, **more):
        usual = {"project_id": "project", "api_timeout": 151, "keep_alive": True}
        sessions.debug(sessions.create(user_metadata={"tabyard": label}, **usual, **more).id)

    return {
        "create": start,
        "ending": sessions.retrieve,
        "release": lambda remote: sessions.update(remote, status="REQUEST_RELEASE", project_id="project"),
        "test": lambda: sessions.list(status="RUNNING"),
        "find": lambda label: sessions.list(status="RUNNING"),
    }


def kernel_calls(provider):
    client = kernel.Kernel(api_key=provider.key, base_url=provider.url, project_id="project")

    def start(label, stored=None, **more):
        if stored:
            more["proxy"] = {"id": client.proxies.create(name=f"tabyard-{label}", **stored).id}
        made = client.browsers.create(timeout_seconds=151, tags={"tabyard": label}, **more)
        if made.browser_live_view_url:  # The SDK has no method for this route.
            client.post(f"/browsers/{made.session_id}/live_view", body={"scope": "read"}, cast_to=object)

    return {
        "create": start,
        "ending": lambda remote: client.browsers.retrieve(remote, include_deleted=True),
        "release": client.browsers.delete_by_id,
        "test": lambda: client.browsers.list(limit=1),
        "find": lambda label: client.browsers.list(tags={"tabyard": label}),
        "tidy": lambda label: [
            client.proxies.delete(each.id) for each in client.proxies.list(name=f"tabyard-{label}").items
        ],
    }


def hyperbrowser_calls(provider):
    sessions = hyperbrowser.Hyperbrowser(api_key=provider.key, base_url=provider.url).sessions
    return {
        "create": lambda label, **more: sessions.create(CreateSessionParams(timeout_minutes=3, **more)),
        "ending": sessions.get,
        "release": sessions.stop,
        "test": lambda: sessions.list(SessionListParams(page=1, limit=1)),
        "find": lambda label: None,
    }


def anchor_calls(provider):
    sessions = anchorbrowser.Anchorbrowser(api_key=provider.key, base_url=provider.url).sessions

    def start(label, session=None, **more):
        usual = {"timeout": {"max_duration": 3, "idle_timeout": -1}, "tags": [f"tabyard-{label}"]}
        sessions.create_session(session=usual | (session or {}), **more)

    return {
        "create": start,
        "ending": sessions.get_session,
        "release": sessions.delete_session,
        "test": lambda: sessions.list_sessions(limit=10),
        "find": lambda label: sessions.list_sessions(tags=f"tabyard-{label}"),
    }


def browser_use_calls(provider):
    browsers = browser_use.BrowserUse(api_key=provider.key, base_url=provider.url).browsers
    return {
        "create": lambda label, **more: browsers.create(timeout=3, metadata={"tabyard": label}, **more),
        "ending": browsers.get,
        "release": browsers.stop,
        "test": lambda: browsers.list(page_size=1),
        "find": lambda label: browsers.list(metadata=[f"tabyard={label}"]),
    }


SDKS = {
    "steel": steel_calls,
    "browserbase": browserbase_calls,
    "kernel": kernel_calls,
    "hyperbrowser": hyperbrowser_calls,
    "anchor": anchor_calls,
    "browser-use": browser_use_calls,
}
HYPERBROWSER_PADDING = {"locales": ["en"]} | dict.fromkeys(
    ("useUltraStealth", "useStealth", "useProxy", "solveCaptchas", "adblock", "trackers", "annoyances"), False
)


def without_padding(kind, call):
    """Two SDKs spell out defaults that the caller did not give."""
    body = call.body
    if kind == "hyperbrowser" and body:
        padding = HYPERBROWSER_PADDING.items()
        body = {name: value for name, value in body.items() if (name, value) not in list(padding)}
    if kind == "browser-use" and "customProxy" in (body or {}):
        assert body["customProxy"].pop("ignoreCertErrors") is False
    return dataclasses.replace(call, body=body)


def taken(provider):
    calls, provider.calls = provider.calls, []
    return calls


@pytest.fixture(scope="module")
def gateway_settings(gateway_settings):
    return gateway_settings | {"provider_check_seconds": 3600}  # So that it makes no call of its own.


async def test_a_create_is_what_the_sdk_sends(kind, on):
    provider, http = await on(kind, **FIELDS.get(kind, {}))
    sdk = SDKS[kind](provider)
    for options, arguments in CASES[kind]:
        session = await create(http, timeout=TIMEOUT_MS, **options)
        ours = taken(provider)
        sdk["create"](provider.browser(session["tabyard"]["providerSessionId"]).label, **arguments)
        assert ours == [without_padding(kind, call) for call in taken(provider)], options
        assert "create" in [call.name for call in ours]


def test_the_cases_cover_every_option_that_an_adapter_declares(kind):
    assert ADAPTERS[kind].support.options <= {name for options, _ in CASES[kind] for name in options}


async def test_the_other_calls_are_what_the_sdk_sends(kind, on, tmp_path):
    fields = FIELDS.get(kind, {})
    provider, http = await on(kind, **fields)
    sdk = SDKS[kind](provider)
    await create(http, timeout=TIMEOUT_MS, useProxy=True)
    [browser] = provider.running
    await create(http)  # Which `find` must pass over.
    account = ProviderAccount(
        name=kind, kind=kind, key=provider.key, fields=fields | {"base_url": provider.url}
    )
    steps = [
        ("test", (), None),
        ("find", (browser.label,), [browser.id] if browser.label else []),
        ("ending", (browser.id,), None),
        ("release", (browser.id,), None),
    ]
    adapters = Adapters(Network(settings_for(tmp_path)))
    async with contextlib.AsyncExitStack() as stack:
        stack.push_async_callback(adapters.close)
        adapter = await stack.enter_async_context(adapters.use(account))
        for name, arguments, result in steps:
            taken(provider)
            sdk[name](*arguments)
            theirs, browser.running = taken(provider), True
            assert await getattr(adapter, name)(*arguments) == result
            assert taken(provider) == theirs, name
        assert await adapter.ending(browser.id)
        if kind == "kernel":
            stored = dict(provider.proxies)
            taken(provider)
            sdk["tidy"](browser.label)
            theirs, provider.proxies = taken(provider), stored
            await adapter.tidy(browser.label, None)
            assert (taken(provider), provider.proxies) == (theirs, {})
