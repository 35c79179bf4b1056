"""Defines a folder of stored files, and checks that a new file fits its limits."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, Select, and_, or_, select

from tabyard.core.errors import CONFLICT, ErrorCode
from tabyard.core.ids import now
from tabyard.core.paths import SESSION_PREFIX, folders_of, numbered
from tabyard.core.settings import MB, Settings
from tabyard.store.tables.files import files

FILES_FULL = ErrorCode("files_full", 409, "The session or project holds as many files as it may.")

PROJECT = "project"
LINKS = "links"


def blob_key(project_id: str, file_id: str) -> str:
    return f"files/{project_id}/{file_id}"


@dataclass(frozen=True)
class Folder:
    project_id: str
    name: str = PROJECT
    """A session's ID, PROJECT or LINKS."""

    @property
    def is_session(self) -> bool:
        return self.name not in (PROJECT, LINKS)

    @property
    def owner(self) -> str:
        return "session" if self.is_session else "project"

    def reported(self, path: str) -> str:
        return SESSION_PREFIX + path if self.is_session else path

    def holds(self) -> ColumnElement[bool]:
        return and_(files.c.shelf == self.name, files.c.project_id == self.project_id)


@dataclass(frozen=True)
class File:
    """One version of a file. Replacing it makes another, with a new ID and blob."""

    id: str
    project_id: str
    shelf: str
    """The name of its folder, under the name of the column."""
    path: str
    size: int
    modified_at: datetime
    expires_at: datetime | None

    @property
    def link_holder(self) -> str | None:
        """Of a file in LINKS, whose path is HOLDER/ID/NAME. Release 0.1.0 stored no holder."""
        return self.path.partition("/")[0] if self.path.count("/") > 1 else None

    @property
    def blob_key(self) -> str:
        return blob_key(self.project_id, self.id)

    @property
    def name(self) -> str:
        return self.path.rpartition("/")[2]

    @property
    def reported_path(self) -> str:
        return Folder(self.project_id, self.shelf).reported(self.path)


def unexpired() -> Select[*tuple[object, ...]]:
    """Files vanish on time, however late the sweep is."""
    return select(files).where(or_(files.c.expires_at.is_(None), files.c.expires_at > now()))


def unused_name(name: str, sizes: dict[str, int]) -> str:
    taken = {path.partition("/")[0] for path in sizes}
    candidates = (numbered(name, number) if number else name for number in range(len(taken) + 1))
    return next(candidate for candidate in candidates if candidate not in taken)


def check_fit(folder: Folder, path: str, size: int, sizes: dict[str, int], settings: Settings) -> None:
    """Refuse a file that clashes with, or is one too many beside, those whose `sizes` are given by path."""
    others = {other: other_size for other, other_size in sizes.items() if other != path}
    if clash := next((folder for folder in folders_of(path) if folder in others), None):
        raise CONFLICT(f"{folder.reported(clash)} is a file, so it cannot be a folder too.", param="path")
    if any(other.startswith(f"{path}/") for other in others):
        raise CONFLICT(
            f"{folder.reported(path)} is a folder. End the path with / to put the file inside it.",
            param="path",
        )
    most = settings.max_session_files if folder.is_session else settings.max_project_files
    if len(others) >= most:
        raise FILES_FULL(
            f"A {folder.owner} can hold {most} files (--max-{folder.owner}-files). Delete some first."
        )
    if folder.is_session and sum(others.values()) + size > settings.max_session_files_mb * MB:
        raise FILES_FULL(
            f"A session can hold {settings.max_session_files_mb} MB of files (--max-session-files-mb). "
            "Delete some first."
        )
