"""A session's video as it is stored at one moment, laid out as one MP4 and as an HLS playlist."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from datetime import datetime

from tabyard.browser.video.encoder import Track
from tabyard.browser.video.recorder import LONGEST_CLIP_SECONDS
from tabyard.videos import mp4
from tabyard.videos.segments import Run


@dataclass(frozen=True)
class Period:
    """A time in which the session was awake. The video plays one straight after another."""

    id: str
    started_at: datetime
    start_ms: int
    """Where it is in the video."""
    duration_ms: int


@dataclass(frozen=True)
class Video:
    track: Track
    periods: list[Period]
    cuts: list[str]
    """Why parts are missing."""
    is_growing: bool

    @property
    def duration_ms(self) -> int:
        return sum(period.duration_ms for period in self.periods)


@dataclass(frozen=True)
class Part:
    """A run of a stored segment, and its place in the video."""

    period: Period
    segment_ms: int
    """Where its segment starts in the period, which is that segment's key."""
    blob_key: str
    start_ms: int
    run: Run


class Mp4:
    """Slow to make for a long video, so that is done in a thread."""

    def __init__(self, track: Track, parts: list[Part]) -> None:
        self._parts = parts
        self.header = mp4.file_header(track, [part.run for part in parts])
        self.size = len(self.header) + sum(sum(part.run.sizes) for part in parts)

    def slices(self, start: int, stop: int) -> Iterator[tuple[str, slice]]:
        """The blobs that hold the frames in a range of the file's bytes, and which of their bytes."""
        offset = len(self.header)
        for part in self._parts:
            size = sum(part.run.sizes)
            if offset < stop and start < offset + size:
                yield part.blob_key, slice(max(0, start - offset), min(size, stop - offset))
            offset += size


def playlist(video: Video, parts: list[Part], header_url: str, url_of: Callable[[Part], str]) -> str:
    """A segment must not change once it is listed, so a run that is still lengthening is left out."""
    if video.is_growing and not parts[-1].run.is_whole:
        parts = parts[:-1]
    lines = [
        "#EXTM3U",
        "#EXT-X-VERSION:7",
        f"#EXT-X-TARGETDURATION:{LONGEST_CLIP_SECONDS}",
        "#EXT-X-PLAYLIST-TYPE:EVENT",
        "#EXT-X-INDEPENDENT-SEGMENTS",
        f'#EXT-X-MAP:URI="{header_url}"',
        *(f"# {cut}" for cut in video.cuts),
    ]
    for part in parts:
        if part.start_ms == part.period.start_ms:
            if part.start_ms:
                lines.append("#EXT-X-DISCONTINUITY")
            lines.append(
                f"#EXT-X-PROGRAM-DATE-TIME:{part.period.started_at.isoformat(timespec='milliseconds')}"
            )
        lines += [f"#EXTINF:{sum(part.run.durations) / 1000:.3f},", url_of(part)]
    if not video.is_growing:
        lines.append("#EXT-X-ENDLIST")
    return "\n".join(lines) + "\n"
