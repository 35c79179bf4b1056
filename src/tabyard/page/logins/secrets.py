"""Remembers the secrets that one browser has been given, and those that were typed into its pages."""

import time
from collections import deque
from collections.abc import Iterable
from importlib import resources

from tabyard.page.logins.masking import Masker, Secret, Step

SECRET_FIELDS = (resources.files(__package__) / "secret_fields.js").read_text("utf-8")
"""The script that finds them in a page."""
_LONGEST_SECRET = 256
_MAX_TYPED = 128
_MAX_STEPS = 256
_STEP_SECONDS = 15


class Secrets:
    def __init__(self) -> None:
        self._given: dict[str, Secret] = {}
        self._typed: dict[str, tuple[Secret, list[float]]] = {}
        """Each with the times at which a field came to hold it."""
        self._steps: deque[Step] = deque(maxlen=_MAX_STEPS)

    def add(self, secrets: Iterable[str]) -> None:
        """Mask these in every event that is not stored yet."""
        self._given |= {text: Secret(text) for text in secrets if text}

    def notice(self, text: str, before: str = "") -> None:
        """What a secret's field holds just now, and what it held before that."""
        if text and (text.startswith(before) or before.startswith(text)) and before in self._typed:
            self._pass(before)
        if text.strip() and len(text) <= _LONGEST_SECRET:
            secret, times = self._typed.pop(text, (Secret(text), []))
            self._typed[text] = (secret, [*times[-_MAX_TYPED:], time.time()])
        if len(self._typed) > _MAX_TYPED:
            del self._typed[next(iter(self._typed))]

    def typed(self) -> list[str]:
        """For the session's next browser, which is given its credentials afresh."""
        return [text for text in self._typed if text not in self._given]

    def restore(self, typed: Iterable[str]) -> None:
        for text in typed:
            self.notice(text)

    def masker(self) -> Masker:
        """For the events that are about to be stored."""
        steps = list(self._steps)
        while self._steps and self._steps[0].until < time.time() - _STEP_SECONDS:
            self._steps.popleft()
        return Masker([*self._given.values(), *(secret for secret, _ in self._typed.values())], steps)

    def _pass(self, text: str) -> None:
        """It was only a step on the way to a secret, unless another field holds it too."""
        secret, times = self._typed[text]
        self._steps.append(Step(secret, times.pop(), time.time()))
        if not times:
            del self._typed[text]
