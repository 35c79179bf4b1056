"""The addresses that open a session without a key. Each has a token of its own, and dies with it."""

import hmac
from enum import StrEnum

from tabyard.core.errors import INVALID_LINK
from tabyard.core.states import State
from tabyard.sessions.model import Session
from tabyard.sessions.records import Records
from tabyard.store.keyring import Keyring


class Grant(StrEnum):
    CONNECT = "connect"
    WATCH = "watch"
    CONTROL = "control"


class Addresses:
    """Tokens are derived rather than stored, so the database alone opens no browser."""

    def __init__(self, records: Records, keyring: Keyring) -> None:
        self._records = records
        self._keyring = keyring

    def path(self, session: Session, grant: Grant) -> str:
        token = self._token(session, grant)
        if grant is Grant.CONNECT:
            # Steel's examples append "&apiKey=…", so this needs a query.
            return f"/connect?sessionId={session.id}&token={token}"
        # Users append viewer options as text, so this must not have one.
        return f"/view/{session.id}/{token}"

    def handoff_path(self, session: Session, handoff_id: str) -> str:
        token = self._keyring.sign("handoff", session.id, session.link_salt, handoff_id)
        return f"/view/{session.id}/{token}"

    async def session(self, session_id: str) -> Session | None:
        """The session that an address names. Its token has yet to be checked."""
        return await self._records.get(session_id)

    async def redeem(self, session_id: str, token: str, *accepted: Grant) -> tuple[Session, Grant]:
        session = await self.session(session_id)
        if session and (grant := self.granted(session, token, *accepted)):
            return session, grant
        raise INVALID_LINK("This address is wrong, or its session has ended.")

    def granted(self, session: Session, token: str, *accepted: Grant) -> Grant | None:
        if session.state is not State.ENDED:
            for grant in accepted:
                if hmac.compare_digest(token.encode(), self._token(session, grant).encode()):
                    return grant
        return None

    def _token(self, session: Session, grant: Grant) -> str:
        return self._keyring.sign("session", grant, session.id, session.link_salt)
