"""Hashes passwords with argon2, and limits how fast they can be guessed."""

import asyncio
import unicodedata
from collections.abc import Callable, Collection
from datetime import timedelta
from typing import TypeVar

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, insert, select

from tabyard.core.errors import INVALID_REQUEST, ErrorCode
from tabyard.core.ids import now
from tabyard.store.database import GLOBAL_LOCK, Database
from tabyard.store.keyring import Keyring
from tabyard.store.tables.members import password_attempts as attempts

T = TypeVar("T")
SIGN_IN_THROTTLED = ErrorCode(
    "sign_in_throttled", 429, "Too many passwords were tried on the dashboard.", retryable=True
)
SHORTEST, LONGEST = 10, 256
MAX_ATTEMPTS = 10
_WINDOW = timedelta(minutes=15)
_MAX_WAITING = 32


class Passwords:
    def __init__(self, database: Database, keyring: Keyring) -> None:
        self._database = database
        self._keyring = keyring
        self._hasher = PasswordHasher()
        self._turn = asyncio.Lock()  # Each hash takes 64 MiB.
        self._waiting = 0

    async def hash(self, password: str) -> str:
        if not SHORTEST <= len(password) <= LONGEST:
            raise INVALID_REQUEST(f"A password has {SHORTEST} to {LONGEST} characters.", param="password")
        return await self._in_turn(lambda: self._hasher.hash(_normal(password)))

    async def attempt(self, email: str, password: str, hashes: list[str]) -> list[str]:
        """Those of `hashes` that the password fits. With none to try, it takes as long as with one.

        Guesses are counted for each hash. So a new password starts afresh, and knowing or resetting the
        address's password in one organisation buys no more guesses in another.
        """
        self._check_room()
        subjects = {each: self._keyring.sign("password attempt", email, each) for each in hashes or [""]}
        waits = await self._count(subjects.values())
        allowed = [each for each, subject in subjects.items() if subject not in waits]
        if allowed and not hashes:
            await self._in_turn(lambda: self._hasher.hash(_normal(password)))
        fitting = await self._in_turn(
            lambda: [each for each in allowed if each and self._fits(each, password)]
        )
        if fitting:
            async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
                known = attempts.c.subject.in_([subjects[each] for each in fitting])
                await transaction.execute(delete(attempts).where(known))
        elif waits:
            wait = max(waits.values())
            message = f"Too many attempts for this address. Try again in {wait // 60 + 1:g} min."
            raise SIGN_IN_THROTTLED(message, retry_after=wait)
        return fitting

    async def sweep(self) -> None:
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            await transaction.execute(delete(attempts).where(attempts.c.at <= now() - _WINDOW))

    async def _count(self, subjects: Collection[str]) -> dict[str, float]:
        """Answers the seconds to wait for those that have no attempt left, and uses one of the others'.

        It comes before the password is looked at, so that racing guesses count too.
        """
        used_up = (
            select(attempts.c.subject, func.min(attempts.c.at).label("oldest"))
            .where(attempts.c.subject.in_(list(subjects)), attempts.c.at > now() - _WINDOW)
            .group_by(attempts.c.subject)
            .having(func.count() >= MAX_ATTEMPTS)
        )
        async with self._database.transaction(lock=GLOBAL_LOCK) as transaction:
            rows = await transaction.execute(used_up)
            waits = {row.subject: (row.oldest + _WINDOW - now()).total_seconds() for row in rows}
            for subject in set(subjects) - waits.keys():
                await transaction.execute(insert(attempts).values(subject=subject, at=now()))
        return waits

    def _fits(self, hashed: str, password: str) -> bool:
        try:
            return self._hasher.verify(hashed, _normal(password))
        except VerificationError:
            return False

    def _check_room(self) -> None:
        if self._waiting >= _MAX_WAITING:
            raise SIGN_IN_THROTTLED("Many people are signing in just now. Try again.", retry_after=5)

    async def _in_turn(self, work: Callable[[], T]) -> T:
        self._check_room()
        self._waiting += 1
        try:
            async with self._turn:
                return await asyncio.to_thread(work)
        finally:
            self._waiting -= 1


def _normal(password: str) -> str:
    """Keyboards differ in how they spell an accented letter."""
    return unicodedata.normalize("NFKC", password)
