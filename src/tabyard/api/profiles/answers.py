"""One answer for both kinds: Steel's fields in camelCase, then Tabyard's own in snake_case."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from tabyard.core.spec import Dimensions
from tabyard.profiles.model import Profile, ProfileKind, ProfileState, Status


class ProfileAnswer(BaseModel):
    model_config = ConfigDict(serialize_by_alias=True, use_attribute_docstrings=True)

    id: str
    status: Status
    created_at: datetime = Field(serialization_alias="createdAt")
    updated_at: datetime = Field(serialization_alias="updatedAt")
    project_id: str = Field(serialization_alias="projectId")
    source_session_id: str | None = Field(serialization_alias="sourceSessionId")
    dimensions: Dimensions | None
    user_agent: str | None = Field(serialization_alias="userAgent")
    extension_ids: None = Field(default=None, serialization_alias="extensionIds")
    credentials_config: None = Field(default=None, serialization_alias="credentialsConfig")
    use_proxy_config: None = Field(default=None, serialization_alias="useProxyConfig")
    fingerprint: None = None

    kind: ProfileKind
    state: ProfileState
    revision: int
    error: str | None
    """Why the last save failed. The state before it is kept."""
    saved_at: datetime | None
    size_bytes: int
    name: str | None
    site: str | None
    allowed_origins: list[str] | None
    needs_auth: bool
    login_credential_id: str | None
    browser_id: str | None
    """The session that holds a site profile."""
    cookie_count: int | None
    origin_count: int | None
    """Origins that have localStorage saved."""
    local_storage_count: int | None
    warnings: list[str]
    """What an import left out. Only the import's own answer has any."""

    @classmethod
    def of(cls, profile: Profile, warnings: list[str] | None = None) -> Self:
        counts, is_site = profile.counts, profile.kind == "site"
        return cls(
            id=profile.id,
            status=profile.status,
            created_at=profile.created_at,
            updated_at=profile.updated_at,
            project_id=profile.project_id,
            source_session_id=profile.source_session_id,
            dimensions=profile.defaults.dimensions,
            user_agent=profile.defaults.user_agent,
            kind=profile.kind,
            state=profile.state,
            revision=profile.revision,
            error=profile.error,
            saved_at=profile.saved_at,
            size_bytes=profile.size_bytes,
            name=profile.name,
            site=profile.site,
            allowed_origins=profile.allowed_origins if is_site else None,
            needs_auth=profile.needs_auth,
            login_credential_id=profile.login_credential_id,
            browser_id=profile.holder_id if is_site else None,
            cookie_count=counts.cookies if counts else None,
            origin_count=counts.origins if counts else None,
            local_storage_count=counts.entries if counts else None,
            warnings=warnings or [],
        )


class ProfileList(BaseModel):
    count: int
    profiles: list[ProfileAnswer]


class ProfileDeleted(BaseModel):
    id: str
    success: bool = True
