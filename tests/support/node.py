"""Running TypeScript against a server."""

from pathlib import Path

import playwright

ROOT = Path(__file__).parents[2]
# Playwright's own Node, because the one in Debian and Ubuntu is older than the clients allow.
TSX = (Path(playwright.__file__).with_name("driver") / "node", "--import", "tsx")


def run_typescript(server, file, *arguments):
    """Runs the file as a user would, through `tabyard exec`, and returns what it printed."""
    done = server.cli("exec", "--", *TSX, file, *arguments, cwd=ROOT)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout
