"""What one check of the machine found."""

from dataclasses import dataclass
from typing import Literal


@dataclass(frozen=True)
class Finding:
    name: str
    status: Literal["ok", "warning", "failed"]
    """Only what leaves the server unable to make a session is `failed`."""
    detail: str
    advice: str | None = None
    packages: tuple[str, ...] = ()
