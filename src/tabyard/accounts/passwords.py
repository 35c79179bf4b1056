"""Hashes passwords with argon2, and limits how fast they can be guessed."""

import asyncio
import unicodedata
from collections.abc import Callable
from datetime import timedelta
from typing import TypeVar

from argon2 import PasswordHasher
from argon2.exceptions import VerificationError
from sqlalchemy import delete, func, insert, select

from tabyard.core.errors import INVALID_REQUEST, ErrorCode
from tabyard.core.ids import now
from tabyard.store.database import Database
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
        """Those of `hashes` that the password fits. With none to try, it takes as long as with one."""
        self._check_room()
        await self._count(email)
        if not hashes:
            await self._in_turn(lambda: self._hasher.hash(_normal(password)))
        fitting = await self._in_turn(lambda: [each for each in hashes if self._fits(each, password)])
        # Knowing the address's password in one organisation must not buy more guesses in another.
        if fitting and fitting == hashes:
            async with self._database.transaction() as transaction:
                await transaction.execute(delete(attempts).where(attempts.c.subject == self._subject(email)))
        return fitting

    async def sweep(self) -> None:
        async with self._database.transaction() as transaction:
            await transaction.execute(delete(attempts).where(attempts.c.at <= now() - _WINDOW))

    async def _count(self, email: str) -> None:
        """Before the password is looked at, so that racing guesses count too."""
        subject = self._subject(email)
        recent = select(func.count(), func.min(attempts.c.at)).where(
            attempts.c.subject == subject, attempts.c.at > now() - _WINDOW
        )
        async with self._database.transaction() as transaction:
            count, oldest = (await transaction.execute(recent)).one()
            if count >= MAX_ATTEMPTS:
                wait = (oldest + _WINDOW - now()).total_seconds()
                message = f"Too many attempts for this address. Try again in {wait // 60 + 1:g} min."
                raise SIGN_IN_THROTTLED(message, retry_after=wait)
            await transaction.execute(insert(attempts).values(subject=subject, at=now()))

    def _subject(self, email: str) -> str:
        return self._keyring.sign("password attempt", email)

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
