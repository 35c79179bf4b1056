"""Reads and writes the IndexedDB databases of the origin that a tab shows."""

from collections.abc import Sequence

from tabyard.core.context import IndexedDatabase
from tabyard.core.errors import INVALID_REQUEST
from tabyard.core.progress import progressed
from tabyard.page.context.visits import run_script
from tabyard.page.tabs import Tab

LOCK_PATIENCE_MS = 3000
_SCRIPTS = ("tagged_values.js", "indexed_db.js")
_CAUSES = {
    "ConstraintError": "it repeats a name, a key or a value of a unique index",
    "DataError": "its key is missing, or is not one that IndexedDB takes",
    "InvalidAccessError": "its keyPath cannot go with autoIncrement or multiEntry",
    "InvalidCharacterError": "its binary data is not base64",
    "QuotaExceededError": "the browser has no room for it",
    "SyntaxError": "a keyPath or a tagged value in it is malformed",
}


async def read_databases(tab: Tab) -> tuple[list[IndexedDatabase], list[str]]:
    """The databases, and a phrase for each thing that had to be left out."""
    found = await run_script(tab.channel, tab.id, _SCRIPTS, "readDatabases", LOCK_PATIENCE_MS)
    return [IndexedDatabase.model_validate(database) for database in found["databases"]], found["problems"]


async def write_databases(tab: Tab, databases: Sequence[IndexedDatabase], param: str) -> None:
    """Create databases that the origin does not have yet. A refusal names a place below `param`."""
    for index, database in enumerate(databases):
        if failure := await run_script(tab.channel, tab.id, _SCRIPTS, "writeDatabase", database.model_dump()):
            place, cause = f"{param}[{index}]{failure['place']}", failure["cause"]
            raise INVALID_REQUEST(f"{place} cannot be restored: {_CAUSES.get(cause, cause)}.", param=place)
        progressed()
