import asyncio
import contextlib

import pytest
from sqlalchemy import insert, select

from tabyard.core.errors import STORE_UNAVAILABLE, TabyardError
from tabyard.core.ids import now
from tabyard.store.database import Database
from tabyard.store.tables.accounts import organisations
from tabyard.store.write_queue import WriteQueue, briefly


async def test_writes_outlast_an_outage_in_order_and_hold_up_no_others():
    queue, made, away = WriteQueue(), [], {"first"}

    def add(name, order):
        async def write():
            if name in away:
                raise STORE_UNAVAILABLE("Away.")
            if name == "broken":
                raise ValueError
            made.append(name)

        return queue.add(name, write, order=order)

    first, broken, _ = add("first", "a"), add("broken", "a"), add("second", "a")
    assert (await add("other", "b"), await briefly(first, 0), made) == (True, None, ["other"])
    away.clear()
    await queue.flush()
    assert (made, await broken) == (["other", "first", "second"], False)


async def test_a_full_queue_refuses_new_work_before_it_drops_a_write():
    queue, back = WriteQueue(max_writes=4, max_bytes=10), asyncio.Event()
    queue.add("large", back.wait, size=8)
    assert await briefly(queue.add("too large", back.wait, size=8)) is False
    queue.require_room()
    queue.add("small", back.wait)
    with pytest.raises(TabyardError, match="Too many writes"):
        queue.require_room()
    late = [queue.add("small", back.wait) for _ in range(3)]
    back.set()
    assert await asyncio.gather(*late) == [True, True, False]
    queue.require_room()


@pytest.mark.parametrize("committed", [True, False])
async def test_a_write_whose_commit_got_no_answer_is_made_once(postgres, monkeypatch, committed):
    async with Database.open(postgres.new_database()) as database:
        real, attempts = database.transaction, []

        @contextlib.asynccontextmanager
        async def cut_off_once(*, lock):
            monkeypatch.undo()
            async with real(lock=lock) as transaction:
                yield transaction
                if not committed:
                    raise ConnectionResetError
            raise STORE_UNAVAILABLE("The connection broke.")

        async def add(transaction):
            attempts.append(name := str(len(attempts)))
            await transaction.execute(insert(organisations).values(id=name, name=name, created_at=now()))

        monkeypatch.setattr(database, "transaction", cut_off_once)
        await database.record("row", add)
        await database.queue.flush()
        assert [row.name for row in await database.rows(select(organisations))] == ["0" if committed else "1"]
