"""Ties each link to its holder, the key or member that was given it, so that their links can be withdrawn.

A token is `HOLDER-MAC`, where the MAC covers the holder and a bare token that is never shown. Release 0.1.0
gave out the bare tokens themselves. Those name no holder, and still work.
"""

import hmac
import math
import re
from collections.abc import Callable, Collection

from sqlalchemy import ColumnElement, CompoundSelect, func, select, true

from tabyard.core.errors import INVALID_LINK
from tabyard.core.ids import now
from tabyard.store.database import Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.accounts import keys
from tabyard.store.tables.members import members
from tabyard.store.tables.sessions import sessions

WITHDRAWN = "This link was withdrawn."
_NAMED = re.compile(r"(?:\d+\.){0,2}(\w{1,64})-[\w-]{43}", re.ASCII)  # Playback tokens begin with times.


def token_for(keyring: Keyring, holder: str, bare: str) -> str:
    return f"{holder}-{keyring.sign('link holder', holder, bare)}"


def holder_of(token: str) -> str | None:
    """As the token claims. `token_fits` proves it."""
    return named[1] if (named := _NAMED.fullmatch(token)) else None


def token_fits(keyring: Keyring, token: str, bare: str) -> bool:
    """Whether it was made from `bare`. Its holder may have lost their links since."""
    expected = token_for(keyring, holder, bare) if (holder := holder_of(token)) else bare
    return hmac.compare_digest(token.encode(errors="replace"), expected.encode())


def keeps_links(holder: str | None) -> ColumnElement[bool]:
    """For the statement that reads what a link leads to, so that the check needs none of its own."""
    return _keeping([holder]).exists() if holder else true()


class LinkHolders:
    def __init__(self, database: Database) -> None:
        self._database = database
        self._listeners: list[Callable[[Collection[str]], None]] = []

    async def require(self, holder: str | None) -> None:
        if holder and not await self._database.row(_keeping([holder])):
            raise INVALID_LINK(WITHDRAWN)

    def on_withdraw(self, listener: Callable[[Collection[str]], None]) -> None:
        """`listener` gets the holders whose links have been withdrawn."""
        self._listeners.append(listener)

    def announce(self, withdrawn: Collection[str]) -> None:
        for listener in self._listeners:
            listener(withdrawn)

    async def recheck(self, holders: Collection[str]) -> None:
        """Notices which of these lost their links in another process, or as their connection was opening."""
        if holders:
            self.announce(set(holders) - {row.id for row in await self._database.rows(_keeping(holders))})


class PlaybackTokens:
    """Tokens that play one session's recording or video for a while.

    One begins with its expiry and the millisecond in which it was made. Release 0.1.0 gave only the first.
    """

    def __init__(self, database: Database, keyring: Keyring, use: str) -> None:
        self._database = database
        self._keyring = keyring
        self._use = use

    def make(self, holder: str, session_id: str, seconds: int) -> str:
        moment = now().timestamp()
        times = str(int(moment) + seconds), str(math.ceil(moment * 1000))
        return ".".join([*times, token_for(self._keyring, holder, self._bare(session_id, *times))])

    async def fits(self, session_id: str, token: str) -> bool:
        """Its holder may have lost their links since."""
        *times, signed = token.split(".")
        if not (times and token_fits(self._keyring, signed, self._bare(session_id, *times))):
            return False
        expiry, *made = map(int, times)
        return expiry >= now().timestamp() and not (made and await self._began_after(session_id, made[0]))

    def _bare(self, session_id: str, *times: str) -> str:
        return self._keyring.sign(self._use, session_id, *times)

    async def _began_after(self, session_id: str, milliseconds: int) -> bool:
        """Any project may take an erased session's ID."""
        row = await self._database.row(select(sessions.c.created_at).filter_by(id=session_id))
        return row is not None and row.created_at.timestamp() * 1000 > milliseconds


def _keeping(holders: Collection[str]) -> CompoundSelect[tuple[str]]:
    """A holder that is no longer stored has no links, so deleting a key never revives them."""
    member = func.coalesce(members.c.link_holder, members.c.id)
    return (
        select(keys.c.id)
        .where(keys.c.id.in_(holders), keys.c.links_withdrawn_at.is_(None))
        .union_all(select(member).where(member.in_([each for each in holders if each.startswith("mem_")])))
    )
