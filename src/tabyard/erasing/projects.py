"""Closes a project, and deletes its rows from every table.

Charges and the audit log refer to the project and its keys, so those rows stay, with no name or secret.
"""

from sqlalchemy import delete, select, update
from sqlalchemy.ext.asyncio import AsyncConnection

from tabyard.accounts.keys import working
from tabyard.accounts.projects import NOT_ERASED, Project, no_such_project
from tabyard.core.errors import CONFLICT
from tabyard.core.ids import now
from tabyard.store.tables import metadata
from tabyard.store.tables.accounts import audit_log, keys, projects
from tabyard.store.tables.providers import provider_keys
from tabyard.store.tables.sessions import sessions
from tabyard.store.tables.usage import budgets, ledger, session_ledger

# Sessions are erased one batch at a time, with their blobs.
_NOT_EMPTIED = (audit_log, keys, ledger, session_ledger, sessions)


async def require_no_operator(connection: AsyncConnection, project: Project) -> None:
    """An installation's last operator's key cannot be revoked, so this keeps it too."""
    operators = select(keys.c.name).where(keys.c.project_id == project.id, keys.c.operator, working())
    if name := await connection.scalar(operators.limit(1)):
        raise CONFLICT(
            f"The project {project.name} holds an operator's key, named {name}. "
            "Make one in another project and revoke this one first."
        )


async def close_project(transaction: AsyncConnection, project: Project) -> list[str]:
    """Frees its name and revokes its keys, whose IDs it answers."""
    await require_no_operator(transaction, project)
    closed = update(projects).where(projects.c.id == project.id, NOT_ERASED)
    blank = {"name": f"erased ({project.id})", "egress": None, "erased_at": now()}
    if not (await transaction.execute(closed.values(blank))).rowcount:
        raise no_such_project()

    own_keys = keys.c.project_id == project.id
    theirs = budgets.c.subject_id.in_(select(keys.c.id).where(own_keys))
    await transaction.execute(delete(budgets).where(theirs | (budgets.c.subject_id == project.id)))
    shared = select(provider_keys).where(provider_keys.c.organisation_id == project.organisation_id)
    for key in await transaction.execute(shared):
        if project.id in (key.project_ids or ()):
            others = [each for each in key.project_ids if each != project.id]
            await transaction.execute(update(provider_keys).filter_by(id=key.id).values(project_ids=others))

    await transaction.execute(update(keys).where(own_keys).values(name="erased", hint="", digest=keys.c.id))
    revoked = update(keys).where(own_keys, keys.c.revoked_at.is_(None)).values(revoked_at=now())
    return list(await transaction.scalars(revoked.returning(keys.c.id)))


async def drop_remaining(transaction: AsyncConnection, project_id: str) -> None:
    """Call it once the rows that refer to blobs have gone."""
    for table in reversed(metadata.sorted_tables):
        if "project_id" in table.c and table not in _NOT_EMPTIED:
            await transaction.execute(delete(table).where(table.c.project_id == project_id))
