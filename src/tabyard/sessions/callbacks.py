"""What the host on this machine asks of the session layer."""

import asyncio
from collections.abc import AsyncIterable, Mapping

from tabyard.browser.shared_login import SharedLogin
from tabyard.browser.video.recorder import VideoStore
from tabyard.core.entries import Share
from tabyard.core.errors import NOT_FOUND, TabyardError
from tabyard.core.paths import safe_name
from tabyard.core.states import EndReason, State
from tabyard.files.service import Files
from tabyard.hosts.protocol import BrowserGone
from tabyard.recordings.service import Recordings
from tabyard.sessions.lifecycle import Lifecycle
from tabyard.sessions.losses import Losses
from tabyard.sessions.manager import SessionManager
from tabyard.sessions.model import LIVE, Session
from tabyard.sessions.operations import Step
from tabyard.videos.service import Videos


class SessionCallbacks:
    def __init__(
        self,
        manager: SessionManager,
        lifecycle: Lifecycle,
        files: Files,
        recordings: Recordings,
        videos: Videos,
        losses: Losses,
    ) -> None:
        self._manager = manager
        self._lifecycle = lifecycle
        self._files = files
        self._recordings = recordings
        self._videos = videos
        self._losses = losses

    async def wake(self, session_id: str) -> None:
        if (await self._manager.run(session_id, Step(take=self._lifecycle.wake))).state not in LIVE:
            raise BrowserGone

    async def browser_lost(self, session_id: str, detail: str) -> None:
        async def settle(session: Session) -> None:
            # By the time that the lock is free, the session may have resumed in another browser.
            browser = (await self._lifecycle.host.report()).browsers.get(session_id)
            # One that is starting is its maker's to fail, or else the monitor's once it has been opened.
            if (browser is None or browser.lost) and session.state is not State.STARTING:
                await self._lifecycle.lose(session, EndReason.BROWSER_CRASHED, detail)

        try:
            await self._manager.run(session_id, Step(take=settle))
        except TabyardError as error:
            if error.kind is not NOT_FOUND:
                raise

    async def share_profile(self, project_id: str, session_id: str, share: Share, login: SharedLogin) -> None:
        await self._lifecycle.sharing.join(project_id, session_id, share, login)

    async def store_download(
        self, project_id: str, session_id: str, name: str, chunks: AsyncIterable[bytes]
    ) -> str:
        try:
            return await self._files.store_download(project_id, session_id, name, chunks)
        except (TabyardError, asyncio.CancelledError) as error:
            reason = error.message if isinstance(error, TabyardError) else "Storage did not answer in time."
            await self._losses.add(
                session_id, f"A download was not kept. {reason}", safe_name(name, "download")
            )
            raise

    async def report_loss(self, session_id: str, text: str) -> None:
        await self._losses.add(session_id, text)

    async def begin_recording(self, project_id: str, session_id: str) -> str:
        return await self._recordings.begin(project_id, session_id)

    async def store_events(self, period_id: str, number: int, lines: bytes) -> None:
        await self._recordings.append(period_id, number, lines)

    async def store_assets(self, period_id: str, lines: Mapping[str, bytes]) -> None:
        await self._recordings.assets.add(period_id, lines)

    async def finish_recording(self, period_id: str) -> None:
        await self._recordings.finish(period_id)

    def new_video_period(self, project_id: str, session_id: str) -> VideoStore:
        return self._videos.new_period(project_id, session_id)
