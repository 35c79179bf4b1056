"""Prepares a new browser's folder with preferences and the root certificates that it should trust."""

import base64
import contextlib
import itertools
import json
import ssl
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tabyard.browser.flags import PREFERENCES
from tabyard.browser.programs import find_tool
from tabyard.cdp import Json
from tabyard.core.errors import INVALID_REQUEST, NOT_SERVED_HERE
from tabyard.core.spec import Kind
from tabyard.core.user_data import PROFILE, SQLITE_LOCAL_STORAGE

OWN_PROGRAMS = "home/bin"
_CERTUTIL_SECONDS = 20
_NEVER_INHERITED = ("download", "extensions", "pinned_tabs", "proxy", "session")
_SQLITE_INDEXED_DB = "IdbSqliteOnDiskRollout:stage/UseSqliteForNewStores"
_SQLITE_WEB_STORAGE = (
    "DomStorageSqliteNewDatabases:DomStorageSqliteNewDatabasesStage/UseSqliteForNewDatabases"
)
_BEGIN, _END = "-----BEGIN CERTIFICATE-----", "-----END CERTIFICATE-----"


def read_roots(ca_certificates: Sequence[str]) -> list[bytes]:
    """The certificates as DER. One entry may be a bundle of several."""
    roots = []
    for index, pem in enumerate(ca_certificates):
        try:
            found = [base64.b64decode(block.partition(_END)[0]) for block in pem.split(_BEGIN)[1:]]
            ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT).load_verify_locations(cadata=b"".join(found))
        except (ssl.SSLError, ValueError):
            raise INVALID_REQUEST(
                f"caCertificates[{index}] is not a certificate in PEM form.", param="caCertificates"
            ) from None
        roots += found
    return roots


def prepare_profile(folder: Path, kind: Kind, roots: Sequence[bytes]) -> None:
    _keep_links_in_chrome(folder / OWN_PROGRAMS)
    if kind is Kind.SHELL:
        if roots:
            _trust_through_nss(folder / "home/.pki/nssdb", roots)
        return
    # The preference behind Chrome's CACertificates policy.
    trust = {"certificates": {"ca_certificates": [base64.b64encode(root).decode() for root in roots]}}
    file = folder / "profile/Default/Preferences"
    file.parent.mkdir(exist_ok=True)
    file.write_text(json.dumps(_merged(_saved_preferences(file), PREFERENCES) | trust))


def storage_features(folder: Path) -> list[str]:
    """Chrome is moving site storage to SQLite, and without these it takes such a store for empty.

    They are on only where the profile needs them, since what they then make an older Chrome cannot read.
    """
    profile = folder / "profile" / PROFILE
    stores = itertools.chain(profile.glob("IndexedDB/*"), profile.glob("WebStorage/*/IndexedDB/*"))
    needed = {
        _SQLITE_INDEXED_DB: any("indexeddb." not in store.name for store in stores),
        _SQLITE_WEB_STORAGE: (folder / "profile" / SQLITE_LOCAL_STORAGE).exists(),
    }
    return [feature for feature, is_needed in needed.items() if is_needed]


def _keep_links_in_chrome(programs: Path) -> None:
    """Chrome asks xdg-settings whether it is itself the program for a link such as tel:.

    If so it drops the link. Otherwise it would start that program, or show a prompt that swallows all input.
    """
    programs.mkdir(parents=True, exist_ok=True)
    (programs / "xdg-settings").write_text("#!/bin/sh\necho yes\n")
    (programs / "xdg-settings").chmod(0o755)


def _saved_preferences(file: Path) -> Json:
    """A profile's own settings. Chrome too starts afresh from a file that it cannot read."""
    with contextlib.suppress(OSError, ValueError, RecursionError):
        if isinstance(saved := json.loads(file.read_bytes()), dict):
            return {name: value for name, value in saved.items() if name not in _NEVER_INHERITED}
    return {}


def _merged(under: object, over: Json) -> Json:
    base = under if isinstance(under, dict) else {}
    return base | {k: _merged(base.get(k), v) if isinstance(v, dict) else v for k, v in over.items()}


def _trust_through_nss(database: Path, roots: Sequence[bytes]) -> None:
    """The shell reads no preferences."""
    certutil = find_tool("certutil")
    if certutil is None:
        raise NOT_SERVED_HERE(
            "caCertificates in a shell browser needs certutil (libnss3-tools). Use the headless kind.",
            param="caCertificates",
        )
    database.mkdir(parents=True)

    def run(*arguments: str, root: bytes = b"") -> None:
        command = [str(certutil), "-d", f"sql:{database}", *arguments]
        subprocess.run(command, input=root, capture_output=True, check=True, timeout=_CERTUTIL_SECONDS)

    run("-N", "--empty-password")
    for index, root in enumerate(roots):
        run("-A", "-n", f"root {index}", "-t", "CP,,", root=root)
