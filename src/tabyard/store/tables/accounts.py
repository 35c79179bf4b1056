"""The tables of organisations, projects, API keys and the audit log."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    String,
    Table,
    UniqueConstraint,
    false,
    true,
)

from tabyard.store.tables.columns import Moment, metadata

organisations = Table(
    "organisations",
    metadata,
    Column("id", String, primary_key=True),
    Column("name", String, nullable=False, unique=True),
    Column("limits", JSON, nullable=False, default={}),
    Column("managed_proxy", Boolean, nullable=False, default=False),
    Column("created_at", Moment, nullable=False),
)

projects = Table(
    "projects",
    metadata,
    Column("id", String, primary_key=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
    Column("name", String, nullable=False),
    Column("egress", JSON(none_as_null=True)),
    Column("record", Boolean, nullable=False, server_default=false()),
    Column("created_at", Moment, nullable=False),
    Column("erased_at", Moment),  # Its row stays for its charges and audit entries.
    Column("emptied_at", Moment),  # When nothing more could be added to an erased project.
    UniqueConstraint("organisation_id", "name"),
)

keys = Table(
    "keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False, index=True),
    Column("name", String, nullable=False),
    Column("digest", String, nullable=False, unique=True),
    Column("hint", String, nullable=False),
    Column("scopes", JSON, nullable=False),
    Column("operator", Boolean, nullable=False),
    # A child key has both: the key that made it, and the ordinary key at the top of its line.
    Column("parent_id", ForeignKey("keys.id"), index=True),
    Column("root_id", ForeignKey("keys.id"), index=True),
    Column("created_at", Moment, nullable=False),
    Column("expires_at", Moment),
    Column("revoked_at", Moment),
    Column("created_by", String, index=True),  # A key's ID, a member's email address, or "server".
    Column("last_used_at", Moment),
    Column("links_withdrawn_at", Moment),
    # Release 0.1.0 made it, so it may hold links that name no holder.
    Column("shares_links", Boolean, nullable=False, server_default=true()),
)

audit_log = Table(
    "audit_log",
    metadata,
    Column("id", Integer, primary_key=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
    Column("project_id", ForeignKey("projects.id")),
    Column("actor", String, nullable=False),
    Column("action", String, nullable=False),
    Column("subject", String, nullable=False),
    Column("at", Moment, nullable=False, index=True),
    Index(None, "organisation_id", "id"),
)
