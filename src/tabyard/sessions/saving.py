"""Has a session's host save its state, or its profile."""

import contextlib
import secrets
from collections.abc import AsyncIterator, Sequence
from typing import Any

from tabyard.core.disk import using_reserve
from tabyard.core.errors import BROWSER_ERROR, TabyardError
from tabyard.core.progress import stall_timeout
from tabyard.core.saved import SaveOutcome, SaveRequest
from tabyard.core.settings import MB, Settings
from tabyard.core.states import State
from tabyard.hosts.commands.state import SaveState, VerifyStorage
from tabyard.hosts.protocol import Command, Host, R
from tabyard.profiles.model import Attachment
from tabyard.profiles.service import Profiles
from tabyard.sessions.model import Session
from tabyard.sessions.sharing import Sharing
from tabyard.store.unreferenced import UnreferencedBlobs

SAVE_SECONDS = 50
_OF_PROFILE = "Profile: "


class Saver:
    def __init__(
        self, host: Host, unreferenced: UnreferencedBlobs, profiles: Profiles, settings: Settings
    ) -> None:
        self.sharing = Sharing(profiles.shared)
        self._host = host
        self._unreferenced = unreferenced
        self._profiles = profiles
        self._settings = settings

    async def prepare(self, session: Session) -> None:
        """A sleeper was prepared as it fell asleep. If the browser is gone, the save will say so."""
        if session.state is State.ASLEEP:  # The save lets its pages run for a moment.
            await self.sharing.catch_up(session.id)
        elif session.state is State.AWAKE:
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
        request = SaveRequest(
            summary_key=f"{stem}.summary",
            archive_key=f"{stem}.archive" if archive else None,
            max_bytes=MB * (self._settings.max_hibernation_mb if requested else self._settings.max_state_mb),
            partial=not requested,
            mark=checkpoint,
        )
        async with contextlib.AsyncExitStack() as stack:
            for key in filter(None, (request.summary_key, request.archive_key)):
                await self._unreferenced.announce(key)
                stack.push_async_callback(self._unreferenced.discard, key)
            with using_reserve():
                outcome = await self._perform(session, SaveState(request=request))
            yield outcome if archive else _with_earlier_archive(outcome, session)

    async def profile(self, session: Session, warnings: Sequence[str] | None = None) -> dict[str, Any]:
        """Answers the changes for the session's row, and never raises. `warnings` replace its other ones."""
        others = [each for each in session.warnings if not each.startswith(_OF_PROFILE)]
        kept = list(others if warnings is None else warnings)
        if not ((attachment := self.attachment(session)) and attachment.saves_back):
            return {"warnings": kept}

        async def perform(command: Command[R], /) -> R:
            return await self._perform(session, command)

        with using_reserve():
            result = await self._profiles.save(
                attachment, session.id, perform, lambda: self.sharing.send_all(session.id)
            )
        if not result.error:
            self.sharing.note_saved(session.id)
        told = [f"The save failed. {result.error}"] if result.error else result.warnings
        return {
            "profile": result.attachment,
            "profile_sync": "failed" if result.error else "saved",
            "warnings": kept + [_OF_PROFILE + each for each in told if each not in kept],
        }

    def attachment(self, session: Session) -> Attachment | None:
        """The session's, with what only its browser knows so far."""
        if session.profile and self.sharing.wrote_databases(session.id):
            return session.profile.model_copy(update={"wrote_databases": True})
        return session.profile

    async def _perform(self, session: Session, command: Command[R]) -> R:
        try:
            async with stall_timeout(SAVE_SECONDS):
                return await self._host.perform(session.id, command)
        except TimeoutError:
            raise BROWSER_ERROR(f"The browser's save made no progress for {SAVE_SECONDS} s.") from None


def profile_warnings(session: Session) -> list[str]:
    """Why the last save of its profile failed, or what it left out."""
    return [each for each in session.warnings if each.startswith(_OF_PROFILE)]


def _with_earlier_archive(outcome: SaveOutcome, session: Session) -> SaveOutcome:
    summary = outcome.saved.model_dump(include={"summary_key", "summary_bytes"})
    return SaveOutcome(
        saved=session.saved.model_copy(update=summary) if session.saved else outcome.saved,
        warnings=tuple(dict.fromkeys([*session.warnings, *outcome.warnings])),
    )
