"""The rules that need no I/O: deadlines, the browser's spec and the gate."""

import asyncio
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest

from tabyard.core.errors import INTERRUPTED, TabyardError
from tabyard.core.spec import MOBILE_DIMENSIONS, BrowserSpec, Dimensions
from tabyard.core.states import State
from tabyard.hosts.protocol import BrowserReport
from tabyard.profiles.model import ProfileDefaults
from tabyard.sessions.deadlines import Due, after_move, expiry_reason, what_is_due
from tabyard.sessions.gates import Call, Gates
from tabyard.sessions.model import Api, Idle, Options, Session
from tabyard.sessions.requests import build_spec

IDLE = Idle(sleep_after_seconds=60, connection_idle_seconds=30, delete_after_idle_seconds=1000)
REASON, HOST = INTERRUPTED("Time is up."), object()


def at(seconds):
    return datetime(2030, 1, 1, tzinfo=UTC) + timedelta(seconds=seconds)


def moved(session, *moves):
    for seconds, state in moves:
        session = replace(session, state=state, **after_move(session, state, at(seconds), timedelta(days=1)))
    return session


def started(api=Api.STEEL, **options):
    """Awake since second 0, with a timeout of 100 s unless it has idle settings."""
    options = Options(**{"idle": IDLE} if api is Api.BROWSERS else {"timeout_ms": 100_000}, **options)
    asked = (BrowserSpec(), options, {}, "salt", at(0), at(0))
    new = Session("id", "org", "project", "key", api, State.STARTING, 0, *asked)
    return moved(replace(new, time_left_ms=options.timeout_ms), (0, State.AWAKE))


def report(idle=0, unattended=0, quiet=0, lost=False):
    return BrowserReport(
        idle_seconds=idle, unattended_seconds=unattended, quiet_link_seconds=quiet, lost=lost
    )


@pytest.mark.parametrize(
    ("api", "deadlines", "reason"),
    [
        (Api.STEEL, (100, 100, 30 + 86_400, 120), "hibernation_expired"),
        (Api.TOOLS, (100, 100, 100, 100), "timeout"),
        (Api.BROWSERS, (1000, 1000, 1000, 1050), "inactivity_timeout"),
    ],
)
def test_each_clock_through_sleep_hibernation_and_a_resume(api, deadlines, reason):
    awake = started(api)
    asleep = moved(awake, (10, State.ASLEEP))
    hibernated = moved(asleep, (30, State.HIBERNATED))
    resumed = moved(hibernated, (45, State.RESUMING), (50, State.AWAKE))
    assert [each.deadline for each in (awake, asleep, hibernated, resumed)] == [*map(at, deadlines)]
    assert moved(hibernated, (45, State.RESUMING), (46, State.HIBERNATED)).deadline == hibernated.deadline
    assert expiry_reason(hibernated) == reason
    assert expiry_reason(awake) == ("inactivity_timeout" if api is Api.BROWSERS else "timeout")
    ended = moved(resumed, (55, State.ENDED))
    assert (ended.deadline, ended.ended_at, ended.awake_ms) == (None, at(55), 15_000)


def test_time_past_the_timeout_is_neither_charged_nor_left():
    late = moved(started(), (130, State.HIBERNATED))
    assert (late.awake_ms, late.time_left_ms) == (100_000, 0)


@pytest.mark.parametrize(
    ("session", "browser", "second", "due"),
    [
        (started(), report(idle=99), 99, None),
        (started(), report(), 100, Due.EXPIRE),
        (started(Api.QUICK), report(), 100, Due.ABANDON_START),
        (started(), None, 1, Due.SETTLE_LOST_BROWSER),
        (started(), report(lost=True), 100, None),
        (moved(started(), (1, State.HIBERNATED)), None, 100, None),
        (moved(started(), (1, State.HIBERNATED)), None, 86_401, Due.EXPIRE),
        (moved(started(), (1, State.HIBERNATED), (2, State.RESUMING)), None, 2, Due.ABANDON_START),
        (moved(started(), (1, State.ENDED)), None, 100, None),
        (started(inactivity_ms=5000), report(idle=4.9), 9, None),
        (started(inactivity_ms=5000), report(idle=5), 9, Due.END_INACTIVE),
        (started(inactivity_ms=5000, on_inactive="hibernate"), report(idle=5), 9, Due.HIBERNATE_INACTIVE),
        (started(inactivity_ms=5000, on_inactive="hibernate"), report(idle=5), 100, Due.EXPIRE),
        (started(Api.BROWSERS), report(), 10, None),
        (started(Api.BROWSERS), report(), 11, Due.RECORD_ACTIVITY),
        (started(Api.BROWSERS), report(unattended=999), 1000, Due.RECORD_ACTIVITY),
        (started(Api.BROWSERS), report(unattended=1000), 1000, Due.EXPIRE),
        (started(Api.BROWSERS), report(unattended=60), 60, Due.SLEEP),
        (started(Api.BROWSERS), report(quiet=30), 5, Due.CLOSE_QUIET_LINKS),
        (moved(started(Api.BROWSERS), (1, State.ASLEEP)), report(unattended=70), 70, None),
    ],
)
def test_what_is_due(session, browser, second, due):
    assert what_is_due(session, browser, at(second)) is due


def test_a_spec_is_the_request_else_the_profile_else_the_default():
    small, large = Dimensions(width=300, height=300), Dimensions(width=2000, height=2000)
    profile = ProfileDefaults(user_agent="Profile/1", dimensions=large)
    assert build_spec() == build_spec(ProfileDefaults(), kind=None, user_agent="") == BrowserSpec()
    assert build_spec(profile, user_agent="", dimensions=small) == BrowserSpec(
        user_agent="Profile/1", dimensions=small
    )
    assert build_spec(profile, user_agent="Own/1") == BrowserSpec(user_agent="Own/1", dimensions=large)
    assert build_spec(profile, mobile=True).dimensions == MOBILE_DIMENSIONS
    assert build_spec(credential_ids=["b", "a", "b"]).credential_ids == ("b", "a")
    with pytest.raises(TabyardError, match="on a mobile device"):
        build_spec(mobile=True, dimensions=small)


async def test_a_gate_waits_for_running_calls_only_and_interrupts_those_past_the_bound():
    gates = Gates()
    gates.finish_seconds = 0.01
    gates.open("id", HOST)
    quick, slow, waiting = Call(None, True, host=HOST), Call(None, True, host=HOST), Call(None, True)

    async def run(call, seconds):
        with gates.of("id").tracking(call):
            await call.interruption.race(lambda: asyncio.sleep(seconds))

    with gates.of("id").tracking(waiting):
        running = asyncio.gather(run(quick, 0), run(slow, 60), return_exceptions=True)
        await asyncio.sleep(0)
        await gates.finish("id", REASON)
        assert (slow.done.is_set(), gates.of("id").host, waiting.interruption.reason) == (True, None, None)
    assert await running == [None, REASON]


def test_an_interruption_picks_its_calls_and_keeps_its_first_reason():
    gate, driving, looking = Gates().of("id"), Call(None, True), Call(None, False)
    with gate.tracking(driving), gate.tracking(looking):
        gate.interrupt(REASON, lambda call: call.drives_page)
        gate.interrupt(later := INTERRUPTED("Later."))
    assert (driving.interruption.reason, looking.interruption.reason, gate.is_busy) == (REASON, later, False)


def test_a_gate_is_kept_only_while_it_is_open():
    gates = Gates()
    for name in "abc":
        gates.open(name, HOST)
    gates.close("a")
    gates.close_all(but={"c"})
    assert gates.session_ids() == ["c"]
