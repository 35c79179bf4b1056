import asyncio
import itertools
import random

import pytest
from sqlalchemy import event

from tabyard.accounts.service import Accounts
from tabyard.core.errors import TabyardError
from tabyard.core.ids import now
from tabyard.core.settings import Settings
from tabyard.core.spec import BrowserSpec
from tabyard.core.states import EndReason, State
from tabyard.sessions.model import LIVE, UNENDED, Api, Options, Session, SessionFilter
from tabyard.sessions.records import Records
from tabyard.store.blobs import Blobs
from tabyard.store.keyring import Keyring
from tabyard.store.unreferenced import UnreferencedBlobs
from tabyard.usage.reports import Reports
from tests.support.cluster import MASTER_KEY

SERIALS = itertools.count()  # Random IDs would vary the work of a sort.
ENDED = frozenset({State.ENDED})
FILTERS = [
    SessionFilter(),
    SessionFilter(LIVE),
    SessionFilter(UNENDED),
    SessionFilter(frozenset({State.HIBERNATED})),
    SessionFilter(ENDED),
    SessionFilter(ENDED, failed=False),
    SessionFilter(ENDED, failed=True),
]


@pytest.fixture
def settings(tmp_path):
    return Settings(data_dir=tmp_path, master_key=MASTER_KEY, api_key=None, max_sessions=50)


@pytest.fixture
async def caller(database, settings):
    accounts = Accounts(database, settings)
    return await accounts.authenticate(await accounts.bootstrap())


@pytest.fixture
async def records(database, settings):
    keyring = await Keyring.open(database, settings)
    records = Records(database, UnreferencedBlobs(database, Blobs(settings, keyring)), keyring, settings)
    records.node_id = "node"
    await records.offer_slots(50)
    return records


async def admitted(records, caller, api=Api.STEEL):
    whose = (f"{next(SERIALS):036}", caller.organisation_id, caller.project_id, caller.key_id)
    asked = (BrowserSpec(), Options(timeout_ms=60_000), {}, "salt", now(), now())
    starting = Session(*whose, api, State.STARTING, 0, *asked, node_id="node")
    await records.admit([starting])
    return starting


async def taken_through(records, session, *steps):
    """Each step is a state, or a reason for ending."""
    for step in (State.AWAKE, *steps):
        to, changes = (State.ENDED, {"end_reason": step}) if isinstance(step, EndReason) else (step, {})
        session = await records.move(session, to, "So it goes.", **changes)
    return session


def fits(session, wanted):
    failed = bool(session.end_reason and session.end_reason.is_failure)
    listed = session.created_via is not Api.QUICK
    return listed and session.shown_state in wanted.states and wanted.failed in (None, failed)


async def test_pages_and_counts_agree_with_what_happened(records, caller):
    chance, made = random.Random(0), []
    stories = [[], [State.ASLEEP], [State.HIBERNATED], [State.HIBERNATED, State.RESUMING]]
    stories += [[*before, reason] for before in ([], [State.HIBERNATED]) for reason in EndReason]
    for story in chance.sample(stories * 2, 2 * len(stories)):
        api = chance.choice([Api.STEEL, Api.STEEL, Api.TOOLS, Api.QUICK])
        made.insert(0, await taken_through(records, await admitted(records, caller, api), *story))
    for session in made[::5]:
        assert await records.erase(session, unless_changed=True)
    del made[::5]

    for wanted in FILTERS:
        expected, listed = [session.id for session in made if fits(session, wanted)], []
        while page := await records.page(caller.project_id, wanted, listed[-1] if listed else None, 3):
            listed += page
        assert expected
        assert [session.id for session in listed] == expected, wanted
        assert await records.count(caller.project_id, wanted) == len(expected), wanted
    counted = [each.state for each in made if each.created_via is not Api.QUICK or each.node_id]
    assert await records.counts_by_state() == {state: counted.count(state) for state in State}


@pytest.mark.parametrize("database_location", ["sqlite"], indirect=True)
async def test_listing_reads_no_more_of_a_longer_history(database, records, caller):
    instructions = []

    def count_instructions(connection, *_):
        connection.run_async(lambda raw: raw.set_progress_handler(lambda: instructions.append(1), 1))

    async def work_after(more):
        for _ in range(more):
            for last in (State.HIBERNATED, EndReason.TIMEOUT):
                await taken_through(records, await admitted(records, caller), last)
        latest = await taken_through(records, await admitted(records, caller))
        await asyncio.sleep(0.005)  # Under a millisecond, it would have no charge to read.
        await records.move(latest, State.ENDED, "So it goes.", end_reason=EndReason.TIMEOUT)
        event.listen(database._engine.sync_engine, "checkout", count_instructions)
        instructions.clear()
        for wanted in FILTERS:
            await records.page(caller.project_id, wanted, None, 3)
            await records.count(caller.project_id, wanted)
        await records.page(caller.project_id, SessionFilter(UNENDED, name="nobody"), None, 3)
        await Reports(database).session_costs(caller.organisation_id, [latest.id, "a", "b"])
        await Reports(database).on_providers(caller.project_id)
        await records.counts_by_state()
        return len(instructions)

    short = await work_after(5)
    assert 0 < await work_after(40) <= short


async def test_a_start_that_was_given_up_is_kept_if_it_has_been_handed_out_since(records, caller):
    starting = await admitted(records, caller)
    awake = await taken_through(records, starting)

    assert not await records.erase(starting, unless_changed=True)
    assert ((await records.get(awake.id)).state, await records.free_slots()) == (State.AWAKE, 49)
    assert await records.erase(awake, unless_changed=True)
    assert (await records.get(awake.id), await records.free_slots()) == (None, 50)


async def test_a_nodes_poll_sees_each_change(records, caller):
    awake = await taken_through(records, await admitted(records, caller))
    assert await records.watched() == [await records.get(awake.id)]
    asleep = await records.move(awake, State.ASLEEP, "It was idle.")
    assert [each.state for each in await records.watched()] == [State.ASLEEP]
    await records.note_activity(awake.id, later := now())
    assert [each.last_active_at for each in await records.watched()] == [later]
    await records.move(asleep, State.HIBERNATED, "It was asked to.")
    assert await records.watched() == []


async def test_the_loser_of_a_race_to_resume_is_not_told_that_the_cap_is_reached(records, caller, settings):
    settings.max_sessions = 1
    hibernated, other = [
        await taken_through(records, await admitted(records, caller), State.HIBERNATED) for _ in range(2)
    ]
    await records.move(hibernated, State.RESUMING, "")

    for session, code in ((hibernated, "session_busy"), (other, "too_many_sessions")):
        with pytest.raises(TabyardError) as refused:
            await records.move(session, State.RESUMING, "")
        assert refused.value.kind.code == code
    assert (await records.get(other.id)).state is State.HIBERNATED
