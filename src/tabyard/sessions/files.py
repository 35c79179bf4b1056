"""Changes to a session's files, which its browser must see too."""

from collections.abc import AsyncIterable
from dataclasses import dataclass

from tabyard.core.errors import CONFLICT, NOT_FOUND, SESSION_ENDED, TabyardError
from tabyard.core.states import State
from tabyard.files.folders import File, Folder
from tabyard.files.service import Files
from tabyard.files.uploads import Field, Source, upload
from tabyard.hosts.commands.agent import AwaitDownload
from tabyard.hosts.commands.configure import PlaceFile, RemoveFile
from tabyard.page.agent.replies import DOWNLOAD_PREFIX
from tabyard.sessions.model import Session
from tabyard.sessions.service import Sessions

_MIRROR_ATTEMPTS = 10
_STORE_SECONDS = 120


@dataclass(frozen=True)
class SessionFiles:
    sessions: Sessions
    files: Files
    session: Session

    @property
    def folder(self) -> Folder:
        return Folder(self.session.project_id, self.session.id)

    async def upload(self, fields: AsyncIterable[Field]) -> File:
        if self.session.state is State.ENDED:
            raise SESSION_ENDED(f"Session {self.session.id} has ended, so it takes no more files.")
        async with self.sessions.routing.session_network(self.session.project_id, self.session) as network:
            source = Source(network, self.session.spec.ca_certificates)
            file = await upload(self.files, self.folder, fields, source)
        await self._mirror(file.path)
        return file

    async def download_path(self, guid: str) -> str:
        command = AwaitDownload(id=DOWNLOAD_PREFIX + guid[:8], seconds=_STORE_SECONDS)
        download = await self.sessions.perform(self.session, command)
        if download is None:
            raise NOT_FOUND("The session's browser has had no such download since it started.", param="guid")
        if download.path is None:
            raise CONFLICT(f"The download is not stored. {download.error or 'It is still running.'}")
        return download.path

    async def delete(self, path: str) -> None:
        file = await self.files.find(self.folder, path)
        await self.files.delete(file)
        await self._mirror(file.path)

    async def clear(self) -> None:
        for file in await self.files.clear(self.folder):
            await self._mirror(file.path)

    async def _mirror(self, path: str) -> None:
        """Make the browser's copy match the store.

        Requests that race for one path may reach the browser in either order, so each looks at the store
        again afterwards, and the last to finish leaves the two alike.
        """
        stored = await self.files.at(self.folder, path)
        for _ in range(_MIRROR_ATTEMPTS):
            command = PlaceFile(path=path, blob_key=stored.blob_key) if stored else RemoveFile(path=path)
            failure = None
            try:
                await self.sessions.perform_if_live(self.session, command)
            except TabyardError as error:
                if error.kind is SESSION_ENDED:
                    return
                failure = error
            sent, stored = stored, await self.files.at(self.folder, path)
            if sent == stored:
                break
        if failure:
            raise failure
