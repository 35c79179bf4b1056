"""Every operation in every state, and a failure at each of its writes."""

import asyncio
import itertools

import pytest

from tabyard.core.errors import SESSION_FAILED, STORE_UNAVAILABLE, TabyardError
from tabyard.core.states import State
from tabyard.hosts.commands.view import KeepAlive
from tabyard.sessions import operations as ops
from tabyard.sessions.model import UNENDED, SessionFilter
from tests.support.in_process import clicks
from tests.support.waiting import until

STATES = AWAKE, ASLEEP, HIBERNATED, ENDED = State.AWAKE, State.ASLEEP, State.HIBERNATED, State.ENDED
OVER = "session_ended"
STAYS = (AWAKE, ASLEEP, HIBERNATED, OVER)
WAKES = (AWAKE, AWAKE, AWAKE, OVER)


def run(operation):
    return lambda fake, session: fake.services.manager.run(session.id, operation)


async def connect(fake, session):
    async with fake.sessions.link(session, fake.caller.key_id) as link:
        link.close(1000, "")


# What each leaves, or the code that refuses it, from each of STATES.
OPERATIONS = {
    "release": (run(ops.Release()), (ENDED,) * 4),
    "erase": (run(ops.Erase()), STATES),  # It is only for temporary sessions.
    "sleep": (run(ops.Sleep()), (ASLEEP, ASLEEP, HIBERNATED, OVER)),
    "hibernate": (run(ops.Hibernate()), (HIBERNATED, HIBERNATED, HIBERNATED, OVER)),
    "resume": (run(ops.Resume()), (AWAKE, AWAKE, AWAKE, ENDED)),
    "fork": (lambda fake, session: fake.sessions.fork(fake.caller, session, 2), STAYS),
    "save_profile": (run(ops.SaveProfile()), (AWAKE, ASLEEP, AWAKE, OVER)),
    "update": (
        lambda fake, session: fake.sessions.update(
            fake.caller, session, idle={}, metadata={"a": "b"}, spec={}
        ),
        STAYS,
    ),
    "add_credentials": (lambda fake, session: fake.sessions.add_credentials(fake.caller, session, []), STAYS),
    "refresh_credentials": (run(ops.RefreshCredentials()), STATES),
    "refresh_rules": (run(ops.RefreshRules()), STATES),
    "rotate_links": (run(ops.RotateLinks()), STAYS),
    "count_traffic": (run(ops.CountTraffic()), STATES),
    "store_timeline": (run(ops.StoreTimeline()), STATES),
    "interrupt": (run(ops.Interrupt()), STATES),
    "run_command": (run(ops.RunCommand(command=clicks("#a"))), WAKES),
    "run_if_live": (
        run(ops.RunCommand(command=clicks("#a"), if_live=True)),
        (AWAKE, AWAKE, HIBERNATED, ENDED),
    ),
    "run_unnoticed": (run(ops.RunCommand(command=KeepAlive())), (AWAKE, ASLEEP, "session_hibernated", OVER)),
    "connect": (connect, WAKES),
}
MOVES = [
    ("sleep", AWAKE),
    ("run_command", ASLEEP),
    ("run_command", HIBERNATED),
    *itertools.product(["hibernate"], (AWAKE, ASLEEP)),
    *itertools.product(["release", "fork"], (AWAKE, HIBERNATED)),
]


def outage():
    return STORE_UNAVAILABLE("The database is away.")


async def nothing_is_starting(fake):
    return not await fake.sessions.count(fake.caller, SessionFilter(frozenset({State.STARTING})))


async def outcome(fake, name, session):
    try:
        await OPERATIONS[name][0](fake, session)
    except TabyardError as error:
        return error.kind.code
    return await fake.state(session)


@pytest.mark.parametrize("name", OPERATIONS)
async def test_each_operation_in_each_state(fake, name):
    outcomes = [await outcome(fake, name, await fake.create(state)) for state in STATES]
    assert tuple(outcomes) == OPERATIONS[name][1]
    await fake.assert_rows_match_browsers()


@pytest.mark.parametrize("name", ["release", "resume", "run_command", "connect", "hibernate", "sleep"])
async def test_a_resume_that_an_outage_left_half_done_counts_as_hibernated(fake, name):
    session = await fake.create(HIBERNATED)
    fake.points.fail("write", outage(), after=1, times=2)
    assert (await outcome(fake, "resume", session), await fake.state(session)) == (
        "store_unavailable",
        State.RESUMING,
    )
    assert await outcome(fake, name, session) == OPERATIONS[name][1][STATES.index(HIBERNATED)]
    await fake.assert_rows_match_browsers()


@pytest.mark.slow  # Too many cases for the quick tier.
@pytest.mark.parametrize("lasting", [False, True], ids=["one write", "every later write"])
@pytest.mark.parametrize(("name", "state"), MOVES)
async def test_a_failed_write_leaves_a_move_done_or_not_done_and_loses_nothing(
    fake, monkeypatch, name, state, lasting
):
    monkeypatch.setattr("tabyard.sessions.starting._OUTAGE_RETRY_SECONDS", 0.01)
    for number in itertools.count():
        session = await fake.create(on_crash="recover" if name == "sleep" else "end")
        await fake.sessions.perform(session, clicks("#kept"))
        if state is not AWAKE:
            await outcome(fake, "sleep" if state is ASLEEP else "hibernate", session)
        times = 999 if lasting else 1
        fake.points.fail("write", outage(), after=number, times=times)
        answer = await outcome(fake, name, session)
        was_reached = len(fake.points.clear()) < times
        failed, expected = answer == "store_unavailable", OPERATIONS[name][1][STATES.index(state)]
        assert answer == expected or (failed and was_reached)

        await until(lambda: nothing_is_starting(fake))
        await fake.settle()
        await fake.run_job()
        await fake.assert_rows_match_browsers()
        assert await fake.state(session) == (state if failed else expected)
        made = 2 if name == "fork" and not failed else 0
        assert await fake.sessions.count(fake.caller, SessionFilter(UNENDED)) == made + (answer is not ENDED)
        if answer is not ENDED:
            await fake.sessions.resume(session)
            clicked = ["#a"] if name == "run_command" and not failed else []
            assert fake.host.browsers[session.id].browser.clicks == ["#kept", *clicked]
        await fake.end_all()
        if not was_reached:
            assert number > 0
            return


@pytest.mark.parametrize(("point", "after"), [("write", 0), ("start", 0), ("write", 1)])
async def test_a_failed_create_leaves_no_trace(fake, point, after):
    before = await fake.sessions.count(fake.caller, SessionFilter())
    fake.points.fail(point, outage(), after=after)
    with pytest.raises(TabyardError, match="away"):
        await fake.create()
    await fake.assert_rows_match_browsers()
    assert (await fake.sessions.count(fake.caller, SessionFilter()), fake.host.browsers) == (before, {})


@pytest.mark.parametrize(
    ("name", "state", "point"),
    [("hibernate", AWAKE, "save"), ("hibernate", ASLEEP, "save"), ("resume", HIBERNATED, "start")]
    + [("fork", AWAKE, point) for point in ("save", "start")],
)
async def test_a_failure_of_the_host_leaves_the_session_as_it_was(fake, name, state, point):
    session = await fake.create(state)
    fake.points.fail(point, SESSION_FAILED("The host failed."))
    assert (await outcome(fake, name, session), await fake.state(session)) == ("session_failed", state)
    await fake.assert_rows_match_browsers()
    assert (await fake.sessions.perform(session, clicks("#a"))).title == "1"


async def test_a_move_finishes_though_its_caller_leaves(fake):
    session, hold = await fake.create(), fake.points.hold("save")
    hibernating = asyncio.create_task(fake.sessions.hibernate(session))
    await hold.reached.wait()
    hibernating.cancel()
    hold.released.set()
    await fake.settle()
    assert await fake.state(session) is HIBERNATED


@pytest.mark.parametrize("turns", range(6))
async def test_an_action_that_is_about_to_land_does_not_land_after_an_interrupt(fake, turns):
    session, hold = await fake.create(AWAKE), fake.host.points.hold("action")
    acting = asyncio.create_task(run(ops.RunCommand(command=clicks("#a")))(fake, session))
    await hold.reached.wait()
    hold.released.set()
    for _ in range(turns):
        await asyncio.sleep(0)

    await run(ops.Interrupt())(fake, session)

    landed = list(fake.host.inputs)
    await asyncio.wait([acting])
    acting.exception()  # It is refused or cut short, depending on how far it had got.
    assert fake.host.inputs == landed
