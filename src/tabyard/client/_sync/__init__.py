"""The blocking client. scripts/clients writes every other file here from its twin in _async."""

from collections.abc import Callable
from typing import Any


def called(callback: Callable[[Any], object], value: object) -> None:
    callback(value)
