"""How pages write times, sizes and money."""

from collections.abc import Callable
from datetime import datetime
from decimal import Decimal

from tabyard.core.ids import now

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
            span = f"{count} {unit}{'s' * (count > 1)}"
            return f"{span} ago" if seconds > 0 else f"in {span}"
    return "just now" if seconds >= 0 else "in under a minute"


def words(code: str) -> str:
    """`key.revoked` becomes "Key revoked"."""
    return code.replace(".", " ").replace("_", " ").capitalize()


FILTERS: dict[str, Callable[..., str]] = {
    each.__name__: each for each in (money, duration, size, number, relative, words)
}
