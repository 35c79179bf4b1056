"""Projects, which only an operator's key may make, rename and erase."""

from typing import cast

from tabyard.client._async.link import AsyncLink
from tabyard.client._wire import segment
from tabyard.client.types import ErasedProject, Project


class AsyncProjects:
    """`project` is an ID or a name."""

    def __init__(self, link: AsyncLink) -> None:
        self._link = link

    async def create(self, name: str, *, organisation: str | None = None) -> Project:
        body = {"name": name, "organisation": organisation}
        return cast(Project, await self._link.call("POST", "/v1/admin/projects", body))

    async def rename(self, project: str, name: str) -> Project:
        return cast(Project, await self._link.call("PATCH", _path(project), {"name": name}))

    async def erase(self, project: str, *, release: bool = False) -> ErasedProject:
        """Deletes everything in it. Without `release`, all of its sessions must have ended."""
        return cast(
            ErasedProject, await self._link.call("DELETE", _path(project), query={"release": release})
        )


def _path(project: str) -> str:
    return f"/v1/admin/projects/{segment(project)}"
