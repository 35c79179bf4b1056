"""What a live-view link lets its holder see and do."""

import asyncio
import contextlib
import re
import secrets
import time
from collections.abc import AsyncIterable, AsyncIterator, Sequence
from dataclasses import dataclass

from tabyard.accounts.callers import FORBIDDEN
from tabyard.core.errors import INVALID_LINK, INVALID_REQUEST, SESSION_ENDED, TabyardError
from tabyard.core.paths import safe_name
from tabyard.core.states import State
from tabyard.files.service import Files
from tabyard.files.shelves import Shelf
from tabyard.hosts.commands.files import PlaceFile
from tabyard.hosts.commands.view import LeaveView, PullView, SendInput
from tabyard.page.view.events import Answer, Input
from tabyard.page.view.live import Gaze
from tabyard.page.view.sights import Frame, Scenery
from tabyard.sessions.addresses import Grant
from tabyard.sessions.connections import Closable
from tabyard.sessions.handoffs import Handoff, Handoffs
from tabyard.sessions.model import LIVE, Session
from tabyard.sessions.service import Sessions
from tabyard.sessions.steward import SESSION_HIBERNATED

_RECHECK_SECONDS = 1
# The folder's name cannot be guessed, so a viewer can give a page no file of the session's but its own.
_UPLOADED = re.compile(r"uploads/[0-9a-f]{32}/[^/\\]+")


@dataclass(frozen=True)
class Admission:
    session: Session
    interactive: bool
    handoff: Handoff | None
    """The pending one."""
    by_handoff: bool

    def require_control(self) -> None:
        if not self.interactive:
            raise FORBIDDEN("This link is for watching only.")


async def admit(sessions: Sessions, handoffs: Handoffs, session_id: str, token: str) -> Admission:
    if session := await sessions.addresses.session(session_id):
        handoff = await handoffs.current(session)
        if grant := sessions.addresses.granted(session, token, Grant.WATCH, Grant.CONTROL):
            return Admission(session, grant is Grant.CONTROL and session.options.interactive, handoff, False)
        if handoff and handoffs.opens(session, handoff, token):
            return Admission(session, True, handoff, True)
    raise INVALID_LINK("This address is wrong or has expired, or its session has ended.")


async def store_upload(
    sessions: Sessions, files: Files, admission: Admission, name: str, chunks: AsyncIterable[bytes]
) -> str:
    """Keep a person's file among the session's, and return the path that answers a file chooser."""
    admission.require_control()
    session = admission.session
    async with files.draft(Shelf(session.project_id, session.id), chunks) as draft:
        file = await files.save(draft, f"uploads/{secrets.token_hex(16)}/{safe_name(name, 'upload')}")
    await sessions.perform_if_live(session, PlaceFile(path=file.path, blob_key=file.blob_key))
    return file.path


class Viewing:
    """One viewer. Its link is checked again every second, so it notices what another gateway has done."""

    def __init__(
        self, sessions: Sessions, handoffs: Handoffs, admission: Admission, token: str, *, interactive: bool
    ) -> None:
        """`interactive` can only give up what the link allows."""
        self.admission = admission
        self.interactive = admission.interactive and interactive
        self.scenery: Scenery | None = None
        self.state = admission.session.shown_state
        self._sessions = sessions
        self._handoffs = handoffs
        self._token = token
        self._checked_at = time.monotonic()
        self._gaze = Gaze(viewer_id=secrets.token_hex(16), interactive=self.interactive)

    @contextlib.asynccontextmanager
    async def joined(self, connection: Closable) -> AsyncIterator[None]:
        admission, connections = self.admission, self._sessions.connections
        try:
            with contextlib.ExitStack() as stack:
                stack.enter_context(connections.admitted_by(admission.session.link_salt, connection))
                if admission.by_handoff and admission.handoff:
                    stack.enter_context(connections.admitted_by(admission.handoff.id, _Alias(connection)))
                yield
        finally:
            with contextlib.suppress(TabyardError):
                await self._sessions.perform(
                    self.admission.session, LeaveView(viewer_id=self._gaze.viewer_id)
                )

    def pin(self, page_id: str | None) -> None:
        """Stay on one tab, or with None follow the one in front. The browser is left as it is."""
        self._gaze = self._gaze.model_copy(update={"page_id": page_id, "revision": None})

    async def check(self) -> None:
        """Raises once the link has died."""
        if time.monotonic() - self._checked_at < _RECHECK_SECONDS:
            return
        session_id = self.admission.session.id
        try:
            self.admission = await admit(self._sessions, self._handoffs, session_id, self._token)
        except TabyardError:
            session = await self._sessions.addresses.session(session_id)
            if session is None or session.state is State.ENDED:
                raise SESSION_ENDED("The session has ended.") from None
            raise
        self._checked_at = time.monotonic()

    async def pull(self, *, wants_frame: bool) -> Frame | None:
        """Brings `state` and `scenery` up to date. It waits for news only if a frame is wanted."""
        session, seconds = self.admission.session, _RECHECK_SECONDS if wants_frame else 0
        if session.state not in LIVE:
            if self.state is session.shown_state:
                await asyncio.sleep(seconds)
            self.state = session.shown_state
            return None
        gaze = self._gaze
        asked = gaze.model_copy(update={"wants_frame": wants_frame})
        try:
            sight = await self._sessions.perform(session, PullView(gaze=asked, seconds=seconds))
        except TabyardError as error:
            if error.kind is not SESSION_HIBERNATED:
                raise
            self._checked_at -= _RECHECK_SECONDS
            return None
        if self._gaze is not gaze:
            return None  # Of a tab that the viewer has since left.
        self.state = State.ASLEEP if sight.asleep else State.AWAKE
        self.scenery = sight.scenery or self.scenery
        seen = {"revision": sight.scenery.revision} if sight.scenery else {}
        seen |= {"frame_number": sight.frame.number} if sight.frame else {}
        self._gaze = gaze.model_copy(update=seen)
        return sight.frame

    async def send(self, inputs: Sequence[Input]) -> None:
        """Input wakes or resumes the session."""
        self.require_control()
        page_id = self.scenery.page_id if self.scenery else None
        await self.check()
        for each in inputs:
            if isinstance(each, Answer) and not all(map(_UPLOADED.fullmatch, each.files)):
                raise INVALID_REQUEST(
                    "files must be ones that were uploaded through this view.", param="files"
                )
        await self._sessions.perform(self.admission.session, SendInput(page_id=page_id, inputs=list(inputs)))

    async def finish_handoff(self, handoff_id: str) -> bool:
        self.require_control()
        await self.check()
        handoff = self.admission.handoff
        self._checked_at -= _RECHECK_SECONDS
        return bool(handoff and handoff.id == handoff_id and await self._handoffs.finish(handoff))

    def require_control(self) -> None:
        if not self.interactive:
            raise FORBIDDEN("This link is for watching only.")


@dataclass(eq=False)
class _Alias:
    """A connection is listed under one authority, and a handoff's link has two."""

    connection: Closable

    def close(self, code: int, reason: str) -> None:
        self.connection.close(code, reason)
