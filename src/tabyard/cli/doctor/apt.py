"""Installs missing packages on Debian and Ubuntu."""

import os
import shutil
import subprocess
import sys
import tempfile
from collections.abc import Sequence
from pathlib import Path

from tabyard.cli.doctor.checks import GOOGLE_CHROME
from tabyard.cli.output import Mistake, note

# Ubuntu packages Chromium only as a snap, so there Chrome comes from its maker.
_CHROME_URL = "https://dl.google.com/linux/direct/google-chrome-stable_current_{architecture}.deb"


def is_available() -> bool:
    return shutil.which("apt-get") is not None


def install(packages: Sequence[str]) -> None:
    names = " ".join(packages)
    if os.geteuid() != 0 and not shutil.which("sudo"):
        raise Mistake(f"There is no sudo here. Run `tabyard doctor --fix` as root to install: {names}")
    note(f"Installing with apt: {names}")
    # One unreachable source fails the update, though the others may have all that is needed.
    _apt("update")
    if _install(packages):
        return
    # apt installs all or nothing, and one package that it lacks must not keep out the rest.
    failed = [package for package in packages if len(packages) == 1 or not _install([package])]
    if failed:
        raise Mistake(f"Could not install: {' '.join(failed)}")


def _install(packages: Sequence[str]) -> bool:
    with tempfile.TemporaryDirectory(prefix="tabyard-chrome-") as folder:
        file = Path(folder, "chrome.deb")
        if GOOGLE_CHROME in packages and not _download_chrome(file):
            return False
        targets = [str(file) if package == GOOGLE_CHROME else package for package in packages]
        return _apt("install", "--no-install-recommends", *targets)


def _download_chrome(file: Path) -> bool:
    import httpx2

    architecture = subprocess.check_output(["dpkg", "--print-architecture"], text=True).strip()
    url = _CHROME_URL.format(architecture=architecture)
    note(f"Downloading {url}")
    try:
        with httpx2.stream("GET", url, follow_redirects=True, timeout=60) as answer, file.open("wb") as out:
            out.writelines(answer.raise_for_status().iter_bytes())
    except httpx2.HTTPError as error:
        note(f"The download failed: {str(error).partition(os.linesep)[0]}")
        return False
    return True


def _apt(*arguments: str) -> bool:
    elevate = [] if os.geteuid() == 0 else ["sudo"]
    command = [*elevate, "env", "DEBIAN_FRONTEND=noninteractive", "apt-get", "-qq", *arguments]
    return subprocess.run(command, stdout=sys.stderr, check=False).returncode == 0
