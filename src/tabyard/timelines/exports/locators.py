"""Says in Playwright's terms which element, or which address, an event means."""

import re

from tabyard.core.timeline import EventTarget
from tabyard.page.logins.masking import MASK
from tabyard.timelines.exports.calls import Call, call

# A page may give an element any role at all, and Playwright finds only ARIA's.
_ROLES = frozenset(
    """alert alertdialog application article banner button cell checkbox columnheader combobox
    complementary contentinfo dialog document feed figure form grid gridcell group heading img link list
    listbox listitem log main menu menubar menuitem menuitemcheckbox menuitemradio meter navigation note
    option progressbar radio radiogroup region row rowheader scrollbar search searchbox separator slider
    spinbutton status switch tab table tablist tabpanel textbox timer toolbar tooltip tree treegrid
    treeitem""".split()  # noqa: SIM905
)
_WITHOUT_ROLE = ("summary", "video", "audio")  # Buttons to a person, but not to Playwright.
# Part of a path that may differ the next time, such as a new record's ID, or that a glob cannot hold.
_VARIES = re.compile(r"\d+|(?=.*\d).{8,}|.*[*{}\\].*")


def locator(page: str, target: EventTarget | None) -> Call | None:
    """By role and name where those say enough, and else by CSS."""
    if target is None:
        return None
    scope: str | Call = page
    for frame in target.frames or ():
        scope = call(scope, "frame_locator", frame)
    name = target.name or ""
    has_role = target.role in _ROLES and target.tag not in _WITHOUT_ROLE
    if has_role and name and MASK not in name and not name.endswith("…"):
        found = call(scope, "get_by_role", target.role, name=name, exact=True)
        return found if target.nth is None else call(found, "nth", target.nth)
    if target.selector and MASK not in target.selector:
        return call(scope, "locator", target.selector)
    return None


def glob(url: str) -> str:
    """Matches the address with another query or fragment, and with other IDs in its path."""
    origin = origin_of(url)
    path, *rest = re.split("([?#])", url.removeprefix(origin), maxsplit=1)
    path = "/".join("*" if _VARIES.fullmatch(each) else each for each in path.split("/"))
    return f"{origin}{path}{rest[0]}**" if rest else origin + path


def origin_of(url: str | None) -> str:
    return "/".join((url or "").split("/")[:3])
