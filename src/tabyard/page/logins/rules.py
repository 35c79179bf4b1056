"""Refuses the actions that could reveal a secret, in a browser that holds credentials."""

import re
from collections.abc import Iterable

from tabyard.core import actions
from tabyard.core.actions import Action
from tabyard.page.keys import CONTROL, META, SHIFT, Key
from tabyard.page.logins.vault import CREDENTIAL_REFUSED

_WHERE = "in a session that holds credentials"
_PARTIAL_MATCH = re.compile(r"[\^$*~|]=")
_VALUE = re.compile(r"value|\\", re.IGNORECASE)


def check_action(action: Action) -> None:
    if isinstance(action, actions.ExecuteJavaScript):
        raise CREDENTIAL_REFUSED(f"executeJavaScript is refused {_WHERE}, since a script could read one.")
    given = (getattr(action, name, None) for name in ("selector", "to", "to_element", "within"))
    selectors = (each.within if isinstance(each, actions.Target) else each for each in given)
    check_selectors(each for each in selectors if isinstance(each, str))


def check_selectors(selectors: Iterable[object]) -> None:
    """React copies a field's text into its attribute, which `[value^=a]` would read a letter at a time."""
    if any(
        isinstance(each, str) and _PARTIAL_MATCH.search(each) and _VALUE.search(each) for each in selectors
    ):
        raise CREDENTIAL_REFUSED(f"A selector may not match part of a value {_WHERE}. Use a ref.")


def check_key(key: Key, modifiers: int) -> None:
    name = key.key.lower()
    copies = modifiers & (CONTROL | META) and name in ("c", "x", "insert")
    if copies or (modifiers & SHIFT and name == "delete") or name in ("copy", "cut"):
        raise CREDENTIAL_REFUSED(f"Copying and cutting are refused {_WHERE}.")
