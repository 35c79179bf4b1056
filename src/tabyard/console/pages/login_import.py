"""The dashboard's form that imports an exported login into a site profile."""

import asyncio
import re

from fastapi import Response

from tabyard.api.bodies import Body
from tabyard.console.formats import described
from tabyard.console.guard import project_router
from tabyard.console.requests import InProject
from tabyard.core.errors import INVALID_REQUEST, TabyardError
from tabyard.profiles.login_files import Unreadable, decoded
from tabyard.profiles.storage_state import LoginFile

router = project_router()

# What is said in the API's words, and in this page's.
_WORDS = {
    r"^state\.cookies\[(\d+)\]: the cookie": "The cookie",
    r"^state, line": "Line",
    r"^state\.(\w+)": r"The login's \1",
    r"^state\b": "The login",
    r"\b([Tt])he state\b": r"\1he login",
}


class _Import(Body):
    revision: int
    pasted: str = ""


@router.post("/profiles/{profile_id}/import")
async def import_login(profile_id: str, request: InProject) -> Response:
    asked = request.dashboard.read(_Import)
    sites, project_id = request.services.profiles.sites, request.caller.project_id
    try:
        login = await asyncio.to_thread(LoginFile, _text(request.dashboard.files, asked.pasted), "state")
        profile, warnings = await sites.import_state(project_id, profile_id, asked.revision, login)
    except TabyardError as error:
        raise error.kind(_reworded(error.message)) from None
    await request.record("profile.imported", described(profile))
    return request.go("profiles", " ".join(["The login is imported.", *map(_reworded, warnings)]))


def _text(files: dict[str, bytes], pasted: str) -> str:
    """The page's script sends pasted text as a file, since a field may hold much less."""
    try:
        given = [text for text in (*map(decoded, files.values()), pasted) if text.strip()]
    except Unreadable as problem:
        raise INVALID_REQUEST(f"The file {problem}.") from None
    if len(given) != 1:
        raise INVALID_REQUEST("Choose a file that is not empty, or paste a login, but not both.")
    return given[0]


def _reworded(sentence: str) -> str:
    for theirs, ours in _WORDS.items():
        sentence = re.sub(theirs, ours, sentence)
    return sentence
