"""The addresses that open a session without a key, and the connections that each key or address let in."""

import contextlib
import secrets
from collections.abc import Collection, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Protocol

from websockets.frames import CloseCode

from tabyard.accounts.callers import Caller
from tabyard.accounts.links import WITHDRAWN, holder_of, keeps_links, token_fits, token_for
from tabyard.core.errors import INVALID_LINK
from tabyard.core.logs import log_about
from tabyard.core.states import State
from tabyard.sessions.model import Session
from tabyard.sessions.records import Records
from tabyard.store.keyring import Keyring

SHARED_SALT_LENGTH = 32
"""That of a salt from release 0.1.0, whose addresses name no holder."""


class Grant(StrEnum):
    CONNECT = "connect"
    WATCH = "watch"
    CONTROL = "control"


def new_salt() -> str:
    return secrets.token_hex(20)


class Addresses:
    """Tokens are derived rather than stored, so the database alone opens no browser."""

    def __init__(self, records: Records, keyring: Keyring) -> None:
        self._records = records
        self._keyring = keyring

    def path(self, caller: Caller, session: Session, grant: Grant) -> str:
        token = self._bare(session, grant)
        # What release 0.1.0 made keeps its addresses, which that release's gateways accept too.
        if not (caller.shares_links and len(session.link_salt) == SHARED_SALT_LENGTH):
            token = token_for(self._keyring, caller.link_holder, token)
        if grant is Grant.CONNECT:
            # Steel's examples append "&apiKey=…", so this needs a query.
            return f"/connect?sessionId={session.id}&token={token}"
        # Users append viewer options as text, so this must not have one.
        return f"/view/{session.id}/{token}"

    def bare_handoff_path(self, session: Session, handoff_id: str) -> str:
        """To be stored. Only `given_to` makes it fit to show."""
        return f"/view/{session.id}/{self._bare_handoff(session, handoff_id)}"

    def given_to(self, caller: Caller, bare_path: str) -> str:
        start, _, bare = bare_path.rpartition("/")
        return f"{start}/{token_for(self._keyring, caller.link_holder, bare)}"

    async def session(self, session_id: str, token: str = "") -> Session | None:
        """The session that an address names, unless its token was withdrawn. That has yet to be checked."""
        return await self._records.get(session_id, keeps_links(holder_of(token)))

    async def redeem(self, session_id: str, token: str, *accepted: Grant) -> tuple[Session, Grant]:
        session = await self.session(session_id, token)
        if session and (grant := self.granted(session, token, *accepted)):
            log_about(session=session.id, project_id=session.project_id)
            return session, grant
        raise INVALID_LINK("This address is wrong or was withdrawn, or its session has ended.")

    def granted(self, session: Session, token: str, *accepted: Grant) -> Grant | None:
        if session.state is not State.ENDED:
            for grant in accepted:
                if token_fits(self._keyring, token, self._bare(session, grant)):
                    return grant
        return None

    def opens_handoff(self, session: Session, handoff_id: str, token: str) -> bool:
        return token_fits(self._keyring, token, self._bare_handoff(session, handoff_id))

    def _bare(self, session: Session, grant: Grant) -> str:
        return self._keyring.sign("session", grant, session.id, session.link_salt)

    def _bare_handoff(self, session: Session, handoff_id: str) -> str:
        return self._keyring.sign("handoff", session.id, session.link_salt, handoff_id)


class Closable(Protocol):
    def close(self, code: int, reason: str) -> None: ...


@dataclass(frozen=True, eq=False)
class _Open:
    connection: Closable
    authority: str
    holder: str | None


class Connections:
    def __init__(self) -> None:
        self._open: set[_Open] = set()

    @contextlib.contextmanager
    def admitted_by(self, authority: str, connection: Closable, token: str = "") -> Iterator[None]:
        """`authority` is a key's or a handoff's ID, or the salt of a session's addresses.

        With the `token` that it showed, it also ends when that is withdrawn. It may be admitted by several.
        """
        self._open.add(entry := _Open(connection, authority, holder_of(token)))
        try:
            yield
        finally:
            self._open.remove(entry)
            connection.close(CloseCode.GOING_AWAY, "The connection was closed.")

    def authorities(self) -> set[str]:
        return {each.authority for each in self._open}

    def link_holders(self) -> set[str]:
        return {each.holder for each in self._open if each.holder}

    def cut(self, authority: str, reason: str) -> None:
        for each in tuple(self._open):
            if each.authority == authority:
                each.connection.close(CloseCode.POLICY_VIOLATION, reason)

    def cut_links_of(self, holders: Collection[str]) -> None:
        for each in tuple(self._open):
            if each.holder in holders:
                each.connection.close(CloseCode.POLICY_VIOLATION, WITHDRAWN)
