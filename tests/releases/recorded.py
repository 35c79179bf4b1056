"""Where each release is recorded, and the surroundings in which its data is made and opened."""

import contextlib
import json
import os
import re
from pathlib import Path

from tests.support.credentials import FORM
from tests.support.profiles import add_login
from tests.support.server import running
from tests.support.site import Site

FOLDER = Path(__file__).parent
RELEASES = sorted(path.parent for path in FOLDER.glob("*/data.json"))

# Saved state belongs to an origin, so the site's names and port can never change. Its address is free to.
PORT = 17421
ORIGIN, OTHER_ORIGIN = f"http://a.test:{PORT}", f"http://b.test:{PORT}"
# Nothing may expire. A deadline is stored when it is set, and a retention is applied when data is read.
CENTURY = 100 * 365 * 86400
LIFETIMES = dict.fromkeys(
    (
        "hibernation_seconds",
        "file_retention_seconds",
        "profile_retention_seconds",
        "recording_retention_seconds",
        "timeline_retention_seconds",
    ),
    CENTURY,
)


def read(release, name):
    return json.loads((release / f"{name}.json").read_text(encoding="utf-8"))


@contextlib.contextmanager
def serving(folder, **settings):
    """A server on `folder`/data, and the site, at a loopback address that is this process's alone."""
    address = "127." + ".".join(map(str, (os.getpid() | 1 << 23).to_bytes(3, "big")))
    network = {"resolve": f"*.test={address}", "allow_private": f"{address}/32"}
    with (
        Site(address=address, port=PORT) as site,
        running(folder, warm=0, **network, **LIFETIMES, **settings) as server,
    ):
        add_login(site).pages |= {"/form": FORM, "/enter": "<h1>Welcome</h1>"}
        yield server, site


def portable(text, server):
    """JSON without the server's own port, or the last use of the key that is asking."""
    text = re.sub(r'"last_used_at":"[^"]+"(?=,"links_withdrawn_at")', '"last_used_at":null', text)
    return json.loads(text.replace(server.url.partition("://")[2], "SERVER"))
