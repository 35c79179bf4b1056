import itertools

from hypothesis import given
from hypothesis import strategies as st
from websockets.frames import Frame, Opcode

from tabyard.cdp.frames import Boundaries, close_frame, read_header

sizes = st.sampled_from([0, 1, 125, 126, 65535, 65536])


def message(parts):
    return b"".join(
        Frame(Opcode.CONT if index else Opcode.TEXT, b"x" * size, fin=index == len(parts) - 1).serialize(
            mask=False
        )
        for index, size in enumerate(parts)
    )


@given(st.lists(st.lists(sizes, min_size=1, max_size=3), min_size=1, max_size=4), st.data())
def test_boundaries_are_found_however_the_stream_is_cut(messages, data):
    encoded = [message(parts) for parts in messages]
    ends = list(itertools.accumulate(map(len, encoded)))
    near_an_end = st.builds(int.__add__, st.sampled_from([0, *ends]), st.integers(-3, 12))
    cuts = sorted({cut for cut in data.draw(st.lists(near_an_end)) if 0 < cut < ends[-1]} | {0, ends[-1]})
    stream, boundaries = b"".join(encoded), Boundaries()
    for start, end in itertools.pairwise(cuts):
        boundaries.follow(stream[start:end])
        assert boundaries.between_messages == (end in ends)


@given(sizes, st.booleans())
def test_headers_agree_with_the_websockets_library(size, masked):
    frame = Frame(Opcode.TEXT, b"x" * size).serialize(mask=masked)
    header = read_header(frame)
    assert (header.masked, header.payload_size, header.size) == (masked, size, len(frame) - size)
    assert read_header(frame[: header.size - 1]) is None


def test_a_long_reason_is_cut_between_characters():
    assert close_frame(1001, "é" * 100)[4:].decode() == "é" * 61
