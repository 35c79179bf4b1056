from sqlalchemy import JSON, Boolean, Column, ForeignKey, Index, Integer, LargeBinary, String, Table

from tabyard.store.tables.columns import Moment, metadata

profiles = Table(
    "profiles",
    metadata,
    Column("id", String, primary_key=True),
    Column("project_id", ForeignKey("projects.id"), nullable=False),
    Column("kind", String, nullable=False),
    Column("revision", Integer, nullable=False),
    # The session that holds a site profile, or that a new browser profile waits for.
    Column("holder_id", String, index=True),
    Column("source_session_id", String),
    Column("fault", String),
    Column("error", String),
    Column("size_bytes", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("updated_at", Moment, nullable=False),
    Column("saved_at", Moment),
    Column("used_at", Moment, nullable=False),
    # Browser profiles.
    Column("saved", JSON(none_as_null=True)),
    Column("defaults", JSON, nullable=False),
    # Site profiles.
    Column("name", String),
    Column("site", String),
    Column("allowed_origins", JSON, nullable=False),
    Column("needs_auth", Boolean, nullable=False),
    Column("login_credential_id", ForeignKey("credentials.id", ondelete="SET NULL"), index=True),
    Column("counts", JSON(none_as_null=True)),
    Column("sealed_state", LargeBinary),
    Index(None, "project_id", "created_at", "id"),
    Index(None, "kind", "used_at"),
)
