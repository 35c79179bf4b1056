"""The tables of site profiles and browser profiles, with their versions and shared changes."""

from sqlalchemy import (
    JSON,
    BigInteger,
    Boolean,
    Column,
    ForeignKey,
    Index,
    Integer,
    LargeBinary,
    String,
    Table,
)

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
    # What the last save left out.
    Column("warnings", JSON),
    Column("left_out_origins", JSON),
    Column("change_number", BigInteger, nullable=False, server_default="0"),
    Column("saved_number", BigInteger, nullable=False, server_default="0"),
    Column("replaced_number", BigInteger, nullable=False, server_default="0"),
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

# States that a profile had before. Several may refer to one blob.
profile_versions = Table(
    "profile_versions",
    metadata,
    Column("profile_id", ForeignKey("profiles.id", ondelete="CASCADE"), primary_key=True),
    Column("number", Integer, primary_key=True),  # The profile's revision at the time.
    Column("saved_at", Moment, nullable=False),
    Column("source_session_id", String),
    Column("size_bytes", Integer, nullable=False),
    Column("counts", JSON(none_as_null=True)),
    Column("saved", JSON(none_as_null=True)),
    Column("sealed_state", LargeBinary),
)

# The last change to each cookie and localStorage item, by the sessions that share a profile.
profile_changes = Table(
    "profile_changes",
    metadata,
    Column("profile_id", ForeignKey("profiles.id", ondelete="CASCADE"), primary_key=True),
    Column("digest", String, primary_key=True),
    Column("number", BigInteger, nullable=False),
    Column("made_at_ms", BigInteger, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Index(None, "profile_id", "number"),
)
