"""Describes an authenticated caller: its key, its project and its scopes."""

from dataclasses import dataclass, field
from datetime import datetime
from enum import StrEnum

from tabyard.core.errors import ErrorCode

UNAUTHORIZED = ErrorCode("unauthorized", 401, "The key is missing, unknown, revoked or expired.")
FORBIDDEN = ErrorCode("forbidden", 403, "The key lacks a scope, or the call is for the operator alone.")


class Scope(StrEnum):
    READ = "read"
    WRITE = "write"
    URL = "url"
    ADMIN = "admin"

    @classmethod
    def _missing_(cls, value: object) -> "Scope | None":
        return cls.WRITE if value == "execute" else None


@dataclass(frozen=True)
class Caller:
    key_id: str
    project_id: str
    """The project that this request acts in, which for an operator need not be the key's own."""
    organisation_id: str
    scopes: frozenset[Scope]
    operator: bool
    project_name: str = ""
    expires_at: datetime | None = None
    root_id: str | None = None
    """For a child key, the ordinary key that it descends from."""
    member: str | None = None
    """The email address of the person who acts through the dashboard."""
    rate_limit: int | None = None
    """Its organisation's own limit on requests a minute."""
    # These two are not sent to a node, which gives out no links.
    link_holder: str = field(default="", metadata={"exclude": True})
    """What the links that it is given name, so that they can be withdrawn."""
    shares_links: bool = field(default=False, metadata={"exclude": True})
    """Release 0.1.0 made the key, and gave every key the same links."""

    @property
    def governs_organisation(self) -> bool:
        """Whether the caller stands for its whole organisation.

        With the admin scope, it may then act beyond its own project.
        """
        return self.operator or self.member is not None

    @property
    def actor(self) -> str:
        """How the audit log names it."""
        return self.member or self.key_id

    @property
    def logged(self) -> dict[str, str]:
        """How log lines name its project."""
        return {"project": self.project_name, "project_id": self.project_id}

    def can(self, scope: Scope) -> bool:
        return scope in self.scopes

    def require(self, *scopes: Scope) -> None:
        if missing := [scope for scope in scopes if scope not in self.scopes]:
            raise FORBIDDEN(f"This key lacks a scope that the call needs: {', '.join(missing)}.")

    def require_operator(self) -> None:
        if not self.operator:
            raise FORBIDDEN("Only an operator's key may do this.")
