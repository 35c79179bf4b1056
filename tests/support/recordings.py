"""Shorthand for recorded sessions."""

import contextlib

from sqlalchemy import select

from tabyard.core.settings import Settings
from tabyard.recordings.service import Recordings
from tabyard.store.blobs import Blobs
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.recordings import recording_periods, recording_segments
from tests.support.sessions import create
from tests.support.waiting import until


async def record(http, kind="shell", **options):
    return await create(http, tabyard={"record": True, "kind": kind}, **options)


async def events_of(http, session):
    answer = await http.get(f"/v1/sessions/{session['id']}/events")
    assert answer.is_success, answer.text
    return answer.json()


def stored_segments(server):
    return list((server.data_dir / "blobs" / "recordings").glob("*"))


async def await_segment(server, session):
    query = select(recording_segments).join(recording_periods).filter_by(session_id=session["id"])
    async with Database.open(server.data_dir / "tabyard.db") as database:
        await until(lambda: database.row(query), "a segment to be stored")


@contextlib.asynccontextmanager
async def recordings_of(server, **options):
    """The service, over a running server's own storage."""
    settings = Settings(data_dir=server.data_dir, **options)
    async with Database.open(server.data_dir / "tabyard.db") as database:
        keyring = await Keyring.open(database, settings)
        yield Recordings(database, Blobs(settings, keyring), keyring, settings)


async def own_key_id(http):
    return (await http.get("/v1/me")).json()["id"]
