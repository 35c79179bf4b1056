"""One damaged row, or one clean-up that fails, costs no other session anything."""

from datetime import timedelta

import pytest
from prometheus_client.parser import text_string_to_metric_families
from sqlalchemy import insert, select, text

from tabyard.core.errors import STORE_UNAVAILABLE
from tabyard.core.ids import now
from tabyard.core.states import EndReason, State
from tabyard.core.traffic import Traffic
from tabyard.store.tables.files import loose_blobs
from tabyard.store.tables.runs import runs
from tabyard.store.tables.tools import tool_results
from tests.support.in_process import in_process
from tests.support.waiting import until

# A row with one of these can still be listed and released.
IN_PART = [
    ("spec", '{"kind": "toaster"}'),
    ("options", '{"timeout_ms": "soon"}'),
    ("saved", "[1]"),
    ("metadata", "[1]"),
]
WHOLLY = [("spec", "{not JSON"), ("state", "dreaming"), ("last_active_at", "yesterday")]


async def damage(fake, session, column, value):
    change = text(f"UPDATE sessions SET {column} = :value, version = version + 1 WHERE id = :id")
    async with fake.database.transaction(lock=None) as transaction:
        await transaction.execute(change, {"value": value, "id": session.id})


async def broken(*_, **__):
    raise RuntimeError("This part is broken.")


async def listed(fake, path, name):
    """Page by page, so that a damaged row falls on a page's edge."""
    found, query = [], {"limit": 2}
    while True:
        page = (await fake.http.get(path, params=query)).raise_for_status().json()
        found += [each["id"] for each in page[name]]
        if not (cursor := page.get("nextCursor") or page.get("next_cursor")):
            return set(found)
        query["cursorId" if name == "sessions" else "cursor"] = cursor


async def test_damaged_rows_stop_no_timeout_list_drain_or_start(tmp_path):
    async with in_process(tmp_path) as fake:
        oldest, due, damaged = await fake.create(), await fake.create(), {}
        for how in IN_PART + WHOLLY:
            damaged[how] = [
                await fake.create(state) for state in (State.AWAKE, State.HIBERNATED, State.AWAKE)
            ]
            for session in damaged[how]:
                await damage(fake, session, *how)
            for session in damaged[how][:2]:
                await fake.pass_deadline(session.id)
        await fake.pass_deadline(due.id)
        await fake.run_job()
        assert (await fake.records.get(due.id)).end_reason is EndReason.TIMEOUT
        assert {await fake.state(each) for how in IN_PART for each in damaged[how][:2]} == {State.ENDED}
        assert fake.host.browsers.keys() == {oldest.id, *(each[2].id for each in damaged.values())}

        unended = {oldest.id, *(damaged[how][2].id for how in IN_PART)}
        assert await listed(fake, "/v1/browsers", "data") == unended
        assert await listed(fake, "/v1/sessions", "sessions") >= unended | {due.id}
        assert (await fake.http.get("/v1/sessions?metadata[a]=b")).status_code == 200
        refused = await fake.http.get(f"/v1/sessions/{damaged[WHOLLY[0]][2].id}")
        assert refused.json()["code"] == "data_damaged"
    async with in_process(tmp_path) as fake:
        assert (await fake.sessions.resume(await fake.records.get(oldest.id))).recovered_at is None
        for how in IN_PART:
            session = await fake.records.get(damaged[how][2].id)
            assert (await fake.sessions.release(session)).state is State.ENDED


async def test_unwritable_traffic_fails_no_release_and_keeps_no_other_from_being_counted(fake):
    bad, good, later = await fake.create(), await fake.create(), await fake.create()
    too_much = Traffic(egress_bytes=2**70)  # No column holds it.
    fake.host.traffic |= {bad.id: too_much, later.id: Traffic(egress_bytes=3)}
    await fake.run_job("traffic")
    assert (await fake.records.get(later.id)).egress_bytes == 3
    fake.host.traffic[good.id] = Traffic(egress_bytes=7)
    assert (await fake.sessions.release(good)).egress_bytes == 7
    assert (await fake.sessions.release(bad)).state is State.ENDED
    for _ in range(10):
        await fake.run_job("traffic")
    assert not fake.lifecycle.traffic._unwritten


@pytest.mark.parametrize("failing", ["stop", "collect", "_detach_profile", "retire_session"])
async def test_a_clean_up_that_fails_leaves_the_others_done(fake, monkeypatch, failing):
    lifecycle, session, done = fake.lifecycle, await fake.create(), set()
    owners = {
        "stop": fake.host,
        "collect": lifecycle.traffic,
        "_detach_profile": lifecycle,
        "retire_session": fake.services.files,
    }

    def noted(name, plain):
        async def call(*arguments, **options):
            await plain(*arguments, **options)
            done.add(name)

        return call

    with monkeypatch.context() as patch:
        for name, owner in owners.items():
            patch.setattr(owner, name, broken if name == failing else noted(name, getattr(owner, name)))
        assert (await fake.sessions.release(session)).state is State.ENDED
    assert done == owners.keys() - {failing}
    await fake.run_job()
    assert not fake.host.browsers


async def test_a_damaged_run_keeps_no_other_from_being_ended(fake):
    whose = {"project_id": fake.caller.project_id, "key_id": fake.caller.key_id, "browser_id": "gone"}
    row = whose | {"status": "running", "credential_ids": [], "created_at": now(), "lease_until": now()}
    sealed = fake.services.runs._records._seal
    rows = [
        row | {"id": "run_bad", "task": b"not sealed"},
        row | {"id": "run_good", "task": sealed("run_good/task", task="Go.")},
    ]
    async with fake.database.transaction(lock=None) as transaction:
        await transaction.execute(insert(runs), rows)
    await fake.run_job("run_leases")
    assert not await fake.database.rows(select(runs.c.id).where(runs.c.ended_at.is_(None)))


async def test_a_result_that_cannot_be_deleted_keeps_no_other(fake, monkeypatch):
    async def delete(key):
        if key.endswith("stuck"):
            raise STORE_UNAVAILABLE("It is locked.")

    old = {"project_id": fake.caller.project_id, "expires_at": now() - timedelta(days=9)}
    async with fake.database.transaction(lock=None) as transaction:
        await transaction.execute(insert(tool_results), [old | {"handle": name} for name in ("stuck", "z")])
    monkeypatch.setattr(fake.blobs, "delete", delete)
    await fake.run_job("expired_tool_results")
    assert await fake.database.rows(select(tool_results)) == []
    assert [row.key.rpartition("/")[2] for row in await fake.database.rows(select(loose_blobs))] == ["stuck"]


async def test_metrics_show_when_each_job_last_succeeded(fake):
    began, supervisor = now().timestamp(), fake.services.jobs
    supervisor.start(fake.jobs.values())
    await until(lambda: all(status.last_success for status in supervisor.statuses.values()))
    await supervisor.stop()
    families = text_string_to_metric_families((await fake.http.get("/metrics")).text)
    (family,) = (each for each in families if each.name == "tabyard_job_last_success_timestamp_seconds")
    assert {each.labels["name"] for each in family.samples if each.value >= began} == fake.jobs.keys()
