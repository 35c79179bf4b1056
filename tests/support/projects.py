"""A project for each test on a shared server, so that no test meets what another left."""

import contextlib
import copy
import secrets

from sqlalchemy import select

from tabyard.core.ids import now
from tabyard.store.database import Database
from tabyard.store.tables.sessions import sessions


@contextlib.asynccontextmanager
async def own_project(shared):
    """The server, with an operator's key that acts in a new project.

    Afterwards it ends every session that began meanwhile, in any state and any project.
    """
    server, began = copy.copy(shared), now()
    server.project = f"test-{secrets.token_hex(4)}"
    async with shared.http() as http:
        (await http.post("/v1/admin/projects", json={"name": server.project})).raise_for_status()
        key, inside = {"name": "operator", "operator": True}, {"Tabyard-Project": server.project}
        server.key = (await http.post("/v1/admin/keys", json=key, headers=inside)).json()["key"]
        yield server

        async with Database.open(shared.database) as database:
            unended = select(sessions.c.id, sessions.c.project_id, sessions.c.state).where(
                sessions.c.ended_at.is_(None), sessions.c.created_at >= began
            )
            for session in await database.rows(unended):
                inside = {"Tabyard-Project": session.project_id}
                (await http.post(f"/v1/sessions/{session.id}/release", headers=inside)).raise_for_status()
            left = await database.rows(unended)
    assert not left, f"These sessions would not end: {left}"
