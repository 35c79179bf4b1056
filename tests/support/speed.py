"""A pytest plugin that spares the suite work which no test is about."""

import gc
import os
import sys
import tempfile

import pytest
import structlog

_MEMORY = "/dev/shm"
_ROOM_NEEDED = 4 * 2**30
_LONGEST = ("tests/faults/", "tests/cluster/", "tests/sessions/", "tests/bad_input/")


def _memory_will_do():
    """A container's is often small, and may not let tests run the scripts that they write."""
    if not os.access(_MEMORY, os.W_OK):
        return False
    disk = os.statvfs(_MEMORY)
    return disk.f_bavail * disk.f_frsize > _ROOM_NEEDED and not disk.f_flag & os.ST_NOEXEC


def pytest_configure():
    # Without bytecode, every process that a test starts would compile Tabyard again.
    os.environ.pop("PYTHONDONTWRITEBYTECODE", None)
    sys.dont_write_bytecode = False
    # The default renderer spends seconds on the local variables of each traceback that is logged.
    plain = structlog.dev.ConsoleRenderer(colors=False, exception_formatter=structlog.dev.plain_traceback)
    structlog.configure(processors=[structlog.processors.add_log_level, plain])
    # Each new Chrome creates and syncs some hundred files.
    if "TMPDIR" not in os.environ and _memory_will_do():
        os.environ["TMPDIR"] = tempfile.tempdir = _MEMORY


@pytest.hookimpl(wrapper=True)
def pytest_collection():
    """What collection imports lasts to the end, so the garbage collector need never walk it."""
    gc.disable()
    try:
        return (yield)
    finally:
        gc.freeze()
        gc.enable()


@pytest.hookimpl(trylast=True)
def pytest_collection_modifyitems(config, items):
    """Workers take the long files first and the quick ones last, so that they finish together."""
    if hasattr(config, "workerinput"):
        slow = {item.path for item in items if item.get_closest_marker("slow")}
        items.sort(key=lambda item: (item.path not in slow, not item.nodeid.startswith(_LONGEST)))
