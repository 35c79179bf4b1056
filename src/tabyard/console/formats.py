"""Formats times, sizes and money for the dashboard's pages."""

from collections import Counter
from collections.abc import Callable, Sequence
from datetime import datetime
from decimal import Decimal

from tabyard.console.wording import field_label, reworded
from tabyard.core.ids import now
from tabyard.credentials.model import DEFAULT_NAMESPACE, Credential
from tabyard.profiles.model import Profile
from tabyard.sessions.model import Session

_SIGNS = {"USD": "$", "EUR": "€", "GBP": "£", "JPY": "¥"}
_SPANS = (("day", 86400), ("hour", 3600), ("minute", 60))


def money(amount: Decimal, currency: str) -> str:
    """A short session costs less than a cent, so small amounts get more places."""
    sign = _SIGNS.get(currency, f"{currency} ")
    if 0 < amount < Decimal("0.0001"):
        return f"<{sign}0.0001"
    return f"{sign}{amount:.4f}" if 0 < amount < Decimal("0.01") else f"{sign}{amount:,.2f}"


def duration(milliseconds: float) -> str:
    minutes, seconds = divmod(int(milliseconds // 1000), 60)
    hours, minutes = divmod(minutes, 60)
    parts = ((hours, "h"), (minutes, "m")) if hours else ((minutes, "m"), (seconds, "s"))
    return " ".join(f"{count:,}{unit}" for count, unit in parts if count) or "0s"


def size(count: float) -> str:
    for power, unit in ((4, "TiB"), (3, "GiB"), (2, "MiB"), (1, "KiB")):
        if count >= 1024**power:
            return f"{count / 1024**power:.1f}".removesuffix(".0") + f" {unit}"
    return f"{count:.0f} B"


def number(count: float) -> str:
    return f"{count:,.0f}"


def relative(moment: datetime) -> str:
    seconds = (now() - moment).total_seconds()
    for unit, length in _SPANS:
        if abs(seconds) >= length * 0.99:
            count = round(abs(seconds) / length)
            apart = f"{count} {unit}{'s' * (count > 1)}"
            return f"{apart} ago" if seconds > 0 else f"in {apart}"
    return "just now" if seconds >= 0 else "in under a minute"


def span(seconds: int) -> str:
    """In the largest unit that says it exactly."""
    unit, length = next((each for each in _SPANS if seconds and seconds % each[1] == 0), ("second", 1))
    return f"{seconds // length:,} {unit}{'s' * (seconds != length)}"


def words(code: str) -> str:
    """Turns an identifier into words. `key.revoked` becomes "Key revoked"."""
    return code.replace(".", " ").replace("_", " ").capitalize()


def told_apart(profiles: Sequence[Profile]) -> list[tuple[str, str]]:
    """Each profile's ID and label. One whose name is not its own alone also shows its site and ID."""
    names = Counter(profile.name for profile in profiles)

    def label(profile: Profile) -> str:
        if profile.name and names[profile.name] == 1:
            return profile.name
        return " · ".join(filter(None, (profile.name or "Browser profile", profile.site, profile.id[:8])))

    return [(profile.id, label(profile)) for profile in profiles]


def described(thing: Session | Profile) -> str:
    """For the audit log, where a name alone could be that of several."""
    return f"{thing.name} ({thing.id})" if thing.name else thing.id


def credential_label(credential: Credential) -> str:
    """No two have the same origin and namespace, so no two have the same label."""
    namespace = None if credential.namespace == DEFAULT_NAMESPACE else f"in {credential.namespace}"
    return " · ".join(filter(None, (credential.label, credential.username, credential.origin, namespace)))


FILTERS: dict[str, Callable[..., object]] = {
    each.__name__: each
    for each in (
        money,
        duration,
        size,
        number,
        relative,
        span,
        words,
        told_apart,
        credential_label,
        field_label,
        reworded,
    )
}
