"""Defines the meters that measure usage, and the account that pays for it."""

from dataclasses import dataclass
from decimal import Decimal
from enum import StrEnum
from fractions import Fraction

from tabyard.accounts.callers import Caller
from tabyard.core.errors import INVALID_REQUEST

ERASED_SESSIONS = "erased"
"""Takes the place of a session's ID in its charges once it is erased."""

_PLACES = 9
_MOST = 10**12
SMALLEST_AMOUNT = Decimal(1).scaleb(-_PLACES)


class Meter(StrEnum):
    AWAKE_MS = "awake_ms"
    QUICK_ACTIONS = "quick_actions"
    MANAGED_PROXY_BYTES = "managed_proxy_bytes"
    EGRESS_BYTES = "egress_bytes"
    CREDITS = "credits"
    INPUT_TOKENS = "input_tokens"
    OUTPUT_TOKENS = "output_tokens"


PRICED_BY: dict[Meter, tuple[str, int]] = {
    Meter.AWAKE_MS: ("session_hour", 3_600_000),
    Meter.QUICK_ACTIONS: ("thousand_quick_actions", 1000),
    Meter.MANAGED_PROXY_BYTES: ("managed_proxy_gib", 2**30),
    Meter.EGRESS_BYTES: ("egress_gib", 2**30),
    Meter.CREDITS: ("credit", 1),
    Meter.INPUT_TOKENS: ("million_input_tokens", 10**6),
    Meter.OUTPUT_TOKENS: ("million_output_tokens", 10**6),
}
"""The name of each meter's price, and the quantity that it buys."""


@dataclass(frozen=True)
class Account:
    organisation_id: str
    project_id: str
    key_id: str
    session_id: str | None = None

    @classmethod
    def of(cls, caller: Caller, session_id: str | None = None) -> "Account":
        """A child key spends its ancestor's budget."""
        return cls(caller.organisation_id, caller.project_id, caller.root_id or caller.key_id, session_id)


def cost(meter: Meter, quantity: int, price: str) -> Fraction:
    return Fraction(price) * quantity / PRICED_BY[meter][1]


def money(amount: Fraction) -> Decimal:
    return Decimal(round(amount * 10**_PLACES)).scaleb(-_PLACES)


def written(amount: Decimal) -> str:
    """Writes a decimal as text. It has no exponent and no trailing zeros."""
    return f"{amount.normalize():zf}"


def check_amount(amount: Decimal, param: str) -> None:
    if not (amount.is_finite() and 0 <= amount <= _MOST and amount == round(amount, _PLACES)):
        message = f"{param} must be from 0 to {_MOST:,}, with at most {_PLACES} decimal places."
        raise INVALID_REQUEST(message, param=param)
