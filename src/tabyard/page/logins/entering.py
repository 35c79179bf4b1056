"""Puts one part of a credential into one field."""

import asyncio

from tabyard.core.logins import Login
from tabyard.page.agent.probe import Element
from tabyard.page.logins.vault import CREDENTIAL_REFUSED, Part, Vault

_NEXT_BOX_SECONDS = 0.03


async def check_field(element: Element, login: Login, part: Part, origin: str) -> None:
    """Checks that a field may take a credential. Nothing secret has been sent to the page's process yet."""
    if (here := await element.probe.call("origin")) != origin:
        raise CREDENTIAL_REFUSED(
            f"{login.id} is for {login.origin} alone, and {element.label} is in a frame of {here[:200]}."
        )
    _refuse_if(element, await element.call("unfitFor", part))


async def enter(vault: Vault, element: Element, login: Login, part: Part, origin: str) -> None:
    """The document inserts the text itself. Keys would follow the focus, which another frame can take."""
    await check_field(element, login, part, origin)
    text = vault.reveal(login, part, origin)
    if part != "totp":
        _refuse_if(element, await element.call("enterSecret", part, text))
        return
    _refuse_if(element, await element.call("enterSecret", part, text[0]))
    for digit in text[1:]:
        await asyncio.sleep(_NEXT_BOX_SECONDS)  # A code may have a box for each digit.
        _refuse_if(element, await element.probe.call("enterDigit", digit))


def _refuse_if(element: Element, problem: str | None) -> None:
    if problem:
        raise CREDENTIAL_REFUSED(f"{element.label} cannot take the credential: {problem}.")
