"""Encodes JPEG pictures as H.264, with one short run of ffmpeg for each clip."""

import asyncio
import base64
import os
import subprocess
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass

from tabyard.browser.programs import find_tool
from tabyard.core.errors import NOT_SERVED_HERE, ErrorCode, TabyardError
from tabyard.core.settings import Settings
from tabyard.core.spec import Dimensions

VIDEO_FAILED = ErrorCode("video_failed", 502, "No video could be made. The message says why.")
FRAME_RATE = 10
MAX_SIDE = 1920
_ENCODE_SECONDS = 30
_FLV_HEADER, _TAG_HEADER, _TAG_TRAILER, _VIDEO_TAG = 13, 11, 4, 9
_CONFIG_PACKET, _FRAME_PACKET = b"\x00", b"\x01"
_GREY_SQUARE = base64.b64decode(
    "/9j/4AAQSkZJRgABAgAAAQABAAD/2wBDAAgEBAQEBAUFBQUFBQYGBgYGBgYGBgYGBgYHBwcICAgHBwcGBgcHCAgICAkJCQgICAgJ"
    "CQoKCgwMCwsODg4RERT/xABKAAEAAAAAAAAAAAAAAAAAAAAAAQEAAAAAAAAAAAAAAAAAAAAAEAEAAAAAAAAAAAAAAAAAAAAAEQEA"
    "AAAAAAAAAAAAAAAAAAAA/8AAEQgAEAAQAwEiAAIRAAMRAP/aAAwDAQACEQMRAD8AAA//2Q=="
)


@dataclass(frozen=True)
class Track:
    """What a decoder must know before the first frame."""

    width: int
    height: int
    config: bytes
    """H.264's decoder configuration record."""


@dataclass(frozen=True)
class Clip:
    """Frames that play by themselves. The first is a key frame, and none depends on a later one."""

    track: Track
    frames: Sequence[bytes]
    durations: Sequence[int]
    """Each frame's, in milliseconds."""


def video_size(screen: Dimensions) -> Dimensions:
    """H.264 needs even sides."""
    scale = min(1, MAX_SIDE / max(screen.width, screen.height))
    return Dimensions(
        width=round(screen.width * scale) // 2 * 2, height=round(screen.height * scale) // 2 * 2
    )


class Encoder:
    """One for the machine, since it bounds how many ffmpeg processes run there."""

    def __init__(self, settings: Settings) -> None:
        self.program = str(settings.ffmpeg.expanduser()) if settings.ffmpeg else "ffmpeg"
        self._workers = ThreadPoolExecutor(max(2, (os.cpu_count() or 1) // 2), "ffmpeg")
        self._has_worked = False

    async def problem(self) -> str | None:
        """Why no video can be made here, found by trying. Some builds of ffmpeg lack the H.264 encoder."""
        try:
            await self.encode([_GREY_SQUARE], [1], Dimensions(width=16, height=16))
        except TabyardError as error:
            return error.message
        return None

    async def require(self) -> None:
        if not (self._has_worked and find_tool(self.program)) and (problem := await self.problem()):
            message = f"video needs ffmpeg with libx264 on the server. {problem} See `tabyard doctor`."
            raise NOT_SERVED_HERE(message, param="video")

    async def encode(self, pictures: Sequence[bytes], durations: Sequence[int], size: Dimensions) -> Clip:
        """There is a frame for each duration. The last picture fills those that have none of their own."""
        arguments = _arguments(size, len(durations) - len(pictures))
        flv = await asyncio.wrap_future(self._workers.submit(self._run, arguments, pictures))
        config, frames = _read_flv(flv)
        if not config or len(frames) != len(durations):
            raise VIDEO_FAILED(f"ffmpeg wrote {len(frames)} frames in place of {len(durations)}.")
        self._has_worked = True
        return Clip(Track(size.width, size.height, config), frames, durations)

    def _run(self, arguments: list[str], pictures: Sequence[bytes]) -> bytes:
        if (program := find_tool(self.program)) is None:
            raise VIDEO_FAILED(f"{self.program} is not installed.")
        try:
            done = subprocess.run(
                [program, *arguments],
                input=b"".join(pictures),
                capture_output=True,
                timeout=_ENCODE_SECONDS,
                env={},  # The server's may hold its keys.
                start_new_session=True,  # Ctrl-C must leave it to encode the last segments.
                check=False,
            )
        except OSError as error:
            raise VIDEO_FAILED(f"ffmpeg could not be started: {error.strerror}.") from None
        except subprocess.TimeoutExpired:
            raise VIDEO_FAILED(f"ffmpeg did not finish within {_ENCODE_SECONDS} s.") from None
        if done.returncode:
            said = " ".join(done.stderr[:200].decode("ascii", "ignore").split()).rstrip(".")
            raise VIDEO_FAILED(f"ffmpeg failed with status {done.returncode}: {said or 'it gave no reason'}.")
        return done.stdout


def _arguments(size: Dimensions, repeats: int) -> list[str]:
    box = f"{size.width}:{size.height}"
    # A client may resize the page at any time, and a video has one size.
    filters = (
        f"scale={box}:force_original_aspect_ratio=decrease:out_range=tv,format=yuv420p,"
        f"pad={box}:-1:-1,setsar=1,tpad=stop={repeats}:stop_mode=clone"
    )
    return [
        *("-nostdin", "-loglevel", "error", "-filter_threads", "1"),
        *("-protocol_whitelist", "pipe", "-f", "image2pipe", "-codec:v", "mjpeg", "-threads", "1"),
        *(
            "-max_pixels",
            str(2 * MAX_SIDE**2),
            "-probesize",
            "32",
            "-framerate",
            str(FRAME_RATE),
            "-i",
            "pipe:",
        ),
        *(
            "-vf",
            filters,
            "-codec:v",
            "libx264",
            "-threads",
            "1",
            "-preset",
            "superfast",
            "-tune",
            "zerolatency",
        ),
        *("-crf", "25", "-maxrate", "4M", "-bufsize", "4M"),
        # Clips are joined, also with those of another machine's ffmpeg, so each carries its own headers.
        *("-x264-params", "stitchable=1:repeat-headers=1:keyint=infinite:scenecut=0"),
        *("-colorspace", "smpte170m", "-color_primaries", "bt709", "-color_trc", "iec61966-2-1"),
        *("-color_range", "tv", "-f", "flv", "pipe:"),
    ]


def _read_flv(flv: bytes) -> tuple[bytes, list[bytes]]:
    """The decoder's configuration and the frames. FLV is the plainest format that has both as MP4 does."""
    config, frames, at = b"", [], _FLV_HEADER
    while at < len(flv):
        end = at + _TAG_HEADER + int.from_bytes(flv[at + 1 : at + 4])
        packet = flv[at + _TAG_HEADER : end] if flv[at] == _VIDEO_TAG else b""
        if packet[1:2] == _CONFIG_PACKET:
            config = packet[5:]
        elif packet[1:2] == _FRAME_PACKET:
            frames.append(packet[5:])
        at = end + _TAG_TRAILER
    return config, frames
