import asyncio
import csv
import signal
from decimal import Decimal

from tests.support import browsers
from tests.support.sessions import act, create, problem, read, release
from tests.support.waiting import until

SHELL = {"tabyard": {"kind": "shell"}}
A_UNIT_A_SECOND = {"session_hour": "3600"}


async def report(http, **query):
    return (await http.get("/v1/admin/usage", params=query)).raise_for_status().json()


async def limit(http, **limits):
    (await http.patch("/v1/admin/organisations/default", json={"limits": limits})).raise_for_status()


async def test_the_ledger_is_exact_across_hibernation_and_restarts(start_server, site):
    server = start_server(warm=0)
    prices = (
        "--session-hour",
        "3600",
        "--thousand-quick-actions",
        "0.1",
        "--credit",
        "0.003",
        "--egress-gib",
        2**30,
    )
    assert "0.003" in server.cli("prices", *prices).stdout
    async with server.http() as http:
        first = await create(http, **SHELL)
        await act(http, first, "hibernate")
        rested = await report(http)
        assert await report(http) == rested
        await act(http, first, "resume")
        await http.post("/v1/scrape", json={"url": site.url()})
        looked = await http.post(
            "/api/v1/tools/browser_session", json={"operation": "snapshot", "session_id": first["id"]}
        )
        assert looked.json()["credits_used"] == 1
    server.stop()
    server.start()
    async with server.http() as http:
        second = await create(http, **SHELL)
    server.stop(signal.SIGKILL)
    server.start()
    async with server.http() as http:
        await release(http, first)
        first, second = await read(http, first), await read(http, second)
        total = (await report(http))["total"]
        seconds = Decimal(first["duration"] + second["duration"]) / 1000
        assert (total["awake_seconds"], total["quick_actions"], total["credits"]) == (float(seconds), 1, 1)
        assert Decimal(total["cost"]) == seconds + Decimal("0.0031") + total["egress_bytes"] > seconds + 100
        assert Decimal(first["tabyard"]["cost"]) == Decimal(first["duration"]) / 1000 + Decimal("0.003")

        await http.patch("/v1/admin/prices", json={"session_hour": 0, "credit": 9})
        for by in ("day", "project", "key"):
            assert [line["cost"] for line in (await report(http, by=by))["data"]] == [total["cost"]]
        assert (await report(http, by="session"))["data"][0]["cost"] == first["tabyard"]["cost"]
        table = (await http.get("/v1/admin/usage?format=csv&by=key")).text.splitlines()
        assert next(csv.DictReader(table))["cost"] == total["cost"]
        assert (await report(http, until="2020-01-31"))["total"]["cost"] == "0"
        for price in ("-1", "1e-10", "1e999999999", "NaN", "cheap"):
            assert problem(await http.patch("/v1/admin/prices", json={"credit": price})) == (
                400,
                "invalid_request",
                "credit",
            )
    assert total["cost"] in server.cli("usage", "--by", "project", "--organisation").stdout


async def test_budgets_count_running_sessions(start_server):
    server = start_server(warm=0)
    key = await server.new_key("shop", ("read", "write", "admin"))
    async with server.http() as operator, server.http(key) as http:
        await operator.patch("/v1/admin/prices", json=A_UNIT_A_SECOND)
        sleeper = await browsers.sleep(http, await browsers.make(http))
        spent = Decimal((await report(http))["total"]["cost"])
        own_id = (await http.get("/v1/me")).json()["id"]
        await http.put("/v1/admin/budgets", json={"amount": "0", "action": "warn"})
        blocking = {"scope": "key", "subject_id": own_id, "amount": str(spent + Decimal("0.3"))}
        budget = (await http.put("/v1/admin/budgets", json=blocking)).json()
        running = await create(http, **SHELL)
        assert "project shop has used up" in running["tabyard"]["warnings"][0]

        async def used_up():
            return all(each["exceeded"] for each in (await http.get("/v1/admin/budgets")).json()["data"])

        await until(used_up)
        child = (await http.post("/v1/admin/keys", json={"name": "child", "child": True})).json()["key"]
        async with server.http(child) as by_child:
            assert problem(await by_child.post("/v1/sessions", json=SHELL)) == (402, "budget_exceeded", "key")
        assert (await http.post(f"/v1/sessions/{sleeper['id']}/resume")).status_code == 402
        assert (await read(http, running))["status"] == "live"
        await release(operator, await create(operator, **SHELL))
        await http.delete(f"/v1/admin/budgets/{budget['id']}")
        await act(http, sleeper, "resume")

        assert "will block" in server.cli("budgets", "set", "0.01", "-p", "shop").stdout
        assert "used up" in server.cli("budgets", key=key).stdout
        assert (await http.put("/v1/admin/budgets", json={"amount": 100})).status_code == 403
        assert (
            await http.put("/v1/admin/budgets", json={"amount": 1, "scope": "organisation"})
        ).status_code == 403
        foreign = {"amount": 1, "scope": "key", "subject_id": (await operator.get("/v1/me")).json()["id"]}
        assert (await http.put("/v1/admin/budgets", json=foreign)).status_code == 404
        assert problem(await http.post("/v1/scrape", json={"url": "about:blank"})) == (
            402,
            "budget_exceeded",
            "project",
        )


async def test_an_organisations_limits_hold_against_races_and_wakes(start_server):
    server = start_server(warm=0)
    async with server.http() as http:
        sleeper = await browsers.sleep(http, await browsers.make(http))
        await limit(http, instances=2)
        raced = await asyncio.gather(*(http.post("/v1/sessions", json=SHELL) for _ in range(8)))
        assert (
            sorted(map(problem, raced), key=str)
            == [(201, None, None)] * 2 + [(403, "plan_cap_reached", "instances")] * 6
        )
        wake = f"/v1/sessions/{sleeper['id']}/resume"
        await limit(http, instances=None, vcpus=2)
        assert problem(await http.post(wake)) == (403, "plan_cap_reached", "vcpus")
        await limit(http, vcpus=None, memory_bytes=5 * 2**30)
        assert problem(await http.post(wake)) == (403, "plan_cap_reached", "memory_bytes")
        assert (
            server.cli(
                "organisations", "set", "default", "--memory-bytes", "default", "--max-sessions", 2
            ).returncode
            == 0
        )
        assert problem(await http.post(wake))[:2] == (429, "too_many_sessions")
        await limit(http, max_sessions=None, rate_limit=3)
        assert [(await http.post(wake)).status_code for _ in range(4)] == [200, 200, 200, 429]
