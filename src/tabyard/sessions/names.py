"""What a session may be called. A name stands in for an ID in a path, so it must not be mistaken there."""

import re

from tabyard.core.errors import ErrorCode
from tabyard.sessions.model import Session, SessionRequest

INVALID_NAME = ErrorCode("invalid_name", 400, "The name is malformed or reserved.")
NAME_TAKEN = ErrorCode("name_taken", 409, "The name belongs to a browser of another kind, profile or route.")

_NAME = re.compile(r"[A-Za-z0-9][A-Za-z0-9._-]{0,63}")
_ID = re.compile(r"[0-9a-f]{8}(-[0-9a-f]{4}){3}-[0-9a-f]{12}", re.IGNORECASE)


def is_id(text: str) -> bool:
    return _ID.fullmatch(text) is not None


def checked_name(name: str) -> str:
    if not _NAME.fullmatch(name):
        problem = "must be 1 to 64 ASCII letters, digits, '.', '_' or '-', and begin with a letter or digit"
    elif name == "profiles":
        problem = 'cannot be "profiles": /v1/browsers/profiles lists the profiles'
    elif is_id(name):
        problem = "cannot be a bare UUID, which would read as a session's ID. Give it a prefix"
    else:
        return name
    raise INVALID_NAME(f"name {problem}.", param="name")


def check_same_browser(known: Session, request: SessionRequest, *, any_kind: bool) -> None:
    if not any_kind and known.spec.kind is not request.spec.kind:
        raise NAME_TAKEN(
            f"{known.name} is a {known.spec.kind} browser, not {request.spec.kind}.", param="name"
        )
    if request.profile_id and request.profile_id != (known.profile and known.profile.profile_id):
        raise NAME_TAKEN(f"{known.name} was not started from that profile.", param="name")
    # Its traffic would go where the caller has just said that it must not.
    for field, asked, had in (
        ("proxy", request.spec.proxy, known.spec.proxy),
        ("egress", request.spec.egress, known.spec.egress),
    ):
        if asked and not had:
            raise NAME_TAKEN(f"{known.name} has no {field}. Set it with PATCH first.", param=field)
