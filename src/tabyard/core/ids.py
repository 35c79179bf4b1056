"""Makes identifiers, and reads the current time."""

import secrets
import uuid
from datetime import UTC, datetime


def new_uuid() -> str:
    """Steel's clients expect sessions and profiles to have UUIDs."""
    return str(uuid.uuid4())


def new_id(prefix: str) -> str:
    return f"{prefix}_{secrets.token_hex(10)}"


def now() -> datetime:
    return datetime.now(UTC)
