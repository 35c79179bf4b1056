"""A stand-in for each provider. Each answer is checked against the official SDK's model before it is sent."""

from typing import ClassVar
from urllib.parse import quote

from anchorbrowser.types import models as anchor
from browser_use_sdk.generated.v4 import models as browser_use
from browserbase import types as browserbase
from hyperbrowser import models as hyperbrowser
from kernel import types as kernel
from steel import types as steel

from tests.support.providers.stand_in import Missing, StandIn, checked

MOMENT = "2026-01-01T00:00:00Z"


class Steel(StandIn):
    kind, title, key_header = "steel", "Steel", "steel-api-key"
    routes: ClassVar = {
        "POST /v1/sessions": "create",
        "GET /v1/sessions": "list",
        "GET /v1/sessions/{}": "status",
        "POST /v1/sessions/{}/release": "release",
    }

    def create(self, call):
        return self._shown(self.start(call, call.body["sessionId"], call.body["sessionId"]))

    def status(self, call, browser_id):
        return self._shown(self.browser(browser_id))

    def list(self, call):
        return checked(steel.Sessionslist, {"sessions": [self._shown(each) for each in self.running]})

    def release(self, call, browser_id):
        self.browser(browser_id).end()
        return checked(steel.SessionReleaseResponse, {"success": True, "message": "Released"})

    def admits(self, query):
        return query.get("apiKey") == self.key

    def error(self, status, words):
        return {"error": "Error", "message": words}

    def _shown(self, browser):
        shown = {
            "id": browser.id,
            "createdAt": MOMENT,
            "status": "live" if browser.running else "released",
            "websocketUrl": self.socket(browser),
            "debugUrl": self.link(browser),
            "sessionViewerUrl": self.link(browser, "details"),
            "dimensions": browser.asked.get("dimensions", {"width": 1920, "height": 1080}),
            "timeout": browser.asked["timeout"],
            "optimizeBandwidth": {},
            **dict.fromkeys(("creditsUsed", "duration", "eventCount", "proxyBytesUsed"), 0),
        }
        return checked(steel.Session, shown)


class Browserbase(StandIn):
    kind, title, key_header = "browserbase", "Browserbase", "x-bb-api-key"
    routes: ClassVar = {
        "POST /v1/sessions": "create",
        "GET /v1/sessions": "list",
        "GET /v1/sessions/{}": "status",
        "GET /v1/sessions/{}/debug": "live_view",
        "POST /v1/sessions/{}": "release",
    }

    def create(self, call):
        browser = self.start(call, call.body["userMetadata"]["tabyard"])
        ways_in = {
            "connectUrl": self.socket(browser),
            "seleniumRemoteUrl": self.origin,
            "signingKey": browser.token,
        }
        return checked(browserbase.SessionCreateResponse, self._shown(browser) | ways_in)

    def status(self, call, browser_id):
        return checked(browserbase.SessionRetrieveResponse, self._shown(self.browser(browser_id)))

    def list(self, call):
        return [checked(browserbase.Session, self._shown(each)) for each in self.running]

    def live_view(self, call, browser_id):
        browser = self.browser(browser_id)
        links = {"debuggerFullscreenUrl": self.link(browser), "debuggerUrl": self.link(browser, "framed")}
        return checked(browserbase.SessionLiveURLs, links | {"wsUrl": self.socket(browser), "pages": []})

    def release(self, call, browser_id):
        (browser := self.browser(browser_id)).end()
        return checked(browserbase.Session, self._shown(browser))

    def left(self, browser, path):
        if not browser.asked.get("keepAlive"):
            browser.end()

    def error(self, status, words):
        return {"statusCode": status, "error": "Error", "message": words}

    def _shown(self, browser):
        return {
            "id": browser.id,
            "status": "RUNNING" if browser.running else "COMPLETED",
            "keepAlive": browser.asked.get("keepAlive", False),
            "projectId": "project",
            "proxyBytes": 0,
            "region": "us-west-2",
            "userMetadata": browser.asked["userMetadata"],
            **dict.fromkeys(("createdAt", "expiresAt", "startedAt", "updatedAt"), MOMENT),
        }


class Kernel(StandIn):
    kind, title, key_header, key_form = "kernel", "Kernel", "authorization", "Bearer {}"
    routes: ClassVar = {
        "POST /browsers": "create",
        "GET /browsers": "list",
        "GET /browsers/{}": "status",
        "DELETE /browsers/{}": "release",
        "POST /browsers/{}/live_view": "live_view",
        "POST /proxies": "store_proxy",
        "GET /proxies": "list_proxies",
        "DELETE /proxies/{}": "delete_proxy",
    }

    def __init__(self, authority=None):
        super().__init__(authority)
        self.proxies = {}

    def create(self, call):
        browser = self.start(call, call.body["tags"]["tabyard"])
        return checked(kernel.BrowserCreateResponse, self._shown(browser))

    def status(self, call, browser_id):
        browser = self.browser(browser_id)
        if not browser.running and call.query.get("include_deleted") != "true":
            raise Missing
        return checked(kernel.BrowserRetrieveResponse, self._shown(browser))

    def list(self, call):
        return [checked(kernel.BrowserListResponse, self._shown(each)) for each in self.running]

    def release(self, call, browser_id):
        if not (browser := self.browser(browser_id)).running:
            raise Missing
        browser.end()

    def live_view(self, call, browser_id):
        """The SDK has no model of this route, which is in Kernel's API reference."""
        return {"url": self.link(self.browser(browser_id), call.body["scope"]), "scope": call.body["scope"]}

    def store_proxy(self, call):
        proxy = {"id": f"id-{call.body['name']}", "name": call.body["name"], "type": call.body["type"]}
        self.proxies[proxy["id"]] = proxy
        return checked(kernel.ProxyCreateResponse, proxy)

    def list_proxies(self, call):
        return [checked(kernel.ProxyListResponse, each) for each in self.proxies.values()]

    def delete_proxy(self, call, proxy_id):
        if not self.proxies.pop(proxy_id, None):
            raise Missing

    def error(self, status, words):
        return {"code": "error", "message": words}

    def _shown(self, browser):
        headless = browser.asked.get("headless", False)
        return {
            "session_id": browser.id,
            "cdp_ws_url": self.socket(browser),
            "webdriver_ws_url": self.socket(browser),
            "browser_live_view_url": None if headless else self.link(browser),
            "created_at": MOMENT,
            "deleted_at": None if browser.running else MOMENT,
            "headless": headless,
            "memory": "8GiB",
            "region": "us-east",
            "stealth": browser.asked.get("stealth", False),
            "timeout_seconds": browser.asked["timeout_seconds"],
            "tags": browser.asked["tags"],
        }


class Hyperbrowser(StandIn):
    kind, title, key_header = "hyperbrowser", "Hyperbrowser", "x-api-key"
    routes: ClassVar = {
        "POST /api/session": "create",
        "GET /api/sessions": "list",
        "GET /api/session/{}": "status",
        "PUT /api/session/{}/stop": "release",
    }

    def create(self, call):
        return self.status(call, self.start(call, None).id)

    def status(self, call, browser_id):
        browser = self.browser(browser_id)
        ways_in = {"wsEndpoint": self.socket(browser), "liveUrl": self.link(browser), "token": browser.token}
        return checked(hyperbrowser.SessionDetail, self._shown(browser) | ways_in)

    def list(self, call):
        shown = [self._shown(each) for each in self.running]
        page = {"sessions": shown, "totalCount": len(shown), "page": 1, "perPage": 20}
        return checked(hyperbrowser.SessionListResponse, page)

    def release(self, call, browser_id):
        self.browser(browser_id).end()
        return checked(hyperbrowser.BasicResponse, {"success": True})

    def left(self, browser, path):
        if "keepAlive=true" not in path:
            browser.end()

    def error(self, status, words):
        return {"message": words}

    def _shown(self, browser):
        return {
            "id": browser.id,
            "teamId": "team",
            "status": "active" if browser.running else "closed",
            "createdAt": MOMENT,
            "updatedAt": MOMENT,
            "sessionUrl": self.link(browser, "details"),
            "proxyDataConsumed": "0",
        }


class Anchor(StandIn):
    kind, title, key_header = "anchor", "Anchor", "anchor-api-key"
    routes: ClassVar = {
        "POST /v1/sessions": "create",
        "GET /v1/sessions": "list",
        "GET /v1/sessions/{}": "status",
        "DELETE /v1/sessions/{}": "release",
    }

    def create(self, call):
        browser = self.start(call, call.body["session"]["tags"][0].removeprefix("tabyard-"))
        address = f"{self.socket(browser)}&apiKey={quote(self.key, safe='')}"
        made = {"id": browser.id, "cdp_url": address, "live_view_url": self.link(browser)}
        return checked(anchor.SessionCreateResponseSchema, {"data": made})

    def status(self, call, browser_id):
        status = "running" if self.browser(browser_id).running else "completed"
        found = {"session_id": browser_id, "status": status}
        return checked(anchor.SessionsGetSessionResponse, {"data": found})

    def list(self, call):
        shown = [self._listed(each) for each in self.running]
        page = {"sessions": shown, "total": len(shown), "page": 1, "total_pages": 1}
        return checked(anchor.SessionHistoryPageResponse, {"data": page})

    def release(self, call, browser_id):
        self.browser(browser_id).end()
        return checked(anchor.SuccessResponse, {"data": {"status": "success"}})

    def admits(self, query):
        return query.get("apiKey") == self.key

    def error(self, status, words):
        return {"error": {"code": status, "message": words}}

    def _listed(self, browser):
        return {
            "id": browser.id,
            "status": "running",
            "tags": browser.asked["session"]["tags"],
            "used_credits": "N/A",
            "created_at": MOMENT,
            "user_configuration": {},
            "task_executions_count": 0,
            "api_key_name": "key",
            "browser_ip": "127.0.0.1",
            **dict.fromkeys(("headless", "recording", "task_initiated"), False),
        }


class BrowserUse(StandIn):
    kind, title, key_header, prefix = "browser-use", "Browser Use", "x-browser-use-api-key", "/api/v4"
    routes: ClassVar = {
        "POST /browsers": "create",
        "GET /browsers": "list",
        "GET /browsers/{}": "status",
        "PATCH /browsers/{}": "release",
        "GET /cdp/{}/json/version": "version",
    }

    def create(self, call):
        browser = self.start(call, call.body["metadata"]["tabyard"])
        return checked(browser_use.BrowserSessionItemView, self._shown(browser))

    def status(self, call, browser_id):
        return checked(browser_use.BrowserSessionView, self._shown(self.browser(browser_id)))

    def list(self, call):
        shown = [self._shown(each) for each in self.running]
        page = {"items": shown, "totalItems": len(shown), "pageNumber": 1, "pageSize": 10}
        return checked(browser_use.BrowserSessionListResponse, page)

    def release(self, call, browser_id):
        self.browser(browser_id).end()
        return self.status(call, browser_id)

    def version(self, call, token):
        for browser in self.running:
            if browser.token == token:
                return {"webSocketDebuggerUrl": self.socket(browser)}
        raise Missing

    def error(self, status, words):
        return {"detail": [{"msg": words, "input": self.key}] if status == 422 else words}

    def _shown(self, browser):
        return {
            "id": browser.id,
            "status": "active" if browser.running else "stopped",
            "cdpUrl": f"{self.url}/cdp/{browser.token}",
            "liveUrl": self.link(browser),
            "startedAt": MOMENT,
            "timeoutAt": MOMENT,
            "metadata": browser.asked["metadata"],
        }


KINDS = {each.kind: each for each in (Steel, Browserbase, Kernel, Hyperbrowser, Anchor, BrowserUse)}
