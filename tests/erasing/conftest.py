import contextlib
import json

import pytest

from tabyard.browser.video.encoder import Clip, Track
from tabyard.core.ids import new_id, now
from tabyard.core.spec import BrowserSpec, Kind
from tabyard.core.traffic import Traffic
from tabyard.runs.model import Ending, Run, RunEndReason, RunRequest, RunStatus
from tabyard.sessions.idempotency import Answer
from tabyard.sessions.model import Api, Options, SessionRequest
from tabyard.usage.meters import Meter
from tests.support.cluster import MASTER_KEY
from tests.support.in_process import in_process


@pytest.fixture
async def start(database_location, tmp_path):
    """Starts a server in this process, on each kind of database."""
    shared = {"database_url": database_location, "master_key": MASTER_KEY}
    storage = shared if isinstance(database_location, str) else {}
    async with contextlib.AsyncExitStack() as stack:

        async def started(**settings):
            fake = await stack.enter_async_context(in_process(tmp_path, **storage, **settings))
            if storage:
                fake.lifecycle.tasks.repeat(fake.jobs["node_lease"].step, 1)
                stack.push_async_callback(fake.lifecycle.tasks.cancel)
            return fake

        yield started


async def _chunks(data):
    yield data


@pytest.fixture
def busy_session():
    """Makes an ended session that has left something in every place where one can."""

    async def make(fake, caller=None, metadata=None):
        caller, services = caller or fake.caller, fake.services
        spec, options = BrowserSpec(kind=Kind.SHELL, timeline=True), Options(timeout_ms=600_000)
        request = SessionRequest(Api.STEEL, spec, options, metadata=metadata or {"customer": "ada"})
        session = await fake.sessions.create(caller, request)
        whose = session.project_id, session.id

        await services.files.store_download(*whose, "invoice.pdf", _chunks(b"%PDF"))
        for _ in range(2):  # The second period borrows the first one's asset.
            period = await services.recordings.begin(*whose)
            await services.recordings.append(period, 1, b"{}\n")
            await services.recordings.assets.add(period, {"hash": b"{}"})
            await services.recordings.finish(period)
        video = services.videos.new_period(*whose)
        await video.begin()
        await video.append(Clip(Track(2, 2, b""), [b"frame"], [100]), 0, 100)
        await video.finish(None)
        await services.handoffs.cancel(await services.handoffs.begin(session, "Sign in"))
        await services.tools._leases.attach(session)
        await services.tools._results.keep(*whose, {"text": "long"})
        await services.usage.ledger.charge_now(session.account, Meter.CREDITS, 3)
        fake.host.traffic[session.id] = Traffic(egress_bytes=1000)

        async def answer():
            return Answer(json.dumps(session.id).encode(), session.id)

        await services.idempotency.once(session.project_id, session.id, {}, answer)
        runs, run_id = services.runs._records, new_id("run")
        placed = (session.id, None, [], None, now())
        asked = {"request": RunRequest(task="Pay"), "usernames": []}
        await runs.add(
            Run(run_id, session.project_id, caller.key_id, RunStatus.RUNNING, "Pay", *placed, **asked)
        )
        await runs.add_step(run_id, "look", "It looked.", {})
        await runs.end(run_id, Ending(next(iter(RunEndReason))))
        return await fake.sessions.release(session)

    return make
