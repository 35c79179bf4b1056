"""Holds the credentials that one browser has been given."""

import asyncio
import base64
import contextlib
import re
import warnings
from collections.abc import Awaitable, Callable, Iterable
from typing import Literal, cast

import pyotp

from tabyard.core.errors import ErrorCode, TabyardError
from tabyard.core.logins import Login, Logins
from tabyard.page.agent.probe import FRAME_SECONDS, DocumentGone, Probes
from tabyard.page.logins.concealer import Concealer
from tabyard.page.tabs import Tab, Tabs

CREDENTIAL_REFUSED = ErrorCode(
    "credential_refused", 403, "The credential may not be typed there, or the action could give one away."
)
Part = Literal["username", "password", "totp"]

_MENTION = re.compile(r"\{\{\s*credential\s*:", re.IGNORECASE)
_PLACEHOLDER = re.compile(r"\{\{credential:([\w-]{1,64}):(username|password|totp)\}\}")
_PARTS: dict[str, Part] = {"username": "username", "password": "password", "totp": "totp"}
_MAX_CODES = 16


class Vault:
    def __init__(self, tabs: Tabs) -> None:
        self.logins = Logins()
        self.guarded = False
        """It has held credentials. Their values may still be in its pages, so this is for good."""
        self.passwords = Concealer()
        """Every password that it has held."""
        self.concealer = Concealer()
        """Those, and the latest codes."""
        self.on_secrets: Callable[[Iterable[str]], None] = lambda _: None
        """Told of each secret before a page gets it."""
        self.on_logins: Callable[[], Awaitable[None]] | None = None
        self._tabs = tabs
        self._probes = Probes()
        self._codes: list[str] = []
        self._typed: set[tuple[str, str]] = set()

    async def hold(self, logins: Logins) -> None:
        passwords = {login.password for login in logins.every}
        self.on_secrets(passwords)
        hidden = passwords | {_basic_token(login) for login in logins.every}
        self.passwords = await asyncio.to_thread(Concealer, hidden, known=self.passwords)
        self.concealer = Concealer(self._codes, known=self.passwords)
        self.logins, self.guarded = logins, True
        if self.on_logins:
            await self.on_logins()

    def named_by(self, text: str) -> tuple[Login, Part] | None:
        """What a placeholder stands for. None if the text is ordinary."""
        if not _MENTION.search(text):
            return None
        if not (found := _PLACEHOLDER.fullmatch(text.strip())):
            raise CREDENTIAL_REFUSED(
                "A placeholder must be the whole text: {{credential:ID:password}}, "
                "or the same with username or totp."
            )
        login = next((login for login in self.logins.named if login.id == found[1]), None)
        if login is None:
            raise CREDENTIAL_REFUSED(
                f"This session was not given {found[1]} in credential_ids, or it has been deleted."
            )
        return login, _PARTS[found[2]]

    def reveal(self, login: Login, part: Part, origin: str) -> str:
        """The text to type into a document of `origin`, which the caller has checked."""
        if part == "username":
            return login.username
        if part == "password":
            self._typed.add((origin, login.password))
            return login.password
        if not login.totp_secret:
            raise CREDENTIAL_REFUSED(f"{login.id} has no TOTP secret.")
        code = one_time_code(login.totp_secret)
        self.on_secrets([code])
        self._codes = [*self._codes, code][-_MAX_CODES:]
        self.concealer = Concealer(self._codes, known=self.passwords)
        return code

    async def veil(self, tab: Tab) -> None:
        """Before a picture: a later page of the site may show the password in its text, or in a new field."""
        if not self.guarded:
            return
        known = self._typed | {(each.origin, each.password) for each in self.logins.every}
        self._probes.forget_closed(self._tabs.all())
        with contextlib.suppress(DocumentGone):
            for probe in await self._probes.everywhere(tab):
                with contextlib.suppress(DocumentGone, TabyardError):
                    here = await probe.call("origin", timeout=FRAME_SECONDS)
                    # Another site's process is never sent a password, even to hide it.
                    if own := [password for origin, password in known if origin == here]:
                        await probe.call("veilAll", own)


def one_time_code(secret: str) -> str:
    with warnings.catch_warnings(action="ignore"):  # Of a short secret, which the site chose.
        codes = pyotp.parse_uri(secret) if secret.startswith("otpauth:") else pyotp.TOTP(secret)
        return cast(pyotp.TOTP, codes).now()


def _basic_token(login: Login) -> str:
    """What Chrome sends in answer to a Basic challenge, and a page that lists its request's headers shows."""
    return base64.b64encode(f"{login.username}:{login.password}".encode()).decode().rstrip("=")


def is_subdomain(origin: str, of: str) -> bool:
    """The scheme and the port must be the same."""
    scheme, _, place = of.partition("://")
    return origin.startswith(f"{scheme}://") and origin.endswith(f".{place}")
