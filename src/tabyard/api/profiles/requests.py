"""The JSON bodies of the profile routes."""

from typing import Annotated

from pydantic import AfterValidator, Field, PlainValidator, StringConstraints

from tabyard.api.bodies import Body, Changes
from tabyard.core.fields import OneLine
from tabyard.core.origins import exact_origin, origin_of
from tabyard.profiles.storage_state import GivenLogin, LoginFile


def _check_site(site: str) -> str:
    origin_of(site)
    return site


Name = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1, max_length=200), OneLine]
_Url = Annotated[str, StringConstraints(strip_whitespace=True, max_length=2048)]
SiteUrl = Annotated[_Url, AfterValidator(_check_site)]
Origins = Annotated[list[Annotated[_Url, AfterValidator(exact_origin)]], Field(min_length=1, max_length=1000)]


class SiteFields(Body):
    allowed_origins: Origins | None = None
    """Exact http or https origins. By default, the site's own."""
    login_credential_id: str | None = Field(None, min_length=1, max_length=64)
    """One of the project's credentials. In an edit, null unbinds it."""


class NewSiteProfile(SiteFields):
    name: Name
    site: SiteUrl


class EditSiteProfile(SiteFields, Changes):
    revision: int
    name: Name | None = None
    site: SiteUrl | None = None
    needs_auth: bool | None = None


class ImportState(Body):
    revision: int
    state: Annotated[LoginFile, PlainValidator(lambda given: LoginFile(given, "state"), GivenLogin)]
    """Playwright's storage state, a list of cookies, or the text of a login file such as a cookies.txt."""


class SaveProfile(Body):
    revision: int
    browser_id: str = Field(max_length=64)


class AddOrigins(Body):
    origins: Origins


class RestoreVersion(Body):
    revision: int | None = None
    """Refuse unless the profile is still at this revision."""


class DeleteProfile(Body):
    revision: int | None = None
    """Required for a site profile."""
