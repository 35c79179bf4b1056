"""What a machine must offer a browser, and the advice for when it does not."""

import contextlib
import re
import shlex
import sys
from pathlib import Path

OLDEST_CHROME = 140
"""The first with `Browser.setContentsSize`, without which pages have the wrong size."""

_APPARMOR_SWITCH = Path("/proc/sys/kernel/apparmor_restrict_unprivileged_userns")


def version_problem(version: str) -> str | None:
    """`version` is what Chrome calls itself, on the command line or over CDP."""
    found = re.search(r"(\d+)\.\d+\.\d+\.\d+", version)
    if found and int(found[1]) < OLDEST_CHROME:
        return f"Chrome {found[0]} is too old. Tabyard needs version {OLDEST_CHROME} or later."
    return None


def namespace_advice() -> str:
    """How to allow the user namespaces that both the confinement and Chrome's own sandbox need."""
    if sys.platform != "linux":
        return "Serve from Linux if you do not trust everyone who holds a key."
    return apparmor_advice() or (
        "Set the sysctl user.max_user_namespaces above 0 and, if it exists, "
        "kernel.unprivileged_userns_clone to 1. A container's seccomp and AppArmor profiles must allow "
        "unshare and mount."
    )


def apparmor_advice() -> str:
    """Empty unless AppArmor restricts user namespaces, as it does on Ubuntu 24.04."""
    with contextlib.suppress(OSError):
        if _APPARMOR_SWITCH.read_text().strip() == "1":
            profile = shlex.quote(_apparmor_profile(Path(sys.executable).with_name("tabyard")))
            return (
                "AppArmor restricts user namespaces. To allow them to Tabyard alone, run this on the host: "
                f"echo {profile} | sudo tee /etc/apparmor.d/tabyard && "
                "sudo apparmor_parser --replace /etc/apparmor.d/tabyard"
            )
    return ""


def _apparmor_profile(program: Path) -> str:
    return f'abi <abi/4.0>, profile tabyard "{program}" flags=(unconfined) {{ userns, }}'
