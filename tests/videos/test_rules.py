import pytest
from hypothesis import given
from hypothesis import strategies as st

from tabyard.api.video import byte_range
from tabyard.browser.video.encoder import Clip, Track, video_size
from tabyard.browser.video.pictures import LONGEST_FRAME_MS, MAX_WAITING, Pictures
from tabyard.core.spec import Dimensions
from tabyard.videos import mp4
from tabyard.videos.segments import pack_frames, runs

TRACK = Track(16, 16, bytes(60))


@given(st.lists(st.integers(0, 2500), min_size=1, max_size=150), st.integers(1, 9000))
def test_frames_keep_true_time_and_end_on_the_last_picture_however_many_wait(gaps, step):
    pictures, now = Pictures(), 0
    for number, gap in enumerate(gaps):
        pictures.add(now := now + gap, b"%d" % number)
    frames = []
    for end in [*range(step + 500, now, step + 500), now + 1]:
        frames += pictures.frames_until(end)
        pictures.drop_until(end)

    assert sum(duration for _, duration in frames) == now + 1
    assert all(0 < duration <= LONGEST_FRAME_MS for _, duration in frames)
    assert frames[-1][0] == b"%d" % (len(gaps) - 1)
    assert len({picture for picture, _ in frames}) <= MAX_WAITING


@given(st.lists(st.integers(100, 1000), min_size=1, max_size=30), st.integers(1, 100_000))
def test_a_clip_repeats_for_exactly_as_long_as_its_segment_and_the_file_is_within_its_count(
    durations, length
):
    played = list(runs(pack_frames(Clip(TRACK, [b"frame"] * len(durations), durations)), length))

    assert sum(sum(run.durations) for run in played) == length
    size = len(mp4.file_header(TRACK, played)) + sum(sum(run.sizes) for run in played)
    assert size <= mp4.HEADER_BYTES + sum(map(mp4.file_bytes, played))


@pytest.mark.parametrize(
    ("header", "wanted"),
    [
        ("bytes=0-", range(100)),
        ("bytes=0-0", range(1)),
        ("bytes=90-500", range(90, 100)),
        ("bytes=-10", range(90, 100)),
        ("bytes=-500", range(100)),
        ("bytes=100-", range(0)),
        *(
            (ignored, None)
            for ignored in ("", "bytes=-", "bytes=0-1,5-6", "lines=1-2", f"bytes={'9' * 5000}-")
        ),
    ],
)
def test_ranges(header, wanted):
    assert byte_range(header, 100) == wanted


@pytest.mark.parametrize(("screen", "video"), [((1281, 801), (1280, 800)), ((7680, 200), (1920, 50))])
def test_a_video_has_even_sides_of_a_bounded_length(screen, video):
    size = video_size(Dimensions(width=screen[0], height=screen[1]))
    assert (size.width, size.height) == video
