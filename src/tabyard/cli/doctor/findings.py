from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    OK = "ok"
    WARNING = "warning"  # The server runs, but lacks something.
    PROBLEM = "problem"  # It cannot serve.


@dataclass(frozen=True)
class Finding:
    check: str
    status: Status
    detail: str
    mend: str | None = None
    packages: tuple[str, ...] = ()
    """What `--fix` would install."""
