"""The tables of the people who sign in to the dashboard. Links and cookies are stored as digests."""

from sqlalchemy import Column, ForeignKey, Integer, String, Table, UniqueConstraint

from tabyard.store.tables.columns import Moment, metadata

members = Table(
    "members",
    metadata,
    Column("id", String, primary_key=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
    Column("email", String, nullable=False),
    Column("role", String, nullable=False),
    Column("password_hash", String, nullable=False),
    Column("created_at", Moment, nullable=False),
    Column("signed_in_at", Moment),
    Column("link_holder", String),  # What their links name in place of the ID, once some were withdrawn.
    UniqueConstraint("email", "organisation_id"),
)

invitations = Table(
    "invitations",
    metadata,
    Column("id", String, primary_key=True),
    Column("digest", String, nullable=False, unique=True),
    Column("organisation_id", ForeignKey("organisations.id"), nullable=False),
    Column("email", String),
    Column("role", String, nullable=False),
    Column("made_by", String, nullable=False),
    Column("expires_at", Moment, nullable=False),
)

sign_ins = Table(
    "sign_ins",
    metadata,
    Column("digest", String, primary_key=True),
    Column("member_id", ForeignKey("members.id", ondelete="CASCADE"), nullable=False, index=True),
    Column("expires_at", Moment, nullable=False),
)

password_attempts = Table(
    "password_attempts",
    metadata,
    Column("id", Integer, primary_key=True),
    # A MAC of the address and its hash, since people type passwords into the wrong field.
    Column("subject", String, nullable=False, index=True),
    Column("at", Moment, nullable=False),
)
