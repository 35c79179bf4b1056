"""Checks that this machine has what browsers need, and says how to mend each lack."""

import asyncio
import platform
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import Literal

from tabyard.browser.launcher import may_fall_back, namespace_problem
from tabyard.browser.memory import memory_guard
from tabyard.browser.programs import find_program, find_tool
from tabyard.browser.requirements import namespace_advice, version_problem
from tabyard.browser.sandbox.process import shared_memory_is_small
from tabyard.browser.video.encoder import Encoder
from tabyard.cli.doctor.finding import Finding
from tabyard.cli.doctor.sandbox import check_sandbox
from tabyard.core.settings import MB, Isolation, Settings
from tabyard.core.spec import Kind

GOOGLE_CHROME = "google-chrome-stable"

_NAMESPACE_TOOLS = {"bwrap": "bubblewrap", "ip": "iproute2", "nft": "nftables"}
_SCRIPTS = {
    "Arabic": "ar",
    "Armenian": "hy",
    "Bengali": "bn",
    "Burmese": "my",
    "Devanagari": "hi",
    "Ethiopic": "am",
    "Georgian": "ka",
    "Gujarati": "gu",
    "Gurmukhi": "pa",
    "Hebrew": "he",
    "Kannada": "kn",
    "Khmer": "km",
    "Lao": "lo",
    "Malayalam": "ml",
    "Odia": "or",
    "Sinhala": "si",
    "Tamil": "ta",
    "Telugu": "te",
    "Thai": "th",
}
# For each package, what fontconfig must find for each script.
_FONTS = (
    ("Latin fonts", {"Latin": ":lang=en", "Cyrillic": ":lang=ru", "Greek": ":lang=el"}, "fonts-liberation"),
    ("CJK fonts", {"Chinese": ":lang=zh-cn", "Japanese": ":lang=ja", "Korean": ":lang=ko"}, "fonts-noto-cjk"),
    ("Other scripts", {name: f":lang={code}" for name, code in _SCRIPTS.items()}, "fonts-noto-core"),
    ("Emoji fonts", {"emoji": ":charset=1f600:color=true"}, "fonts-noto-color-emoji"),
)
_LEAST_DISK_MB = 1024
_ANSWER_SECONDS = 30


def examine(settings: Settings) -> list[Finding]:
    findings = [check_chrome(settings), check_shell(settings), check_ffmpeg(settings)]
    if sys.platform == "linux":
        findings += [
            *(check_font(*font) for font in _FONTS),
            _check_tool("Xvfb", "xvfb", "Sessions with headless: false are refused."),
            _check_tool("certutil", "libnss3-tools", "Sessions with caCertificates are refused."),
            _check_tool(
                "chromedriver", "chromium-driver", "Selenium is refused.", is_packaged=not _is_ubuntu()
            ),
            _check_shared_memory(),
        ]
    findings.append(check_namespaces(settings))
    if all(finding.status != "failed" for finding in findings):
        findings.append(asyncio.run(check_sandbox(settings)))
    return [
        *findings,
        check_disk("Data folder", settings.data_dir, "--data-dir"),
        check_disk("Browser folders", Path(tempfile.gettempdir()), "TMPDIR"),
        _check_memory_guard(settings),
    ]


def check_chrome(settings: Settings) -> Finding:
    program = find_program(Kind.HEADLESS, settings)
    if program and not _is_snap(program):
        return _check_runs("Chrome", program, "--chrome", "failed")
    if program:
        detail = "This Chromium is a snap, which cannot be confined or use a browser's private folder."
    else:
        detail = f"There is no program at {settings.chrome}." if settings.chrome else "Not installed."
    if settings.chrome:
        return Finding("Chrome", "failed", detail, "Correct --chrome or TABYARD_CHROME, or leave it out.")
    advice = "Install Chrome or Chromium, or name one with --chrome."
    return Finding("Chrome", "failed", detail, advice, (GOOGLE_CHROME if _is_ubuntu() else "chromium",))


def check_shell(settings: Settings) -> Finding:
    name = "Headless shell"
    if program := find_program(Kind.SHELL, settings):
        return _check_runs(name, program, "--chrome-shell", "warning")
    if settings.chrome_shell:
        advice = "Correct --chrome-shell or TABYARD_CHROME_SHELL, or leave it out."
        return Finding(name, "warning", f"There is no program at {settings.chrome_shell}.", advice)
    detail = "Not installed. Quick actions use full Chrome, and sessions of kind shell are refused."
    advice = "Install chrome-headless-shell, and put it on PATH or name it with --chrome-shell."
    return Finding(name, "warning", detail, advice, () if _is_ubuntu() else ("chromium-headless-shell",))


def check_ffmpeg(settings: Settings) -> Finding:
    encoder = Encoder(settings)
    if problem := asyncio.run(encoder.problem()):
        detail = f"{problem} It is optional: only sessions with video are refused."
        if settings.ffmpeg or find_tool(encoder.program):
            return Finding("ffmpeg", "warning", detail, "Name a build that has libx264 with --ffmpeg.")
        return Finding("ffmpeg", "warning", detail, packages=("ffmpeg",))
    return Finding("ffmpeg", "ok", f"{find_tool(encoder.program)}, which only video needs")


def check_font(name: str, patterns: dict[str, str], package: str) -> Finding:
    lister = find_tool("fc-list")
    missing = [
        each for each, pattern in patterns.items() if not (lister and _output(lister, pattern, "family"))
    ]
    if not missing:
        return Finding(name, "ok", ", ".join(patterns))
    detail = f"None found for {', '.join(missing)}. Such text is drawn as empty boxes."
    return Finding(name, "warning", detail, packages=(package,) if lister else ("fontconfig", package))


def check_namespaces(settings: Settings) -> Finding:
    name = "Namespaces"
    if settings.isolation is Isolation.PROCESS:
        return Finding(name, "ok", "Not used, since process isolation was asked for.")
    problem = asyncio.run(namespace_problem())
    if problem is None:
        return Finding(name, "ok", "Browsers can be confined.")
    missing = tuple(package for tool, package in _NAMESPACE_TOOLS.items() if not find_tool(tool))
    return Finding(
        name,
        "warning" if may_fall_back(settings) else "failed",
        f"Only process isolation works, which lets a key's holder read this user's files: {problem}.",
        None if missing and sys.platform == "linux" else namespace_advice(),
        missing,
    )


def check_disk(name: str, folder: Path, setting: str) -> Finding:
    folder = folder.absolute()
    try:
        nearest = next(path for path in (folder, *folder.parents) if path.exists())
        tempfile.TemporaryFile(dir=nearest).close()
    except OSError as error:
        return Finding(name, "failed", f"Cannot write in {folder}: {error.strerror}.", f"Change {setting}.")
    free = shutil.disk_usage(nearest).free // MB
    detail = f"{free:,} MB free for {folder}"
    if free < _LEAST_DISK_MB:
        return Finding(name, "warning", detail, f"Free at least {_LEAST_DISK_MB:,} MB, or change {setting}.")
    return Finding(name, "ok", detail)


def _check_shared_memory() -> Finding:
    if not shared_memory_is_small():
        return Finding("Shared memory", "ok", "/dev/shm is large enough.")
    detail = "/dev/shm is small. Confined browsers have their own; under process isolation they use the disk."
    return Finding("Shared memory", "ok", detail, "To enlarge it in Docker, pass --shm-size=2g.")


def _check_memory_guard(settings: Settings) -> Finding:
    guard = memory_guard()
    detail = f"A {guard} ends a browser that passes {settings.session_memory_mb:,} MB."
    advice = "For a limit that the kernel enforces, run the server in a systemd unit with Delegate=yes."
    could_be_better = guard == "watchdog" and sys.platform == "linux"
    return Finding("Memory guard", "ok", detail, advice if could_be_better else None)


def _check_tool(name: str, package: str, consequence: str, *, is_packaged: bool = True) -> Finding:
    if found := find_tool(name):
        return Finding(name, "ok", str(found))
    advice = None if is_packaged else f"Put the {name} of your Chrome's version on PATH."
    return Finding(name, "warning", f"Not installed. {consequence}", advice, (package,) * is_packaged)


def _check_runs(name: str, program: Path, flag: str, otherwise: Literal["warning", "failed"]) -> Finding:
    if version := _output(program, "--version"):
        if problem := version_problem(version):
            return Finding(name, otherwise, problem, f"Update {program}, or name another with {flag}.")
        return Finding(name, "ok", f"{version} at {program}")
    advice = f"Run it yourself to see why. Reinstall it, or name another with {flag}."
    return Finding(name, otherwise, f"{program} does not answer to --version.", advice)


def _output(*command: str | Path) -> str:
    """Empty if the program fails."""
    try:
        done = subprocess.run(command, capture_output=True, timeout=_ANSWER_SECONDS, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace").strip()


def _is_snap(program: Path) -> bool:
    """A snap's command is a link to `snap`. Ubuntu's chromium-browser is a script that runs that command."""
    wrapper = program == Path("/usr/bin/chromium-browser") and _is_ubuntu()
    return wrapper or program.name == "snap" or program.is_relative_to("/snap")


def _is_ubuntu() -> bool:
    try:
        release = platform.freedesktop_os_release()
    except OSError:
        return False
    return "ubuntu" in (release["ID"], *release.get("ID_LIKE", "").split())
