"""Holds the pictures that wait to be encoded, within a bound, and says how long each is shown."""

from tabyard.browser.video.encoder import FRAME_RATE

MAX_WAITING = 60
LONGEST_FRAME_MS = 1000
"""A picture that lasts longer is repeated, since some players skip a long frame when they seek."""
_SHORTEST_FRAME_MS = 800 // FRAME_RATE


class Pictures:
    """Times are milliseconds since recording began."""

    def __init__(self) -> None:
        self.start = 0
        """All before this has been stored."""
        self.were_thinned = False
        self._waiting: list[tuple[int, bytes]] = []

    def add(self, at: int, picture: bytes) -> None:
        if not self._waiting:
            at = self.start
        elif at - self._waiting[-1][0] < _SHORTEST_FRAME_MS:
            at, _ = self._waiting.pop()
        elif len(self._waiting) >= MAX_WAITING:
            self._waiting = [*self._waiting[:-1:2], self._waiting[-1]]
            self.were_thinned = True
        self._waiting.append((at, picture))

    def frames_until(self, end: int) -> list[tuple[bytes, int]]:
        """Each frame's picture and duration. Together they last from `start` to `end`."""
        shown = [(at, picture) for at, picture in self._waiting if at < end]
        stops = [*(at for at, _ in shown[1:]), end]
        return [
            (picture, min(LONGEST_FRAME_MS, stop - moment))
            for (at, picture), stop in zip(shown, stops, strict=False)
            for moment in range(at, stop, LONGEST_FRAME_MS)
        ]

    def drop_until(self, end: int) -> None:
        """The picture that is shown at `end` stays."""
        current = [picture for at, picture in self._waiting if at <= end][-1]
        self._waiting = [(end, current), *(each for each in self._waiting if each[0] > end)]
        self.start = end
