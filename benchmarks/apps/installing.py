"""Installs a package at a pinned version, once, into a folder of its own outside the repository."""

import os
import subprocess
import sys
import venv
from pathlib import Path

from platformdirs import user_cache_path

CACHE = Path(os.environ.get("APPS_CACHE") or user_cache_path("tabyard-apps")).absolute()


def from_pip(name: str, version: str) -> Path:
    """Returns the folder of the environment's programs."""
    folder = CACHE / f"{name}-{version}"
    if not (folder / ".installed").exists():
        venv.create(folder, symlinks=True)
        pip = [sys.executable, "-m", "pip", "--python", folder / "bin/python", "--disable-pip-version-check"]
        _install(folder, *pip, "install", "--quiet", "--no-compile", f"{name}=={version}")
    return folder / "bin"


def from_npm(name: str, version: str) -> Path:
    """Returns the package's folder."""
    folder = CACHE / f"{name.lstrip('@').replace('/', '-')}-{version}"
    if not (folder / ".installed").exists():
        # Some packages report each install to their makers, from a script.
        options = ["--ignore-scripts", "--no-package-lock", "--no-audit", "--no-fund", "--loglevel=error"]
        _install(folder, "npm", "install", "--prefix", folder, *options, f"{name}@{version}")
    return folder / "node_modules" / name


def _install(folder: Path, *command: str | Path) -> None:
    print(f"Installing {command[-1]} into {folder}", file=sys.stderr)
    subprocess.run(command, check=True, stdout=sys.stderr)
    (folder / ".installed").touch()
