"""The session layer's answers to its own machine's host."""

from collections.abc import AsyncIterable

from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.states import EndReason, State
from tabyard.files.service import Files
from tabyard.hosts.protocol import BrowserGone, Machine
from tabyard.recordings.service import Recordings
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.model import LIVE, Session


class Owner:
    def __init__(self, host: Machine, lifecycle: Lifecycle, files: Files, recordings: Recordings) -> None:
        self._host = host
        self._lifecycle = lifecycle
        self._files = files
        self._recordings = recordings

    async def wake(self, session_id: str) -> None:
        if (await self._lifecycle.in_turn(session_id, self._lifecycle.wake)).state not in LIVE:
            raise BrowserGone

    async def browser_lost(self, session_id: str, detail: str) -> None:
        async def settle(session: Session) -> None:
            # By its turn, the session may have resumed in another browser.
            browser = (await self._host.report()).browsers.get(session_id)
            # One that is starting is its maker's to fail, or else upkeep's once it has been opened.
            if (browser is None or browser.lost) and session.state is not State.STARTING:
                await self._lifecycle.lose(session, EndReason.BROWSER_CRASHED, detail)

        try:
            await self._lifecycle.in_turn(session_id, settle)
        except TabyardError as error:
            if error.kind is not NOT_FOUND:
                raise

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str:
        return await self._files.store_download(project_id, session_id, name, chunks)

    async def begin_recording(self, project_id: str, session_id: str) -> str:
        return await self._recordings.begin(project_id, session_id)

    async def store_events(self, period_id: str, number: int, lines: bytes) -> None:
        await self._recordings.append(period_id, number, lines)

    async def finish_recording(self, period_id: str) -> None:
        await self._recordings.finish(period_id)
