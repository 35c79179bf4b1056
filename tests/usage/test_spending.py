"""Budgets that stop sessions, and reports that add up, on a host without Chrome."""

import asyncio
from datetime import timedelta
from decimal import Decimal

import pytest

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.ids import now
from tabyard.core.states import State
from tabyard.usage import reports
from tabyard.usage.meters import Account, Meter
from tests.support.in_process import clicks, in_process
from tests.support.sessions import problem
from tests.support.waiting import until


@pytest.fixture
async def fake(tmp_path):
    async with in_process(tmp_path) as fake:
        yield fake


async def set_budget(fake, amount, action):
    budget = {"amount": amount, "action": action}
    return (await fake.http.put("/v1/admin/budgets", json=budget)).raise_for_status().json()


async def test_stop_hibernates_what_runs_and_keeps_it_for_next_month(fake):
    await fake.http.patch("/v1/admin/prices", json={"session_hour": 3600})
    session = await fake.create()
    await fake.sessions.perform(session, clicks("#sign-in"))
    await set_budget(fake, 0, "block")
    await set_budget(fake, 1000, "stop")
    await fake.run_job("budget_stops")
    assert await fake.state(session) is State.AWAKE

    held = fake.points.hold("action")
    running = asyncio.create_task(fake.sessions.perform(session, clicks("#slow")))
    await held.reached.wait()
    stop = await set_budget(fake, "0.000001", "stop")
    await fake.run_job("budget_stops")
    await asyncio.gather(running, return_exceptions=True)

    async def kept():
        stopped = await fake.records.get(session.id)
        return stopped.state is State.HIBERNATED and (stopped.deadline - week).month != now().month

    week = timedelta(seconds=fake.services.settings.hibernation_seconds)
    await until(kept)
    assert "has used up its budget" in (await fake.sessions.history(session))[-1].reason

    for budget in (await fake.http.get("/v1/admin/budgets")).json()["data"]:
        if budget["action"] == "block":
            await fake.http.delete(f"/v1/admin/budgets/{budget['id']}")
    resume = f"/v1/sessions/{session.id}/resume"
    assert problem(await fake.http.post(resume)) == (402, "budget_exceeded", "project")
    with pytest.raises(TabyardError, match="used up"):
        await fake.create()
    await fake.http.delete(f"/v1/admin/budgets/{stop['id']}")
    (await fake.http.post(resume)).raise_for_status()
    assert fake.host.browsers[session.id].browser.clicks == ["#sign-in"]


async def test_a_session_that_cannot_be_saved_is_put_to_sleep(fake):
    session = await fake.create()
    await set_budget(fake, 0, "stop")
    fake.points.fail("save", STORE_UNAVAILABLE("The bucket is away."))
    await fake.run_job("budget_stops")

    async def asleep():
        return await fake.state(session) is State.ASLEEP

    await until(asleep)
    assert "The bucket is away" in (await fake.sessions.history(session))[-1].reason


async def test_a_budget_says_when_it_can_never_be_used_up(fake):
    assert "can never be used up" in (await set_budget(fake, 5, "stop"))["warnings"][0]
    assert (await set_budget(fake, 0, "warn"))["warnings"] == []
    await fake.http.patch("/v1/admin/prices", json={"credit": 1})
    assert [each["warnings"] for each in (await fake.http.get("/v1/admin/budgets")).json()["data"]] == [
        [],
        [],
    ]


async def test_every_breakdown_adds_up_while_sessions_run(fake, monkeypatch):
    monkeypatch.setattr(reports, "MAX_SESSION_ROWS", 2)
    await fake.http.patch("/v1/admin/prices", json={"session_hour": "0.1", "thousand_quick_actions": 1})
    for state in (State.ENDED, State.ENDED, State.HIBERNATED, State.AWAKE, State.AWAKE):
        await fake.create(state)
    await fake.services.usage.ledger.charge_now(Account.of(fake.caller), Meter.QUICK_ACTIONS, 3)
    for by in ("day", "project", "key", "session"):
        report = (await fake.http.get("/v1/admin/usage", params={"by": by})).json()
        for field in ("cost", "awake_seconds", "quick_actions"):
            assert sum(Decimal(str(row[field])) for row in report["data"]) == Decimal(
                str(report["total"][field])
            )
    assert (report["data"][-1]["group"], report["data"][-1]["quick_actions"]) == ("other", 3)
