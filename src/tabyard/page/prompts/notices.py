"""Passes on what became of each of Chrome's prompts, and knows which kinds someone else answers."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from enum import StrEnum
from typing import Literal

from tabyard.page.timeline.allowance import Allowance

_MAX_MESSAGE = 400


class PromptType(StrEnum):
    EXTERNAL_LINK = "externalLink"
    HTTP_AUTHENTICATION = "httpAuthentication"
    PASSKEY = "passkey"
    IDENTITY = "identity"
    PERMISSION = "permission"
    FILE_CHOOSER = "fileChooser"
    SAVE_FILE = "saveFile"
    PRINT = "print"
    DEVICE = "device"
    SCREEN_SHARING = "screenSharing"
    PAYMENT = "payment"
    EYE_DROPPER = "eyeDropper"


Outcome = Literal["dismissed", "denied", "answered"]


@dataclass(frozen=True)
class Prompt:
    tab_id: str
    type: PromptType
    outcome: Outcome
    message: str


class Prompts:
    def __init__(self) -> None:
        self.on_claims_changed: Callable[[], None] = lambda: None
        self._listeners: list[Callable[[Prompt], None]] = []
        self._claims: set[tuple[object, PromptType]] = set()
        self._allowance = Allowance(5, 100)

    def tell(self, tab_id: str, kind: PromptType, outcome: Outcome, message: str) -> None:
        if self._allowance.take():
            prompt = Prompt(tab_id, kind, outcome, message[:_MAX_MESSAGE].encode(errors="replace").decode())
            for listener in self._listeners:
                listener(prompt)

    @contextlib.contextmanager
    def listening(self, listener: Callable[[Prompt], None]) -> Iterator[None]:
        self._listeners.append(listener)
        try:
            yield
        finally:
            self._listeners.remove(listener)

    def claim(self, claimant: object, kind: PromptType) -> None:
        """A client or a person answers this kind from now on, so the server does not."""
        if (claimant, kind) not in self._claims:
            self._claims.add((claimant, kind))
            self.on_claims_changed()

    def release(self, claimant: object) -> None:
        self._claims = {each for each in self._claims if each[0] is not claimant}
        self.on_claims_changed()

    def is_claimed(self, kind: PromptType) -> bool:
        return any(claimed is kind for _, claimed in self._claims)
