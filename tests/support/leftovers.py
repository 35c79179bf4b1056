"""What a server holds that nothing accounts for."""

import contextlib
import json
import sqlite3
import tempfile
from pathlib import Path

from tests.support.server import running
from tests.support.waiting import until

_STUCK = {
    "sessions between states": "SELECT id FROM sessions WHERE state IN ('starting', 'resuming')",
    "slots without a browser": """SELECT session_id FROM slots JOIN sessions ON sessions.id = session_id
        WHERE state NOT IN ('awake', 'asleep')""",
    "browsers without a slot": """SELECT id FROM sessions WHERE state IN ('awake', 'asleep')
        AND id NOT IN (SELECT session_id FROM slots WHERE session_id IS NOT NULL)""",
    "profiles held by nobody": """SELECT id FROM profiles
        WHERE holder_id NOT IN (SELECT id FROM sessions WHERE ended_at IS NULL) AND holder_id IS NOT NULL""",
}


@contextlib.contextmanager
def audited(folder, env=None, **settings):
    """A server with a temporary folder of its own, so that its browsers' folders can be counted."""
    with (
        tempfile.TemporaryDirectory() as scratch,
        running(folder, env={"TMPDIR": scratch, **(env or {})}, **settings) as server,
    ):
        yield server


@contextlib.contextmanager
def database_of(server):
    with (
        contextlib.closing(sqlite3.connect(server.data_dir / "tabyard.db", timeout=30)) as database,
        database,
    ):
        yield database


async def settled(server, parked=0):
    try:
        await until(lambda: not leftovers(server, parked))
    except AssertionError:
        raise AssertionError(leftovers(server, parked)) from None


def leftovers(server, parked):
    with database_of(server) as database:
        database.execute("BEGIN")

        def column(query):
            return [value for (value,) in database.execute(query)]

        found = {name: column(query) for name, query in _STUCK.items()}
        browsers = parked + len(column("SELECT id FROM sessions WHERE state IN ('awake', 'asleep')"))
        unreferenced = set(column("SELECT key FROM loose_blobs"))
        saves = column(
            " UNION ".join(
                f"SELECT saved FROM {table}" for table in ("sessions", "profiles", "profile_versions")
            )
        )
    kept = {
        json.loads(saved).get(part) for saved in saves if saved for part in ("summary_key", "archive_key")
    }
    blobs = server.data_dir / "blobs"
    stored = {
        str(path.relative_to(blobs)).partition("#")[0]
        for kind in ("sessions", "profiles")
        for path in blobs.glob(f"{kind}/*/*")
    }
    found |= {
        "missing blobs": kept - stored - {None},
        "blobs that no sweep will find": stored - kept - unreferenced,
        "spare processes": len(server.chromes()) - browsers,
        "spare folders": len(list(Path(server.env["TMPDIR"]).iterdir())) - browsers,
    }
    return {name: what for name, what in found.items() if what}
