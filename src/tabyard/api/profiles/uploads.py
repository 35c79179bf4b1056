"""Reads Steel's profile form: an archive of Chrome's user data, and the profile's defaults."""

import asyncio
import tempfile
from typing import IO

from fastapi import Request
from pydantic import Field, ValidationError

from tabyard.accounts.callers import Caller
from tabyard.api.auth import check_project
from tabyard.api.bodies import CamelBody
from tabyard.api.forms import ENVELOPE_BYTES, form_fields
from tabyard.api.services import Services
from tabyard.api.steel.session_request import Pixels, not_available
from tabyard.core.errors import INVALID_REQUEST, TOO_LARGE, UNKNOWN_FIELD
from tabyard.core.fields import UserAgent
from tabyard.core.settings import MB
from tabyard.core.spec import Dimensions
from tabyard.files.uploads import Contents
from tabyard.profiles.model import Profile, ProfileDefaults
from tabyard.profiles.uploads import upload_warnings

_ARCHIVE = "userDataDir"


class _Texts(CamelBody):
    width: Pixels | None = Field(None, alias="dimensions[width]")
    height: Pixels | None = Field(None, alias="dimensions[height]")
    user_agent: UserAgent | None = None
    project_id: str | None = None
    proxy_url: str | None = None
    use_proxy: str | None = None


async def upload(
    request: Request, caller: Caller, services: Services, profile_id: str | None
) -> tuple[Profile, list[str]]:
    """Also returns warnings about the archive."""
    if profile_id:
        await services.profiles.get(caller, profile_id)
    limit = services.settings.max_profile_mb
    texts: dict[str, str] = {}
    received = False
    # A zip can be read only from its end, so the archive waits in a file that has no name.
    with await asyncio.to_thread(tempfile.TemporaryFile) as archive:
        async for name, value in form_fields(request, limit * MB + ENVELOPE_BYTES):
            if name == _ARCHIVE and isinstance(value, Contents) and not received:
                await _receive(value, archive, limit)
                received = True
            elif name.startswith(_ARCHIVE) or isinstance(value, Contents):
                raise _no_archive()
            else:
                texts[name] = value
        if not received:
            raise _no_archive()
        profile = await services.profiles.store_upload(caller, profile_id, archive, _defaults(texts, caller))
        return profile, await asyncio.to_thread(upload_warnings, archive, limit * MB)


async def _receive(contents: Contents, archive: IO[bytes], limit_mb: int) -> None:
    async for chunk in contents.chunks:
        if archive.tell() + len(chunk) > limit_mb * MB:
            raise TOO_LARGE(f"A profile can be {limit_mb} MB at most (--max-profile-mb).", param=_ARCHIVE)
        await asyncio.to_thread(archive.write, chunk)


def _no_archive() -> Exception:
    return INVALID_REQUEST(
        f"Send {_ARCHIVE} as the form's one file: a zip or tar archive of Chrome's user data. Steel's Python "
        "SDK sends it as text, so use `tabyard profiles upload` or an HTTP client.",
        param=_ARCHIVE,
    )


def _defaults(texts: dict[str, str], caller: Caller) -> ProfileDefaults:
    try:
        form = _Texts.model_validate({name: text for name, text in texts.items() if text})
    except ValidationError as error:
        problem = error.errors()[0]
        field = str(problem["loc"][0])[:64]
        code = UNKNOWN_FIELD if problem["type"] == "extra_forbidden" else INVALID_REQUEST
        raise code(f"{field}: {problem['msg']}.", param=field) from None
    check_project(caller, form.project_id)
    if form.proxy_url or form.use_proxy not in (None, "false"):
        raise not_available("proxyUrl" if form.proxy_url else "useProxy")
    if bool(form.width) != bool(form.height):
        raise INVALID_REQUEST("dimensions needs both its width and its height.", param="dimensions")
    size = Dimensions(width=form.width, height=form.height) if form.width and form.height else None
    return ProfileDefaults(dimensions=size, user_agent=form.user_agent)
