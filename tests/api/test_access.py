"""Every route and socket, with no key, with each scope missing, and with another project's key."""

import re

import pytest
from fastapi.routing import iter_route_contexts
from websockets.asyncio.client import connect
from websockets.exceptions import InvalidStatus

from tabyard.api.app import ROUTERS
from tabyard.console import routes as console
from tests.support import browsers
from tests.support.archives import zipped

MANIFEST = '{"manifest_version": 3, "name": "a", "version": "1"}'
SCOPES = {"read", "write", "url", "admin"}
NEEDS = {
    "read": """
        GET /v1/sessions, GET /v1/sessions/{session_id}, GET /v1/sessions/{session_id}/live-details,
        GET /v1/sessions/{session_id}/network, GET /v1/sessions/{session_id}/files, GET /v1/files,
        GET /v1/profiles, GET /v1/browsers/profiles, GET /v1/profiles/{profile_id}, GET /v1/browsers,
        GET /v1/profiles/{profile_id}/sessions, GET /v1/profiles/{profile_id}/versions,
        GET /v1/browsers/{browser}, GET /v1/credentials, GET /v1/credentials/{credential_id}, GET /v1/runs,
        GET /v1/runs/{run_id}, GET /v1/runs/{run_id}/steps, GET /v1/runs/{run_id}/events,
        GET /v1/admin/usage, GET /v1/admin/budgets, GET /v1/admin/prices, GET /v1/admin/providers,
        GET /v1/admin/provider, GET /v1/extensions""",
    "write": """
        POST /v1/sessions, POST /v1/sessions/release, POST /v1/sessions/{session_id}/release,
        POST /v1/sessions/{session_id}/computer, POST /v1/sessions/{session_id}/hibernate,
        POST /v1/sessions/{session_id}/resume, POST /v1/sessions/{session_id}/fork,
        GET /v1/sessions/{session_id}/events, POST /v1/sessions/{session_id}/files,
        GET /v1/sessions/{session_id}/files.zip, GET /v1/sessions/{session_id}/files/{path:path},
        DELETE /v1/sessions/{session_id}/files, DELETE /v1/sessions/{session_id}/files/{path:path},
        POST /v1/files, GET /v1/files/{path:path}, DELETE /v1/files/{path:path},
        POST /v1/scrape, POST /v1/screenshot, POST /v1/pdf, POST /api/v1/tools/{name},
        POST /v1/profiles, PATCH /v1/profiles/{profile_id}, POST /v1/profiles/{profile_id}/import,
        POST /v1/profiles/{profile_id}/origins, POST /v1/profiles/{profile_id}/versions/{number}/restore,
        POST /v1/profiles/{profile_id}/save, POST /v1/browsers, PATCH /v1/browsers/{browser},
        DELETE /v1/browsers/{browser}, POST /v1/browsers/{browser}/sleep,
        POST /v1/browsers/{browser}/rotate-url, PATCH /v1/sandboxes/{browser},
        POST /v1/credentials, PUT /v1/credentials, DELETE /v1/credentials,
        PATCH /v1/credentials/{credential_id}, DELETE /v1/credentials/{credential_id},
        GET /v1/sessions/{session_id}/timeline, GET /v1/sessions/{session_id}/agent-traces,
        GET /v1/sessions/{session_id}/timeline/export,
        GET /v1/sessions/{session_id}/video, GET /v1/sessions/{session_id}/video-details,
        GET /v1/sessions/{session_id}/hls, GET /v1/sessions/{session_id}/downloads/{guid},
        GET /v1/extensions/{extension_id}, DELETE /v1/extensions/{extension_id}, DELETE /v1/extensions,
        POST /v1/runs, POST /v1/runs/{run_id}/cancel, POST /v1/runs/{run_id}/retry,
        POST /v1/runs/{run_id}/continue, DELETE /v1/sessions/{session_id}""",
    "write url": """
        GET /v1/sessions/{session_id}/context, WS /, WS /connect, GET /json/version,
        GET /connect/json/version, POST /v1/extensions, PUT /v1/extensions/{extension_id}""",
    "admin": """
        DELETE /v1/profiles/{profile_id}, GET /v1/admin/keys, POST /v1/admin/keys,
        DELETE /v1/admin/keys/{key_id}, PATCH /v1/admin/projects/{project}, PUT /v1/admin/budgets,
        DELETE /v1/admin/budgets/{budget_id}, POST /v1/admin/providers, DELETE /v1/admin/providers/{name},
        POST /v1/admin/providers/{name}/test, PUT /v1/admin/provider""",
    "operator": """
        POST /v1/admin/organisations, PATCH /v1/admin/organisations/{organisation}, POST /v1/admin/projects,
        PATCH /v1/admin/prices, GET /metrics, GET /v1/admin/members, POST /v1/admin/invitations,
        PATCH /v1/admin/members/{member_id}, DELETE /v1/admin/members/{member_id},
        POST /v1/admin/members/{member_id}/reset, DELETE /v1/admin/projects/{project}""",
    "any": "GET /v1/me, GET /v1/admin/organisations, GET /v1/admin/projects, POST /mcp",
    "token": """
        GET /view/{session_id}/{token}, WS /view/{session_id}/{token}, POST /view/{session_id}/{token}/files,
        GET /links/replay/{session_id}/{token}/events, GET /links/replay/{session_id}/{token}/assets,
        GET /links/video/{session_id}/video.mp4, GET /links/video/{session_id}/playlist.m3u8,
        GET /links/video/{session_id}/init.mp4,
        GET /links/video/{session_id}/{period}/{segment}/{start}/{duration}.m4s,
        GET /links/files/{file_id}/{name}, GET /view/{session_id}/{token}/downloads/{download_id}""",
    "nothing": """
        GET /healthz, HEAD /healthz, GET /openapi.json, GET /docs, GET /api/v1/tools/{name},
        GET /view/static/{name}, GET /links/replay/{name}, GET /links/replay/{session_id}/{token}, GET /""",
}
TABLE = {route.strip(): needs for needs, routes in NEEDS.items() for route in routes.split(",")}
# The dashboard and Selenium have their own refusals and tests. The rest only says that it is not offered.
ELSEWHERE = re.compile(r"/dashboard|/selenium|.*/captchas")
OWNED = re.compile(r"\{((session|profile|credential|key|budget|extension)_id|browser|project|path:path)\}")
# These name the session in their query or body.
NAMED_APART = re.compile(r"WS /|GET .*/json/version|POST /api/v1/tools")


def test_every_route_is_in_the_table():
    routes = [each for router in (*ROUTERS, console.router) for each in iter_route_contexts(router.routes)]
    found = {
        f"{method} {each.path}"
        for each in routes
        for method in getattr(each.original_route, "methods", None) or ["WS"]
        if not ELSEWHERE.match(each.path)
    }
    assert found == TABLE.keys()


@pytest.fixture
async def call(server):
    """Calls a route on the objects of the project `owner`, and answers the status."""
    async with server.http(await server.new_key("owner", sorted(SCOPES))) as http:

        async def made(method, path, **body):
            return (await http.request(method, path, json=body)).raise_for_status().json()["id"]

        browser = await browsers.make(http)
        for folder in ("/v1/files", f"/v1/sessions/{browser['id']}/files"):
            (await http.post(folder, files={"file": ("a.txt", b"a")})).raise_for_status()
        login = {"origin": "https://a.test", "value": {"username": "me", "password": "long-enough"}}
        packed = {"file": ("a.zip", zipped({"manifest.json": MANIFEST}))}
        names = {
            "extension_id": (await http.post("/v1/extensions", files=packed)).json()["id"],
            **dict.fromkeys(("session_id", "browser"), browser["id"]),
            "profile_id": await made("POST", "/v1/profiles", name="p", site="https://a.test"),
            "credential_id": await made("POST", "/v1/credentials", **login),
            "key_id": await made("POST", "/v1/admin/keys", name="spare"),
            "budget_id": await made("PUT", "/v1/admin/budgets", amount=9),
            "project": "owner",
            "number": "1",
            "path:path": "a.txt",
            "name": "browser_session",
        }
        bodies = {
            "/computer": {"action": "get_cursor_position"},
            "/tools/{name}": {"operation": "snapshot", "session_id": browser["id"]},
            "/import": {"revision": 1, "state": {"cookies": [], "origins": []}},
            "/save": {"revision": 1, "browser_id": browser["id"]},
            "/origins": {"origins": ["https://b.test"]},
            "/{profile_id}": {"revision": 1},
            "/keys": {"name": "new"},
        }

        async def call(route, key):
            method, template = route.split()
            path = re.sub(r"\{(.*?)\}", lambda name: names.get(name[1], "unknown"), template)
            headers, query = {"steel-api-key": key} if key else {}, f"?sessionId={browser['id']}"
            if method == "WS":
                try:
                    async with connect(
                        f"ws{server.url[4:]}{path}{query}", additional_headers=headers, proxy=None
                    ):
                        return 101
                except InvalidStatus as refusal:
                    return refusal.response.status_code
            body = next((body for ending, body in bodies.items() if template.endswith(ending)), {})
            url = path + (query if "/json/" in path else "?format=har" if path.endswith("/export") else "")
            return (
                await stranger.request(method, url, headers=headers, json=None if method == "GET" else body)
            ).status_code

        async with server.http(None) as stranger:
            yield call
        assert (await browsers.look(http, browser))["cdp_url"] == browser["cdp_url"]
        await browsers.stop_all(http)


async def test_each_route_refuses_whoever_lacks_what_it_needs(server, call):
    without = {scope: await server.new_key("owner", sorted(SCOPES - {scope})) for scope in SCOPES}
    without["operator"] = await server.new_key("owner", sorted(SCOPES))
    neighbour = await server.new_key("neighbour", sorted(SCOPES))
    wrong = []
    for route, needs in TABLE.items():
        if needs == "nothing":
            continue
        tries = [("no key", None, 401)]
        tries += [(f"no {scope}", without[scope], 403) for scope in needs.split() if scope in without]
        if needs == "token":
            tries.append(("a key in place of a token", server.key, 401))
        elif OWNED.search(route) or NAMED_APART.match(route):
            tries.append(("another project", neighbour, 403 if needs == "operator" else 404))
        for who, key, expected in tries:
            if (status := await call(route, key)) != expected:
                wrong.append((route, who, status))
    assert wrong == []
