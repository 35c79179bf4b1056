"""Puts the services' messages, which are written for callers of an API, into the words of the pages."""

import re

from tabyard.core.errors import TabyardError

# The forms' fields that the APIs know by another name.
_FIELDS = {"totpSecret": "totp_secret"}
# The labels that are not just the field's name as words.
_LABELS = {
    "allowed_origins": "Other origins",
    "base_url": "Base URL",
    "credential_ids": "Credential",
    "current": "Current password",
    "expires_in_seconds": "Expires",
    "key": "API key",
    "kind": "Provider",
    "login_credential_id": "Credential",
    "profile_id": "Profile",
    "project_id": "Project ID",
    "q": "The search",
    "totp_secret": "Authenticator key",
    "url": "Address",
}
_PHRASES = {
    r"Wait for them with wait_handoff, or take it back with cancel_handoff": "Wait until they are done",
    r"Bind one with login_credential_id": "Bind one with its Credential button",
    r"The profile is at revision \d+, not \d+\. Read it again first": (
        "The profile has changed since this page was shown. Reload the page, and try again"
    ),
    r"Session [\da-f-]{36} has ended \(\w+\)": "This session has ended",
    r"Its inactivityTimeout passed": "It was unused for longer than it allowed",
    r": /v1/browsers/profiles lists the profiles": ", which is reserved",
    r"Choose again with `tabyard browsers provider`": "Choose again with Change provider",
    r" See `tabyard providers`\.": "",
    r"(the profile's )?allowed_origins": "the profile's sites",
    r" respect_robots: false overrides it\.": "",
    r"it is in optimizeBandwidth\.blockHosts": "it is among the hosts that the session blocks",
    r"\buseProxy is": "The managed proxy is",
    r"Update it, or give": "Edit it, or give",
    r"^Credential already exists": "There is already a credential",
}


def field_of(error: TabyardError) -> str | None:
    """The name of the form's field that an error is about."""
    name = (error.param or "").partition("[")[0].rpartition(".")[2]
    return _FIELDS.get(name, name) if name.isascii() and name.isidentifier() else None


def field_label(name: str) -> str:
    return _LABELS.get(name) or name.replace("_", " ").capitalize()


def refusal_text(error: TabyardError) -> str:
    """A message that begins with a field begins with that field's label instead."""
    message = error.message
    if error.param and (field := field_of(error)):
        names = "|".join(map(re.escape, (error.param, field)))
        message = re.sub(rf"^({names})(?=[ :])", field_label(field), message)
    return reworded(message)


def reworded(text: str) -> str:
    for theirs, ours in _PHRASES.items():
        text = re.sub(theirs, ours, text)
    return text
