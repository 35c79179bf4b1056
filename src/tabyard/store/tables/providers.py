"""The tables of provider keys, projects' choices among them, and sessions at providers (`rentals`)."""

from sqlalchemy import (
    JSON,
    Boolean,
    Column,
    ForeignKey,
    Integer,
    LargeBinary,
    String,
    Table,
    UniqueConstraint,
)

from tabyard.store.tables.columns import Moment, metadata

provider_keys = Table(
    "provider_keys",
    metadata,
    Column("id", String, primary_key=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
    Column("name", String, nullable=False),
    Column("kind", String, nullable=False),
    Column("fields", JSON, nullable=False),
    Column("project_ids", JSON(none_as_null=True)),  # Null shares it with every project.
    Column("sealed_key", LargeBinary, nullable=False),
    Column("created_at", Moment, nullable=False),
    UniqueConstraint("organisation_id", "name"),
)

# The key is not a foreign key: a choice outlives it, so that sessions are refused rather than moved.
provider_choices = Table(
    "provider_choices",
    metadata,
    Column("project_id", ForeignKey("projects.id"), primary_key=True),
    Column("key_id", String, nullable=False),
    Column("name", String, nullable=False),
)

# Written before a provider is asked for a browser, and deleted once it has confirmed that browser's end.
rentals = Table(
    "rentals",
    metadata,
    Column("label", String, primary_key=True),
    Column("session_id", String, nullable=False, index=True),
    Column("wanted", Boolean, nullable=False),
    Column("sealed", LargeBinary, nullable=False),
    Column("attachments", Integer, nullable=False),
    Column("attempts", Integer, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("due_at", Moment, nullable=False, index=True),
    Column("listener", String),  # The process that notes the browser's pages in the timeline.
    Column("listener_until", Moment),
)
