"""What a new browser finds in its folder: preferences, and the roots that it should trust."""

import base64
import json
import ssl
import subprocess
from collections.abc import Sequence
from pathlib import Path

from tabyard.browser.flags import PREFERENCES
from tabyard.browser.programs import find_tool
from tabyard.core.errors import INVALID_REQUEST, NOT_SERVED_HERE
from tabyard.core.spec import Kind

_CERTUTIL_SECONDS = 20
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
    if kind is Kind.SHELL:
        if roots:
            _trust_through_nss(folder / "home/.pki/nssdb", roots)
        return
    # The preference behind Chrome's CACertificates policy.
    trust = {"certificates": {"ca_certificates": [base64.b64encode(root).decode() for root in roots]}}
    (folder / "profile/Default").mkdir()
    (folder / "profile/Default/Preferences").write_text(json.dumps(PREFERENCES | trust))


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
