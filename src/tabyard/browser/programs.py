"""Finds Chrome, and the system tools that it is run with."""

import os
import shutil
from pathlib import Path

from tabyard.core.settings import Settings
from tabyard.core.spec import Kind

# Binaries come before the scripts that wrap them, which cost time and add flags of their own.
_CHROMES = (
    "/usr/lib/chromium/chromium",
    "/opt/google/chrome/chrome",
    "/usr/lib64/chromium-browser/chromium-browser",
    "/Applications/Google Chrome.app/Contents/MacOS/Google Chrome",
    "/Applications/Chromium.app/Contents/MacOS/Chromium",
    "chromium",
    "google-chrome",
    "chrome",
)
_SHELLS = (
    "/usr/lib/chromium/chromium-headless-shell",
    "/usr/lib64/chromium-browser/headless_shell",
    "chrome-headless-shell",
)
_WRAPPED = {
    Path("/usr/bin/chromium"): Path("/usr/lib/chromium/chromium"),
    Path("/usr/bin/chromium-headless-shell"): Path("/usr/lib/chromium/chromium-headless-shell"),
    Path("/opt/google/chrome/google-chrome"): Path("/opt/google/chrome/chrome"),
}
SYSTEM_PATH = "/usr/bin:/bin:/usr/sbin:/sbin"


def find_tool(name: str) -> Path | None:
    """Finds a system program.

    It also looks in the system's folders, which an ordinary user's PATH may leave out.
    """
    found = shutil.which(name, path=os.pathsep.join([*os.get_exec_path(), SYSTEM_PATH]))
    return Path(found).absolute() if found else None


def find_program(kind: Kind, settings: Settings) -> Path | None:
    """The browser of this kind, if it and all that it needs are installed."""
    if kind is Kind.HEADFUL and not find_tool("Xvfb"):
        return None
    chosen, usual = (settings.chrome_shell, _SHELLS) if kind is Kind.SHELL else (settings.chrome, _CHROMES)
    for name in [str(chosen.expanduser())] if chosen else usual:
        if found := find_tool(name):
            program = found.resolve()
            binary = _WRAPPED.get(program, program)
            return binary if binary.exists() else program
    return None
