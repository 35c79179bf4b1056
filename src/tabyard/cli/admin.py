"""`tabyard admin`: commands that work on storage itself, with no server to call."""

import asyncio
import contextlib
import getpass
import os
import signal
import sys
from collections.abc import Coroutine
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any, TypeVar

import typer

from tabyard.cli.flags import load_settings
from tabyard.cli.groups import new_command
from tabyard.cli.output import Mistake, note, say
from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.logs import configure_logging
from tabyard.core.settings import Settings
from tabyard.server.locking import locked

if TYPE_CHECKING:
    from tabyard.store.snapshots import Contents

app = new_command("admin")

_NEW_KEY_VARIABLE = "TABYARD_NEW_MASTER_KEY"
_KEY_TEXT_LIMIT = 1024
_T = TypeVar("_T")

Archive = Annotated[Path, typer.Argument(metavar="FILE", help="The archive.")]
DataDir = Annotated[str | None, typer.Option(metavar="FOLDER", help="The data folder, as for serve.")]
DatabaseUrl = Annotated[str | None, typer.Option(metavar="URL", help="A postgresql:// URL, as for serve.")]
BlobUrl = Annotated[str | None, typer.Option(metavar="URL", help="An s3:// or file:// URL, as for serve.")]


@app.callback()
def _admin() -> None:
    """Back up, restore or move the data, or replace a key.

    These read serve's variables too, such as TABYARD_DATABASE_URL and TABYARD_MASTER_KEY.
    """


@app.command()
def backup(
    file: Archive,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    blob_url: BlobUrl = None,
    stopped: Annotated[bool, typer.Option("--stopped", help="No server is using this storage.")] = False,
) -> None:
    """Write the database and the blobs to one archive. The server may be running."""
    settings = _settings(data_dir, database_url, blob_url)

    from tabyard.store.backups import back_up

    with locked(settings.data_dir) if stopped and not settings.database_url else contextlib.nullcontext():
        manifest = _run(back_up(settings, file, stopped=stopped))
    if manifest.incomplete:
        raise Mistake(
            f"{file} was written, but may not be whole: {manifest.incomplete}. "
            "Try again, or stop the servers and add --stopped."
        )
    say(f"Backed up {_amount(manifest.contents)} to {file}.")
    note("The master key is not in it, and a restore needs it. Keep it apart from the backup.")


@app.command()
def restore(
    file: Archive,
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    blob_url: BlobUrl = None,
    allow_incomplete: Annotated[
        bool, typer.Option("--allow-incomplete", help="Accept a backup that may lack some blobs.")
    ] = False,
) -> None:
    """Fill empty storage from an archive."""
    settings = _settings(data_dir, database_url, blob_url)

    from tabyard.store import backups, restoring

    try:
        opened = file.open("rb")
    except OSError as error:
        raise Mistake(f"{file} cannot be read: {error.strerror}.") from None
    with opened:
        source = backups.Backup(file, opened)
        if (reason := source.manifest.incomplete) and not allow_incomplete:
            raise Mistake(f"{file} may not be whole: {reason}. Add --allow-incomplete to restore it anyway.")
        with (
            contextlib.nullcontext()
            if settings.database_url and settings.blob_url
            else locked(settings.data_dir)
        ):
            _run(restoring.restore(source, settings))
    say(f"Restored {_amount(source.contents)}, as of {source.manifest.created_at:%Y-%m-%d %H:%M} UTC.")


@app.command()
def move(data_dir: DataDir = None, database_url: DatabaseUrl = None, blob_url: BlobUrl = None) -> None:
    """Copy a stopped server's data into PostgreSQL and a bucket."""
    target = _settings(data_dir, database_url, blob_url)
    if not (target.database_url and target.blob_url):
        raise Mistake("Say where the data goes, with both --database-url and --blob-url.")
    origin = target.model_copy(update={"database_url": None, "blob_url": None})

    from tabyard.store import restoring, snapshots

    async def copy() -> "Contents":
        async with snapshots.take_snapshot(origin, stopped=True) as source:
            await restoring.restore(source, target)
            return source.contents

    with _existing_folder_locked(origin):
        contents = _run(copy())
    say(f"Copied and counted {_amount(contents)}.")
    note(f"{origin.data_dir} is as it was. From now on, serve with this --database-url and --blob-url.")


@app.command()
def rotate_master_key(
    data_dir: DataDir = None,
    database_url: DatabaseUrl = None,
    blob_url: Annotated[str | None, typer.Option(hidden=True)] = None,
    stdin: Annotated[bool, typer.Option("--stdin", help="Read the new key from standard input.")] = False,
) -> None:
    """Change the master key.

    The new key comes from TABYARD_NEW_MASTER_KEY or standard input. With neither, a key file gets
    a random one.
    """
    settings = _settings(data_dir, database_url, blob_url)
    given = _read_key() if stdin else os.environb.get(_NEW_KEY_VARIABLE.encode())
    if settings.master_key and given is None:
        raise Mistake(
            f"Give the new key in {_NEW_KEY_VARIABLE}, or with --stdin. "
            "Make it with `openssl rand -base64 32`, and store it safely first."
        )

    from tabyard.store.keyring import MASTER_KEY_FILE, random_key
    from tabyard.store.rotation import rotate

    with contextlib.nullcontext() if settings.master_key else _existing_folder_locked(settings):
        changed = _run(rotate(settings, random_key() if given is None else given))
    say("The master key is changed." if changed else "That is the master key already.")
    if settings.master_key:
        note("Put the new key in TABYARD_MASTER_KEY before any server next starts.")
    else:
        note(f"It is in {settings.data_dir / MASTER_KEY_FILE}. Keep a copy.")
    note("Earlier backups need the earlier key.")


@app.command()
def operator_key(data_dir: DataDir = None, database_url: DatabaseUrl = None) -> None:
    """Print a new operator's key, if the last is lost. The server may be running."""
    settings = _settings(data_dir, database_url, None)

    from tabyard.accounts.recovery import add_operator_key

    secret = _run(add_operator_key(settings.database))
    note("This key is shown only once. With it, revoke the lost one: see `tabyard keys`.")
    say(secret)


def _settings(data_dir: str | None, database_url: str | None, blob_url: str | None) -> Settings:
    settings = load_settings({"data_dir": data_dir, "database_url": database_url, "blob_url": blob_url})
    configure_logging(settings)  # The log says why a blob store failed.
    return settings


def _existing_folder_locked(settings: Settings) -> contextlib.AbstractContextManager[None]:
    if not settings.data_dir.is_dir():
        raise Mistake(f"There is no installation in {settings.data_dir}. Check --data-dir.")
    return locked(settings.data_dir)


def _read_key() -> bytes:
    if sys.stdin.isatty():
        return getpass.getpass("New master key: ").encode()
    return sys.stdin.buffer.read(_KEY_TEXT_LIMIT)


def _amount(contents: "Contents") -> str:
    return f"{sum(contents.tables.values()):,} rows and {len(contents.blobs):,} blobs"


def _run(work: Coroutine[Any, Any, _T]) -> _T:
    async def stoppable() -> _T:
        task = asyncio.create_task(work)
        asyncio.get_running_loop().add_signal_handler(signal.SIGTERM, task.cancel)  # So that it clears up.
        return await task

    try:
        return asyncio.run(stoppable())
    except asyncio.CancelledError:
        raise Mistake("The command was stopped before it finished.") from None
    except TabyardError as error:
        raise SetupError(error.message) from None
    except OSError as error:
        raise SetupError(f"The command could not finish: {error}.") from None
