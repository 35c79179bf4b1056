"""Has a session's host save its state, or its profile."""

import asyncio
import contextlib
import secrets
from collections.abc import AsyncIterator

from tabyard.core.errors import BROWSER_ERROR, TabyardError
from tabyard.core.saved import SaveOrder, SaveOutcome
from tabyard.core.settings import MB, Settings
from tabyard.core.states import State
from tabyard.hosts.commands.state import SaveState, VerifyStorage
from tabyard.hosts.protocol import Command, Host, R
from tabyard.profiles.service import Profiles
from tabyard.sessions.model import ProfileSync, Session
from tabyard.store.loose import LooseBlobs

SAVE_SECONDS = 50


class Saver:
    def __init__(self, host: Host, loose: LooseBlobs, profiles: Profiles, settings: Settings) -> None:
        self._host = host
        self._loose = loose
        self._profiles = profiles
        self._settings = settings

    async def prepare(self, session: Session) -> None:
        """A sleeper was prepared as it fell asleep. If the browser is gone, the save will say so."""
        if session.state is State.AWAKE:
            with contextlib.suppress(TabyardError):
                await self._host.perform(session.id, VerifyStorage())

    @contextlib.asynccontextmanager
    async def state(
        self,
        session: Session,
        *,
        requested: bool = False,
        checkpoint: bool = False,
        archive: bool = True,
    ) -> AsyncIterator[SaveOutcome]:
        """The blobs are deleted afterwards, unless the session's row has come to refer to them."""
        stem = f"sessions/{session.project_id}/{session.id}-{secrets.token_hex(8)}"
        order = SaveOrder(
            summary_key=f"{stem}.summary",
            archive_key=f"{stem}.archive" if archive else None,
            max_bytes=MB * (self._settings.max_hibernation_mb if requested else self._settings.max_state_mb),
            partial=not requested,
            mark=checkpoint,
        )
        async with contextlib.AsyncExitStack() as stack:
            for key in filter(None, (order.summary_key, order.archive_key)):
                await self._loose.announce(key)
                stack.push_async_callback(self._loose.discard, key)
            outcome = await self._perform(session, SaveState(order=order))
            yield outcome if archive else _with_earlier_archive(outcome, session)

    async def profile(self, session: Session) -> ProfileSync | None:
        """Never raises, since the session must end or sleep regardless."""
        if not (session.profile and session.profile.saves_back):
            return None

        async def perform(command: Command[R], /) -> R:
            return await self._perform(session, command)

        return "saved" if await self._profiles.save(session.profile, session.id, perform) else "failed"

    async def _perform(self, session: Session, command: Command[R]) -> R:
        try:
            async with asyncio.timeout(SAVE_SECONDS):
                return await self._host.perform(session.id, command)
        except TimeoutError:
            raise BROWSER_ERROR(f"The browser's state was not saved in {SAVE_SECONDS} s.") from None


def _with_earlier_archive(outcome: SaveOutcome, session: Session) -> SaveOutcome:
    summary = outcome.saved.model_dump(include={"summary_key", "summary_bytes"})
    return SaveOutcome(
        saved=session.saved.model_copy(update=summary) if session.saved else outcome.saved,
        warnings=tuple(dict.fromkeys([*session.warnings, *outcome.warnings])),
    )
