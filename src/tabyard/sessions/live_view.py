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
from tabyard.core.paths import clean_path, safe_name
from tabyard.core.states import State
from tabyard.files.folders import File, Folder
from tabyard.files.service import Files
from tabyard.hosts.commands.configure import PlaceFile
from tabyard.hosts.commands.view import LeaveView, PullView, SendInput
from tabyard.page.agent.replies import DOWNLOAD_PREFIX
from tabyard.page.view.events import Answer, Input
from tabyard.page.view.live import ViewRequest
from tabyard.page.view.updates import Frame, ViewState
from tabyard.sessions.access import Closable, Grant
from tabyard.sessions.files import SessionFiles
from tabyard.sessions.handoffs import Handoff, Handoffs
from tabyard.sessions.manager import SESSION_HIBERNATED
from tabyard.sessions.model import LIVE, Session
from tabyard.sessions.service import Sessions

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
    if session := await sessions.addresses.session(session_id, token):
        handoff = await handoffs.current(session)
        if grant := sessions.addresses.granted(session, token, Grant.WATCH, Grant.CONTROL):
            return Admission(session, grant is Grant.CONTROL and session.options.interactive, handoff, False)
        if handoff and sessions.addresses.opens_handoff(session, handoff.id, token):
            return Admission(session, True, handoff, True)
    raise INVALID_LINK("This address is wrong, has expired or was withdrawn, or its session has ended.")


async def store_upload(
    sessions: Sessions,
    files: Files,
    admission: Admission,
    name: str,
    chunks: AsyncIterable[bytes],
    folder_id: str | None = None,
) -> str:
    """Keep a person's file among the session's, and return the path that answers a file chooser.

    The files of one folder share a random `folder_id` and have paths for names. Each returns the folder's.
    """
    admission.require_control()
    session = admission.session
    names = [safe_name(each, "upload") for each in (name.split("/") if folder_id else [name])]
    chosen = f"uploads/{folder_id or secrets.token_hex(16)}/{names[0]}"
    path = clean_path("/".join([chosen, *names[1:]]), "name")
    async with files.draft(Folder(session.project_id, session.id), chunks) as draft:
        file = await files.save(draft, path)
    await sessions.perform_if_live(session, PlaceFile(path=file.path, blob_key=file.blob_key))
    return chosen


async def find_download(sessions: Sessions, files: Files, admission: Admission, download_id: str) -> File:
    """A download that the view has listed. Only that tells a viewer its ID."""
    admission.require_control()
    own = SessionFiles(sessions, files, admission.session)
    return await files.find(own.folder, await own.download_path(download_id.removeprefix(DOWNLOAD_PREFIX)))


class Viewing:
    """One viewer. Its link is checked again every second, so it notices what another gateway has done."""

    def __init__(
        self, sessions: Sessions, handoffs: Handoffs, admission: Admission, token: str, *, interactive: bool
    ) -> None:
        """`interactive` can only give up what the link allows."""
        self.admission = admission
        self.interactive = admission.interactive and interactive
        self.view_state: ViewState | None = None
        self.state = admission.session.shown_state
        self._sessions = sessions
        self._handoffs = handoffs
        self._token = token
        self._checked_at = time.monotonic()
        self._request = ViewRequest(viewer_id=secrets.token_hex(16), interactive=self.interactive)

    @contextlib.asynccontextmanager
    async def joined(self, connection: Closable) -> AsyncIterator[None]:
        admission, connections = self.admission, self._sessions.connections
        try:
            with contextlib.ExitStack() as stack:
                stack.enter_context(
                    connections.admitted_by(admission.session.link_salt, connection, self._token)
                )
                if admission.by_handoff and admission.handoff:
                    stack.enter_context(connections.admitted_by(admission.handoff.id, connection))
                yield
        finally:
            with contextlib.suppress(TabyardError):
                await self._sessions.perform(
                    self.admission.session, LeaveView(viewer_id=self._request.viewer_id)
                )

    def pin(self, page_id: str | None) -> None:
        """Stay on one tab, or with None follow the one in front. The browser is left as it is."""
        self._request = self._request.model_copy(update={"page_id": page_id, "revision": None})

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
        """Brings `state` and `view_state` up to date. It waits for news only if a frame is wanted."""
        session, seconds = self.admission.session, _RECHECK_SECONDS if wants_frame else 0
        if session.state not in LIVE:
            if self.state is session.shown_state:
                await asyncio.sleep(seconds)
            self.state = session.shown_state
            return None
        request = self._request
        asked = request.model_copy(update={"wants_frame": wants_frame})
        try:
            update = await self._sessions.perform(session, PullView(request=asked, seconds=seconds))
        except TabyardError as error:
            if error.kind is not SESSION_HIBERNATED:
                raise
            self._checked_at -= _RECHECK_SECONDS
            return None
        if self._request is not request:
            return None  # Of a tab that the viewer has since left.
        self.state = State.ASLEEP if update.asleep else State.AWAKE
        self.view_state = update.state or self.view_state
        seen = {"revision": update.state.revision} if update.state else {}
        seen |= {"frame_number": update.frame.number} if update.frame else {}
        self._request = request.model_copy(update=seen)
        return update.frame

    async def send(self, inputs: Sequence[Input]) -> None:
        """Input wakes or resumes the session."""
        self.require_control()
        page_id = self.view_state.page_id if self.view_state else None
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
