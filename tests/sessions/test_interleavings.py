"""Actions, sleep, hibernation, forks, release, handoffs and crashes in any order, against one model."""

import asyncio
import itertools
import random

import pytest

from tabyard.core.errors import TabyardError
from tabyard.core.states import EndReason, State
from tabyard.hosts.protocol import Mode
from tests.support.in_process import clicks

STEPS = ("act", "sleep", "hibernate", "fork", "release", "handoff", "crash")
# Each step, from each state in which it waits for the host, with the places where it does.
HELD = [
    (state, step, point)
    for state, step, points in [
        (State.AWAKE, "act", ("action", "input")),
        (State.AWAKE, "sleep", ("verify", "save", "write")),
        (State.AWAKE, "hibernate", ("verify", "save", "stop")),
        (State.AWAKE, "fork", ("verify", "save", "start")),
        (State.AWAKE, "release", ("write", "stop")),
        (State.AWAKE, "handoff", ("write",)),
        (State.AWAKE, "crash", ("write", "stop")),
        (State.ASLEEP, "act", ("write",)),
        (State.ASLEEP, "hibernate", ("save",)),
        (State.HIBERNATED, "act", ("start",)),
        (State.HIBERNATED, "fork", ("start",)),
    ]
    for point in points
]


class Model:
    """Takes steps on one session, remembers their answers, and checks those against what the page got."""

    def __init__(self, fake, session):
        self.fake, self.session = fake, session
        self.begun, self.tasks = [], []
        self.done, self.perhaps = set(), set()
        self.closed_at = None
        """How many clicks there had been when a release or a handoff was answered."""

    @property
    def inputs(self):
        return [each for each in self.fake.host.inputs if each.session_id == self.session.id]

    async def begin(self, step):
        self.begun.append(step)
        self.tasks.append(asyncio.create_task(self._take(step, len(self.begun))))
        await self.fake.settle()

    async def check(self):
        await asyncio.gather(*self.tasks)
        await self.fake.settle()
        ran = [each.selector for each in self.inputs]
        assert len(ran) == len(set(ran)), "An action ran twice."
        assert self.done <= set(ran) <= self.done | self.perhaps
        assert {each.mode for each in self.inputs} <= {Mode.RUNNING}
        assert self.closed_at in (None, len(ran)), "An action ran after a release or a handoff."
        await self.fake.assert_rows_match_browsers()
        session = await self.fake.records.get(self.session.id)
        assert (session.state is State.ENDED) == ("release" in self.begun) or self._may_have_failed
        if session.state is State.ENDED:
            assert session.end_reason is EndReason.USER_REQUESTED or self._may_have_failed
        elif "crash" not in self.begun:
            await self.fake.sessions.resume(session)
            assert self.fake.host.browsers[session.id].browser.clicks == ran, "A save missed an action."

    @property
    def _may_have_failed(self):
        return "crash" in self.begun and not self.session.recovers

    async def _take(self, step, number):
        sessions, session = self.fake.sessions, self.session
        try:
            match step:
                case "act":
                    await self._act([f"#first{number}", f"#second{number}"])
                case "crash":
                    self.fake.host.crash(session.id)
                case "fork":
                    await self._fork()
                case "handoff":
                    await self.fake.services.handoffs.begin(session, "Sign in.")
                case _:
                    await getattr(sessions, step)(session)
            if step in ("release", "handoff") and self.closed_at is None:
                self.closed_at = len(self.inputs)
        except TabyardError as error:
            explained = {
                "session_ended": "release" in self.begun or self._may_have_failed,
                "handoff_pending": step == "act" and "handoff" in self.begun,
                "interrupted": step == "act"
                and ("crash" in self.begun or not self.fake.gates.finish_seconds),
                "browser_error": "crash" in self.begun,
            }
            assert explained.get(error.kind.code), f"{step} got {error.kind.code}: {error.message}"

    async def _act(self, selectors):
        acted = await self.fake.sessions.perform(self.session, clicks(*selectors))
        assert len(acted.outcomes) == len(selectors) or not acted.outcomes[-1].success
        for selector, outcome in zip(selectors, acted.outcomes, strict=False):
            assert outcome.code in (None, "interrupted", "outcome_unknown")
            if outcome.code != "interrupted":
                (self.done if outcome.success else self.perhaps).add(selector)

    async def _fork(self):
        known = set(self.done)
        (fork,) = await self.fake.sessions.fork(self.fake.caller, self.session, 1)
        assert known <= set(self.fake.host.browsers[fork.id].browser.clicks) or "crash" in self.begun


async def interleave(fake, state, first, point, others, *, on_crash="recover", past_the_bound=False):
    model = Model(fake, await fake.create(state, on_crash=on_crash))
    fake.gates.finish_seconds = 0 if past_the_bound else 60
    hold = fake.points.hold(point)
    await model.begin(first)
    assert hold.reached.is_set()
    for step in others:
        await model.begin(step)
    hold.released.set()
    try:
        await model.check()
    except AssertionError as error:
        error.add_note(f"The steps were {model.begun}.")
        raise
    return model


@pytest.mark.slow  # Too many cases for the quick tier.
@pytest.mark.parametrize(("state", "first", "point"), HELD)
async def test_every_step_while_another_is_held(fake, state, first, point):
    for second in STEPS:
        await interleave(fake, state, first, point, [second, "act"])


@pytest.mark.parametrize("point", ["action", "input"])
@pytest.mark.parametrize("move", ["sleep", "hibernate", "fork"])
async def test_a_move_waits_for_an_action_but_only_up_to_its_bound(fake, move, point):
    patient = await interleave(fake, State.AWAKE, "act", point, [move])
    assert patient.done == {"#first1", "#second1"}
    cut = await interleave(fake, State.AWAKE, "act", point, ["act", move], past_the_bound=True)
    assert (cut.done, cut.perhaps) == (set(), {"#first1"} if point == "input" else set())


@pytest.mark.slow
async def test_every_pair_of_steps_that_arrive_together(fake):
    for steps in itertools.permutations(STEPS, 2):
        model = Model(fake, await fake.create())
        model.begun = list(steps)
        model.tasks = [asyncio.create_task(model._take(step, n)) for n, step in enumerate(steps)]
        await model.check()
        await fake.end_all()


@pytest.mark.parametrize("seed", range(8))
async def test_long_runs_with_holds_anywhere(fake, seed):
    choices, holds = random.Random(seed), []
    model = Model(fake, await fake.create(on_crash="recover" if seed % 4 else "end"))
    fake.gates.finish_seconds = 60 if seed % 3 else 0
    for number in range(20):
        if choices.random() < 0.4:
            points = ("start", "verify", "save", "stop", "action", "input", "write", "write")
            holds.append(fake.points.hold(choices.choice(points)))
        late = number >= 15  # Nothing more happens after a release or a handoff.
        await model.begin(*choices.choices(STEPS, (6, 2, 2, 1, late, late, seed % 2)))
        if holds and choices.random() < 0.4:
            holds.pop(choices.randrange(len(holds))).released.set()
    for hold in holds:
        hold.released.set()
    await model.check()
