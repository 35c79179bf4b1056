"""Makes a folder of Chrome's user data ready for upload."""

import contextlib
import os
import tarfile
import tempfile
from collections.abc import Iterator
from pathlib import Path, PurePosixPath
from typing import IO

from rich.progress import Progress

from tabyard.cli.output import Mistake, note
from tabyard.core.user_data import PROFILE, is_kept
from tabyard.profiles.layout import LANDMARKS, NoSingleProfile, profile_folder


@contextlib.contextmanager
def archive_of(source: Path, bars: Progress) -> Iterator[IO[bytes]]:
    """A folder's profile as a tar.gz, or an archive as it is. Reading it moves a bar."""
    with contextlib.ExitStack() as stack:
        archive: IO[bytes]
        try:
            if source.is_dir():
                archive = stack.enter_context(tempfile.TemporaryFile())
                _pack(_profile_in(source), archive, bars)
            elif source.is_file():
                archive = stack.enter_context(source.open("rb"))
            else:
                raise Mistake(f"There is no folder or archive at {source}.")
        except OSError as error:
            raise Mistake(
                f"Cannot read or pack {error.filename or source}: {error.strerror or error}."
            ) from None
        size = archive.seek(0, os.SEEK_END)
        archive.seek(0)
        yield bars.wrap_file(archive, total=size, description="Uploading")


def _profile_in(source: Path) -> Path:
    # One level down and no further, so that a mistyped path never sends a home folder.
    folders = [source, *(each for each in source.iterdir() if each.is_dir())]
    marks = (folder / name for folder in folders for name in LANDMARKS if os.path.lexists(folder / name))
    try:
        profile = source / profile_folder(PurePosixPath(mark.relative_to(source)) for mark in marks)
    except NoSingleProfile as problem:
        raise Mistake(f"{source} {problem}.") from None
    if profile != source:
        note(f"Packing {profile}.")
    if (profile.resolve().parent / "SingletonLock").is_symlink():
        note("Chrome may still have this folder open, with recent changes not yet written to it.")
    return profile


def _pack(profile: Path, target: IO[bytes], bars: Progress) -> None:
    files = list(_kept_files(profile, PurePosixPath(PROFILE)))
    bar = bars.add_task("Packing", total=sum(file.stat().st_size for file, _ in files))
    with tarfile.open(fileobj=target, mode="w:gz", compresslevel=1) as tar:
        for file, name in files:
            with file.open("rb") as data:
                status, info = os.fstat(data.fileno()), tarfile.TarInfo(str(name))
                info.size, info.mtime = status.st_size, int(status.st_mtime)
                tar.addfile(info, bars.wrap_file(data, task_id=bar))


def _kept_files(folder: Path, name: PurePosixPath) -> Iterator[tuple[Path, PurePosixPath]]:
    for child in sorted(folder.iterdir()):
        if not is_kept(name / child.name, cookies=True):
            continue
        if child.is_symlink():
            raise Mistake(f"{child} is a link. Upload a copy of the folder, made with cp -RL.")
        if child.is_dir():
            yield from _kept_files(child, name / child.name)
        elif child.is_file():
            yield child, name / child.name
