"""Explains why Chrome would refuse to set a cookie, since Chrome itself gives no reason."""

from tabyard.core.context import Cookie

_MAX_BYTES = 4096
_MAX_PATH_BYTES = 1024
_PREFIXES = ("__host-", "__secure-", "__http-")


def broken_rule(cookie: Cookie) -> str | None:
    """The first rule that the cookie breaks, as a sentence that never quotes its value."""
    name, text, path = cookie.name.lower(), cookie.name + cookie.value, cookie.path or "/"
    secure = cookie.secure or (cookie.url or "").startswith("https:")
    host_wide = path == "/" and not (cookie.domain or "").startswith(".")
    rules = {
        "Its name and value are both empty.": not text,
        f"Its name and value are over {_MAX_BYTES} bytes.": len(text.encode(errors="replace")) > _MAX_BYTES,
        "Its name, value or path has a semicolon or a control character.": any(
            character in ";\x7f" or character < " " for character in text + path
        ),
        "Its name, value or path starts or ends with a space.": any(
            part != part.strip(" ") for part in (cookie.name, cookie.value, path)
        ),
        "Its name has an equals sign.": "=" in name,
        "It has no name, and part of its value would be read as one.": (
            not name and ("=" in cookie.value or cookie.value.lower().startswith(_PREFIXES))
        ),
        "A __Host- cookie needs secure, the path / and a domain with no leading dot.": (
            name.startswith("__host-") and not (secure and host_wide)
        ),
        "A __Secure- cookie needs secure.": name.startswith("__secure-") and not secure,
        "An __Http- or __Host-Http- cookie needs secure and httpOnly.": (
            name.startswith(("__http-", "__host-http-")) and not (secure and cookie.http_only)
        ),
        "A cookie with sameSite None needs secure.": cookie.same_site == "None" and not secure,
        "A cookie with a partitionKey needs secure.": cookie.partition_key and not secure,
        "Its path must start with /.": not path.startswith("/"),
        f"Its path is over {_MAX_PATH_BYTES} bytes.": len(path.encode(errors="replace")) > _MAX_PATH_BYTES,
    }
    return next((rule for rule, broken in rules.items() if broken), None)
