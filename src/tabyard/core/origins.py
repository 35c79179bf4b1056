"""Parses web origins, and spells them as Chrome does."""

import ipaddress
import re
from collections.abc import Iterable
from urllib.parse import urlsplit

import idna

from tabyard.core.context import origins_of

_NAMED = 3
_HOST_NAME = re.compile(r"[a-z0-9_-]+(\.[a-z0-9_-]+)*\.?")


def origin_of(site: str) -> str:
    """The origin of a site's URL, spelled as Chrome spells it."""
    advice = "give an http or https URL with no credentials, query or hash, such as https://shop.example"
    try:
        url = urlsplit(site)
        host, port = canonical_host(url.hostname or ""), url.port
    except ValueError:
        raise ValueError(advice) from None
    if url.scheme not in ("http", "https") or "@" in url.netloc or port == 0 or re.search(r"[?#\s]", site):
        raise ValueError(advice)
    return origins_of(f"{url.scheme}://{host}" + (f":{port}" if port else ""))[0]


def exact_origin(text: str) -> str:
    try:
        if urlsplit(text).path in ("", "/"):
            return origin_of(text)
    except ValueError:
        pass
    raise ValueError(
        "give an exact http or https origin, with no path or wildcard, such as https://shop.example"
    )


def naming(sites: Iterable[str]) -> str:
    """The first few of some origins, hosts or storage keys, for a sentence."""
    names = sorted({site.partition("/^")[0].removesuffix("/") for site in sites})
    return ", ".join(names[:_NAMED]) + (f" and {len(names) - _NAMED} more" if len(names) > _NAMED else "")


def canonical_host(host: str) -> str:
    if ":" in host:
        return f"[{ipaddress.IPv6Address(host.strip('[]'))}]"
    host = host.lower() if host.isascii() else idna.encode(host, uts46=True).decode()
    if not _HOST_NAME.fullmatch(host):
        raise ValueError("not a host name")
    # Chrome reads a name that ends in a number as an address.
    return str(ipaddress.IPv4Address(host)) if host.rpartition(".")[2].isdigit() else host
