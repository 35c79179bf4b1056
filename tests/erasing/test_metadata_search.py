"""A search by metadata reads an index, and finds what a scan would."""

import re
from datetime import timedelta

from alembic import command
from sqlalchemy import MetaData, event, insert, text

from tabyard.core.ids import now
from tabyard.core.states import State
from tabyard.sessions.listing import count_query, page_query
from tabyard.sessions.model import UNENDED, SessionFilter
from tabyard.store.database import Database
from tabyard.store.engines import make_engine
from tabyard.store.migrations.upgrade import configure
from tests.support.sessions import create, release


async def test_it_follows_every_change_even_by_a_release_that_keeps_no_index(start):
    fake = await start()
    http, long = fake.http, "".join(chr(0x4E00 + 7 * number) for number in range(1024))

    async def found(path="/v1/sessions", **wanted):
        query, ids = {"limit": 1} | {f"metadata[{key}]": value for key, value in wanted.items()}, []
        while True:
            page = (await http.get(path, params=query)).raise_for_status().json()
            ids += [each["id"] for each in page.get("sessions", page.get("data"))]
            if not (cursor := page.get("nextCursor", page.get("next_cursor"))):
                assert page.get("totalCount", len(ids)) == len(ids)
                return ids
            query["cursor"] = cursor

    made = [
        await create(http, tabyard={"metadata": {"env": "prod", "user": each}}) for each in ("a", "b", long)
    ]
    first, second, third = (each["id"] for each in made)
    await release(http, made[1])
    assert await found(env="prod") == [third, second, first]
    assert await found("/v1/browsers", env="prod") == [third, first]
    assert (await found(env="prod", user=long), await found(env="test", user="a")) == ([third], [])

    (await http.patch(f"/v1/browsers/{first}", json={"metadata": {"user": "b"}})).raise_for_status()
    await fake.set_columns(third, metadata={"user": "b"})
    assert (await found(user="b"), await found(env="prod")) == ([third, second, first], [second])


def history_before_the_index(connection, count):
    command.upgrade(configure(connection), "0007")
    (schema := MetaData()).reflect(connection)
    moment = now().replace(tzinfo=None)

    def add(name, rows):
        blanks = {str: "", int: 0, bool: False, dict: {}, type(moment): moment}
        table = schema.tables[name]
        needed = {each.name: blanks.get(each.type.python_type, {}) for each in table.c if not each.nullable}
        connection.execute(insert(table), [needed | row for row in rows])

    owners = {"organisation_id": "org", "project_id": "prj", "key_id": "key"}
    add("organisations", [{"id": "org"}])
    add("projects", [{"id": "prj", "organisation_id": "org"}])
    add("keys", [{"id": "key", "project_id": "prj"}])
    ended = owners | {"state": State.ENDED, "face": "steel", "ended_at": moment}
    add(
        "sessions",
        [
            ended
            | {
                "id": f"s{n}",
                "metadata": {"env": "prod", "n": f"é{n}"},
                "created_at": moment + timedelta(0, n),
            }
            for n in range(count)
        ],
    )


async def test_old_rows_are_indexed_and_no_plan_reads_the_projects_sessions(database_location):
    engine = make_engine(database_location)
    async with engine.begin() as connection:
        await connection.exec_driver_sql("BEGIN")
        await connection.run_sync(history_before_the_index, 3000)
        await connection.run_sync(lambda plain: command.upgrade(configure(plain), "head"))
        await connection.exec_driver_sql("COMMIT")
    await engine.dispose()

    async with Database.open(database_location) as database, database.transaction(lock=None) as connection:
        if database.is_shared:
            await connection.execute(text("ANALYZE"))
        one = SessionFilter(metadata={"env": "prod", "n": "é7"})
        assert [row.id for row in await connection.execute(page_query("prj", one, None, 5))] == ["s7"]
        assert await connection.scalar(count_query("prj", SessionFilter(metadata={"env": "prod"}))) == 3000
        unindexed = "SELECT count(*) FROM sessions WHERE CAST(metadata AS TEXT) != indexed_metadata"
        assert await connection.scalar(text(unindexed)) == 0

        plans = []

        def explain(_, cursor, statement, parameters, *__):
            return f"{'EXPLAIN' if database.is_shared else 'EXPLAIN QUERY PLAN'} {statement}", parameters

        event.listen(connection.sync_connection, "before_cursor_execute", explain, retval=True)
        for query in (
            page_query("prj", one, None, 5),
            count_query("prj", one),
            page_query("prj", SessionFilter(metadata={"env": "prod"}), None, 5),
            page_query("prj", SessionFilter(UNENDED, metadata={"env": "prod"}), None, 5),
        ):
            plans.append("\n".join(row[-1] for row in (await connection.execute(query)).cursor.fetchall()))
        event.remove(connection.sync_connection, "before_cursor_execute", explain)

    for plan in plans:
        used = set(re.findall(r"ix_session\w+|Seq Scan on session\w+|SCAN session\w+", plan))
        assert used == {"ix_session_metadata_digest", "ix_sessions_unindexed"}, plan
