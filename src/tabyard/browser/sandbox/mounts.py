"""Builds bubblewrap's arguments for the files that a confined browser may see."""

from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from tabyard.browser.folders import PARTS

# Not the whole of /usr or /etc: applications keep their settings and secrets there.
_SYSTEM = (
    *("/bin", "/lib", "/lib64", "/usr/bin", "/usr/lib", "/usr/lib64", "/usr/share", "/usr/local/share/fonts"),
    *("/etc/alternatives", "/etc/fonts", "/etc/ld.so.cache", "/var/cache/fontconfig"),
    "/sys/devices/system/cpu",
)
_OWN_ETC = Path(__file__).with_name("etc")
_ETC_FILES = ("hosts", "nsswitch.conf", "resolv.conf")
_APART = (
    *("--unshare-user", "--unshare-pid", "--unshare-ipc", "--unshare-uts", "--unshare-cgroup-try"),
    # Chrome keeps its own sandbox on only if it is not root.
    *("--uid", "1000", "--gid", "1000", "--cap-drop", "ALL", "--hostname", "browser"),
    # When the first process of a PID namespace ends, the kernel ends the rest.
    *("--as-pid-1", "--die-with-parent"),
)
_FRESH_PROC = ("--proc", "/proc")
# Chrome's sandbox writes to /proc/self, so only the machine's own controls can be read-only.
_BOUND_PROC = (
    *("--bind", "/proc", "/proc"),
    *(
        word
        for name in ("sys", "sysrq-trigger", "irq", "bus")
        for word in ("--ro-bind-try", f"/proc/{name}", f"/proc/{name}")
    ),
)


@dataclass(frozen=True)
class Mounts:
    secret_dirs: Sequence[Path] = ()
    """Folders to cover, should they lie inside something that is shown."""
    fresh_proc: bool = True
    """A container that masks parts of its /proc cannot mount another."""

    def arguments(self, folder: Path, program: Path) -> list[str]:
        words = [*_APART, *(_FRESH_PROC if self.fresh_proc else _BOUND_PROC)]
        # This brings a /dev/shm of the browser's own, whatever the size of the machine's.
        words += ["--dev", "/dev"]
        for part in PARTS:
            words += ["--ro-bind" if part == "files" else "--bind", str(folder / part), f"/{part}"]
        for name in _ETC_FILES:
            words += ["--ro-bind", str(_OWN_ETC / name), f"/etc/{name}"]
        for shown in dict.fromkeys([*map(Path, _SYSTEM), program.parent]):
            words += self._show(shown)
        return [*words, "--remount-ro", "/", "--chdir", "/home"]

    def _show(self, path: Path) -> list[str]:
        real = path.resolve()
        words = ["--ro-bind-try", str(real), str(path)]
        for secret in self.secret_dirs:
            if secret.is_relative_to(real) and secret.is_dir():
                words += ["--tmpfs", str(path / secret.relative_to(real))]
        return words
