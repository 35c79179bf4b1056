# scripts/clients writes this file from _async/projects.py.
"""Projects, which only an operator's key may make, rename and erase."""

from typing import cast

from tabyard.client._sync.link import Link
from tabyard.client._wire import segment
from tabyard.client.types import ErasedProject, Project


class Projects:
    """`project` is an ID or a name."""

    def __init__(self, link: Link) -> None:
        self._link = link

    def create(self, name: str, *, organisation: str | None = None) -> Project:
        body = {"name": name, "organisation": organisation}
        return cast(Project, self._link.call("POST", "/v1/admin/projects", body))

    def rename(self, project: str, name: str) -> Project:
        return cast(Project, self._link.call("PATCH", _path(project), {"name": name}))

    def erase(self, project: str, *, release: bool = False) -> ErasedProject:
        """Deletes everything in it. Without `release`, all of its sessions must have ended."""
        return cast(ErasedProject, self._link.call("DELETE", _path(project), query={"release": release}))


def _path(project: str) -> str:
    return f"/v1/admin/projects/{segment(project)}"
