"""Busy calls take no lock that the whole cluster shares."""

from tabyard.store.engines import TAKE_GLOBAL_LOCK
from tests.support.cluster import clustered
from tests.support.model import ScriptedModel, call
from tests.support.outages import postgres_holding
from tests.support.runs import RunClient
from tests.support.server import LIGHT
from tests.support.tools import ToolClient

PRESS = [{"type": "click", "selector": "button"}]


async def test_busy_calls_finish_while_the_global_lock_is_held(tmp_path, postgres, site):
    url, page = postgres.new_database(), site.add("/long", "<button>Go</button>" + "<p>Some words." * 500)
    with ScriptedModel() as model, clustered(tmp_path, url, **LIGHT, **model.settings()) as cluster:
        gateway, _ = cluster.start("gateway", "node")
        async with gateway.http() as http, postgres_holding(url, TAKE_GLOBAL_LOCK):
            tools, runs = ToolClient(http), RunClient(http)
            post = runs.post

            first = await tools.open(page)
            made = await post("/v1/sessions", persistProfile=True, tabyard={"record": True})
            path = f"/v1/sessions/{made['id']}"
            for operation in ("snapshot", "screenshot"):
                assert (await tools.session(operation, made["id"]))["success"]
            keyed = {"operation": "act", "session_id": first, "actions": PRESS}
            acted = await http.post(
                "/api/v1/tools/browser_session", json=keyed, headers={"Idempotency-Key": "k"}
            )
            assert acted.json()["data"]["success"]
            handle = (await tools.session("read", first, max_inline_chars=1000))["result_handle"]
            assert "Some words" in (await tools.call("read_result", handle=handle, operation="slice"))["text"]
            await tools.session("handoff", first, reason="Sign in")
            assert (await tools.session("cancel_handoff", first))["handoffState"] == "cancelled"
            assert (await tools.session("wait_handoff", first))["handoffState"] == "cancelled"
            assert (await tools.session("list"))["count"] == 2

            # Nor does a session whose lease is locked hold up another.
            async with postgres_holding(
                url, f"SELECT 1 FROM tool_leases WHERE session_id = '{first}' FOR UPDATE"
            ):
                await tools.session("act", first, actions=PRESS)
                await tools.session("close", made["id"])
                assert (await tools.session("list"))["count"] == 1
            await tools.session("close", first)

            await post(f"{path}/computer", action="press_key", keys=["Tab"])
            for files in (f"{path}/files", "/v1/files"):
                stored = (await http.post(files, files={"file": ("a.txt", b"a")})).raise_for_status()
                assert stored.json()["size"] == 1
            (await http.delete("/v1/files/a.txt")).raise_for_status()
            for change in ("hibernate", "resume", "release"):
                await post(f"{path}/{change}")
            assert (await http.get(f"/v1/profiles/{made['profileId']}")).json()["status"] == "READY"

            assert "Some words" in (await tools.call("scrape", url=page))["formats"]["markdown"]
            link = (await post("/v1/scrape", url=page, screenshot=True))["screenshot"]["url"]
            assert (await http.get(link)).content.startswith(b"\x89PNG")

            run = await runs.do(
                model.will("Visit", call("navigate", url=page), call("finish", result="Seen."))
            )
            assert (run["status"], run["step_count"], run["usage"]["requests"]) == ("completed", 2, 2)
            assert "write delayed" not in gateway.log()
