import json
from datetime import timedelta

from sqlalchemy import update

from tabyard.browser.recorder.assets import Load
from tabyard.browser.recorder.buffer import EventBuffer
from tabyard.core.ids import now
from tabyard.page.logins.secrets import Secrets
from tabyard.store.database import Database
from tabyard.store.tables.recordings import recording_periods as periods
from tests.support.recordings import record, recordings_of, stored_segments
from tests.support.sessions import release


def load(url, body, kind="image"):
    return Load(url, url, kind, 0, body, is_base64=kind == "image")


async def test_files_are_kept_once_masked_and_leave_room_for_events():
    buffer, events, lines = EventBuffer(10_000, Secrets()), [], {}

    async def store(_number, segment):
        events.append(segment)

    async def store_assets(new):
        lines.update(new)

    buffer.secrets.add(["hunter22"])
    for each in (
        load("http://a.test/1", "A" * 3000),
        load("http://a.test/2?key=hunter22", "A" * 3000),
        load("http://a.test/large", "B" * 3000),
        load("http://a.test/label.svg", "<text>hunter22</text>", "svg"),
    ):
        buffer.assets.add(each)
    buffer.write(json.dumps({"text": "x" * 4500}))
    buffer.end()
    await buffer.stream(store, store_assets)

    *files, index = map(json.loads, lines.values())
    assert [file["kind"] for file in files] == ["image", "svg"]
    assert [each["id"] for each in index["loads"]] == [files[0]["id"], files[0]["id"], files[1]["id"]]
    assert index["incomplete"]
    stored = b"".join([*events, *lines.values()])
    assert (b"hunter22" in stored, b"tabyard.end" in stored, len(stored) <= 10_000) == (False, True, True)


async def test_a_borrowed_file_goes_with_the_last_period_that_uses_it(server, http):
    session = await record(http)
    await release(http, session)
    project_id = (await http.get("/v1/me")).json()["project_id"]
    others = set(stored_segments(server))
    async with recordings_of(server) as recordings, Database.open(server.data_dir / "tabyard.db") as database:
        written = []
        for lines in ({"logo": b'"logo"', "old": b'"old"'}, {"logo": b'"logo"'}):
            written.append(await recordings.begin(project_id, session["id"]))
            await recordings.assets.add(written[-1], lines)
            await recordings.finish(written[-1])
        [blob] = set(stored_segments(server)) - others
        assert not blob.read_bytes().startswith(b"\x01\x78")

        for period_id, left in zip(written, (["logo"], []), strict=True):
            async with database.transaction(lock=None) as transaction:
                expired = update(periods).values(saved_at=now() - timedelta(days=8))
                await transaction.execute(expired.where(periods.c.id == period_id))
            await recordings.sweep()
            assert (
                json.loads(b"".join([part async for part in recordings.read_assets(session["id"])])) == left
            )
            assert blob.exists() is bool(left)
