"""Presents a profile of either kind: Steel's fields in camelCase, then Tabyard's own in snake_case."""

from datetime import datetime
from typing import Self

from pydantic import BaseModel, ConfigDict, Field

from tabyard.core.entries import ProfileMode
from tabyard.core.spec import Dimensions
from tabyard.profiles.model import Profile, ProfileKind, ProfileState, Status, Version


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
    """What the last save left out. What an import left out is only in the import's own answer."""
    left_out_origins: list[str]
    """Origins outside a site profile's scope for which the browser that last saved it had state."""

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
            origin_count=counts.origins if counts and is_site else None,
            local_storage_count=counts.entries if counts and is_site else None,
            warnings=warnings or profile.warnings,
            left_out_origins=profile.left_out_origins,
        )


class ProfileList(BaseModel):
    count: int
    profiles: list[ProfileAnswer]


class ProfileVersion(BaseModel):
    model_config = ConfigDict(use_attribute_docstrings=True)

    number: int
    saved_at: datetime
    source_session_id: str | None
    """The session that last changed this state. Null for an import, an upload or a restore."""
    size_bytes: int
    cookie_count: int | None
    local_storage_count: int | None

    @classmethod
    def of(cls, version: Version) -> Self:
        counts = version.counts
        return cls(
            number=version.number,
            saved_at=version.saved_at,
            source_session_id=version.source_session_id,
            size_bytes=version.size_bytes,
            cookie_count=counts.cookies if counts else None,
            local_storage_count=counts.entries if counts and not version.saved else None,
        )


class ProfileVersionList(BaseModel):
    versions: list[ProfileVersion]


class ProfileSession(BaseModel):
    id: str
    name: str | None
    profile_mode: ProfileMode


class ProfileSessionList(BaseModel):
    sessions: list[ProfileSession]


class ProfileDeleted(BaseModel):
    id: str
    success: bool = True
