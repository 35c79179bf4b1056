"""Which system this is, and installing packages on it."""

import contextlib
import os
import platform
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from enum import Enum, auto
from pathlib import Path

from tabyard.browser.programs import find_tool
from tabyard.cli.output import Mistake, note

# Not in Ubuntu's archive, so it is fetched from Google.
GOOGLE_CHROME = "google-chrome-stable"
_GOOGLE_CHROME_URL = "https://dl.google.com/linux/direct/google-chrome-stable_current_amd64.deb"
_APT = ("env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", "-o", "DPkg::Lock::Timeout=120")


class System(Enum):
    DEBIAN = auto()
    UBUNTU = auto()
    MACOS = auto()
    OTHER = auto()

    @classmethod
    def detect(cls) -> "System":
        if sys.platform == "darwin":
            return cls.MACOS
        with contextlib.suppress(OSError):
            release = platform.freedesktop_os_release()
            family = [release["ID"], *release.get("ID_LIKE", "").split()]
            if "ubuntu" in family:
                return cls.UBUNTU
            if "debian" in family:
                return cls.DEBIAN
        return cls.OTHER

    @property
    def has_apt(self) -> bool:
        return self in (System.DEBIAN, System.UBUNTU)


def install(packages: Sequence[str]) -> None:
    sudo = [] if os.geteuid() == 0 else ["sudo"]
    if sudo and not find_tool("sudo"):
        raise Mistake(f"Installing needs root or sudo. Have an administrator install: {' '.join(packages)}")
    note(f"Installing with apt{', through sudo' if sudo else ''}: {' '.join(packages)}")
    with tempfile.TemporaryDirectory() as folder:
        wanted = [_fetch_chrome(Path(folder)) if name == GOOGLE_CHROME else name for name in packages]
        # One broken source fails the update, yet the others may still have all that is wanted.
        subprocess.run([*sudo, *_APT, "update"], stdout=sys.stderr, check=False)
        command = [*sudo, *_APT, "install", "--yes", "--no-install-recommends", *wanted]
        if subprocess.run(command, stdout=sys.stderr, check=False).returncode:
            raise Mistake(f"apt could not install {' '.join(packages)}. Its output above says why.")


def _fetch_chrome(folder: Path) -> str:
    import httpx2

    note(f"Downloading {_GOOGLE_CHROME_URL}, which adds Google's apt source for updates.")
    package = folder / "google-chrome-stable.deb"
    try:
        with httpx2.stream("GET", _GOOGLE_CHROME_URL, follow_redirects=True, timeout=60) as response:
            response.raise_for_status()
            with package.open("wb") as file:
                file.writelines(response.iter_bytes())
    except httpx2.HTTPError as error:
        raise Mistake(
            f"Could not download Google Chrome ({error}). Install it yourself, and retry."
        ) from None
    return str(package)
