"""The stored form of a timeline's events: a version byte, then zlib over JSON, and all of it sealed."""

import json
import zlib
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

from tabyard.page.logins.masking import Masker
from tabyard.page.timeline.buffer import Event, Tier, tier_of
from tabyard.store.keyring import Keyring
from tabyard.store.sealing import DATA_DAMAGED

_VERSION = b"\x01"
_ROW_BYTES = 200


@dataclass(frozen=True)
class Segment:
    tier: Tier
    events: int
    size: int
    sealed: bytes


def pack(events: Sequence[Event], masker: Masker, keyring: Keyring, binding: str) -> list[Segment]:
    """A segment for each tier. Each event keeps its place among all of them."""
    tiers: dict[Tier, list[Any]] = defaultdict(list)
    for place, event in enumerate(masker.events(events)):
        tiers[tier_of(event)].append([place, event])
    segments = []
    for tier, own in tiers.items():
        text = json.dumps({"events": own}, ensure_ascii=False, separators=(",", ":"))
        plain = text.encode(errors="replace")  # A page's text may hold half a character.
        sealed = keyring.seal(_VERSION + zlib.compress(plain, 3), binding)
        segments.append(Segment(tier, len(own), len(plain) + _ROW_BYTES, sealed))
    return segments


def unpack(sealed: bytes, keyring: Keyring, binding: str) -> list[tuple[int, Event]]:
    """Each event with its place in its write."""
    packed = keyring.unseal(sealed, binding)
    if packed[:1] != _VERSION:
        raise DATA_DAMAGED("The timeline was written by a newer Tabyard.")
    events: list[tuple[int, Event]] = json.loads(zlib.decompress(packed[1:]))["events"]
    return events


def binding_of(project_id: str, session_id: str) -> str:
    return f"timelines/{project_id}/{session_id}"
