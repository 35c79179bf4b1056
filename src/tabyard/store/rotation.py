"""Wraps the keyring with another master key. Nothing that the keyring sealed or signed changes."""

from sqlalchemy import select, update

from tabyard.core.errors import SetupError
from tabyard.core.settings import Settings
from tabyard.store.engines import begin_alone
from tabyard.store.keyring import (
    NEXT_KEY_FILE,
    finish_rotation,
    master_key,
    opens,
    parse_key,
    write_key_file,
)
from tabyard.store.rows import installed
from tabyard.store.tables.keyring import keyring


async def rotate(settings: Settings, new_key: bytes) -> bool:
    """Wraps the keyring with a new master key.

    False if `new_key` is the master key already. With a key file, the caller holds the folder's lock.
    """
    new = parse_key(new_key, "The new master key")
    async with installed(settings.database) as (connection, _):
        await begin_alone(connection)
        rows = (await connection.execute(select(keyring))).all()
        if not rows:
            raise SetupError("This installation has no keys yet. Start it with the master key that you want.")
        finish_rotation(settings, rows)
        old, origin = master_key(settings, may_create=False)
        old_opens, new_opens = (
            all(opens(key, row.purpose, row.wrapped) for row in rows) for key in (old, new)
        )
        if new_opens and (old_opens or settings.master_key):
            return False
        if not old_opens:
            raise SetupError(
                f"The master key in {origin} is not the one that sealed the data. Nothing was changed."
            )
        if not settings.master_key:  # Both keys are on disk while the database goes from one to the other.
            write_key_file(settings.data_dir / NEXT_KEY_FILE, new_key)
        for row in rows:
            purpose = row.purpose.encode()
            wrapped = bytes(new.encrypt(old.decrypt(row.wrapped, purpose), purpose))
            await connection.execute(update(keyring).where(keyring.c.id == row.id).values(wrapped=wrapped))
        await connection.exec_driver_sql("COMMIT")
        finish_rotation(settings, (await connection.execute(select(keyring))).all())
    return True
