"""A virtual screen that one headful browser has to itself."""

import secrets
import struct
from pathlib import Path

_SCREEN = "3840x2160x24"
_ANY_HOST = 0xFFFF
# Xvfb prints its display number when it is ready, and quits when Chrome does. It listens on an abstract
# socket alone, which leaves no file behind.
_START = f"""
number=$(Xvfb -displayfd 5 -auth "$HOME/.Xauthority" -screen 0 {_SCREEN} -terminate \
    -nolisten tcp -nolisten unix -extension GLX 5>&1 >&2 3>&- 4>&- &)
DISPLAY=":$number" exec "$@"
"""


def with_display(command: list[str], home: Path) -> list[str]:
    """Wraps `command`, and writes the cookie that keeps the machine's other users off the screen."""
    fields = (b"", b"", b"MIT-MAGIC-COOKIE-1", secrets.token_bytes(16))
    record = b"".join(struct.pack(">H", len(field)) + field for field in fields)
    (home / ".Xauthority").write_bytes(struct.pack(">H", _ANY_HOST) + record)
    return ["/bin/sh", "-c", _START, "sh", *command]
