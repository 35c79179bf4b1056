"""Adds an operator key straight to the database, for an operator who has lost theirs."""

from pathlib import Path

from tabyard.accounts.audit import SERVER, Audit
from tabyard.accounts.grants import ALL_SCOPES, Grant
from tabyard.accounts.keys import KEYS, add_key, new_secret
from tabyard.core.errors import SetupError
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.rows import installed
from tabyard.store.tables.accounts import keys


async def add_operator_key(location: Path | str) -> str:
    """The secret of a new operator's key, in the project of the first one."""
    async with installed(location):
        pass  # Opening a mistyped location would start an installation there.
    async with Database.open(location) as database:
        first = await database.row(KEYS.where(keys.c.operator).order_by(keys.c.created_at).limit(1))
        if first is None:
            raise SetupError("This installation has no key yet. `tabyard serve` makes the first one.")
        secret, grant = new_secret(), Grant(first.project_id, ALL_SCOPES, operator=True)
        async with database.transaction(lock=GLOBAL_LOCK) as transaction:
            key_id = await add_key(transaction, "recovered", secret, grant, SERVER)
        subject = f"recovered ({key_id})"
        await Audit(database).add(first.organisation_id, SERVER, "key.created", subject, first.project_id)
    return secret
