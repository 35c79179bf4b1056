"""Turns a PostgreSQL URL, as hosted services hand them out, into asyncpg's arguments.

asyncpg knows only some of libpq's options, and sends the others to the server as settings.
"""

import os
import ssl
from pathlib import Path
from typing import Any
from urllib.parse import parse_qsl, urlencode

CERTIFICATE_ADVICE = (
    ". With sslmode=verify-full or channel_binding=require the server's certificate is checked. "
    "If your own authority signed it, name that with sslrootcert=FILE."
)
_CONNECT_SECONDS = 5
# Tuning for libpq, Prisma, node-postgres and Supabase's pooler. None of it bears on safety.
_FOR_OTHER_CLIENTS = frozenset(
    {
        *("keepalives", "keepalives_idle", "keepalives_interval", "keepalives_count", "tcp_user_timeout"),
        *("fallback_application_name", "load_balance_hosts", "sslcompression", "sslsni"),
        *("connection_limit", "pool_timeout", "socket_timeout", "statement_cache_size", "pgbouncer"),
        *("uselibpqcompat", "supa"),
    }
)
_OTHER_NAMES = {
    ("ssl", "true"): {"sslmode": "require"},
    ("ssl", "false"): {"sslmode": "disable"},
    ("sslmode", "no-verify"): {"sslmode": "require"},
    ("sslaccept", "strict"): {"sslmode": "verify-full"},
    ("sslaccept", "accept_invalid_certs"): {},
    ("gssencmode", "disable"): {},
    ("gssencmode", "prefer"): {},
    ("channel_binding", "disable"): {},
    ("channel_binding", "prefer"): {},
    # asyncpg cannot bind the password's exchange to the channel. A checked certificate stops the same attack.
    ("channel_binding", "require"): {"sslmode": "verify-full"},
    ("sslrootcert", "system"): {"sslmode": "verify-full"},
}
_MODES = ("disable", "allow", "prefer", "require", "verify-ca", "verify-full")


def connect_arguments(url: str) -> dict[str, Any]:
    """Raises ValueError for an option that cannot be honoured. It may read certificates from the disk."""
    address, _, query = url.partition("?")
    options: dict[str, str] = {}
    modes = []
    for pair in parse_qsl(query):
        given = _OTHER_NAMES.get(pair, {} if pair[0] in _FOR_OTHER_CLIENTS else dict([pair]))
        options |= given
        modes += [given["sslmode"]] if "sslmode" in given else []
    if unknown := set(modes) - set(_MODES):
        raise ValueError(f"sslmode={unknown.pop()} is not one of {', '.join(_MODES)}")
    if modes:
        options["sslmode"] = max(modes, key=_MODES.index)
    if "schema" in options:
        options["search_path"] = options.pop("schema")
    seconds = options.pop("connect_timeout", "0")
    if not seconds.isdecimal():
        raise ValueError("connect_timeout must be a whole number of seconds")
    arguments: dict[str, Any] = {"timeout": int(seconds) or _CONNECT_SECONDS}
    if options.get("sslmode") == "verify-full" and not _names_an_authority(options):
        arguments["ssl"] = context = ssl.create_default_context()
        if "sslcert" in options:
            context.load_cert_chain(options["sslcert"], options.get("sslkey"), options.get("sslpassword"))
    return arguments | {"dsn": f"postgresql://{address.partition('://')[2]}?{urlencode(options)}"}


def _names_an_authority(options: dict[str, str]) -> bool:
    is_in_home = Path("~/.postgresql/root.crt").expanduser().exists()
    return "sslrootcert" in options or "PGSSLROOTCERT" in os.environ or is_in_home
