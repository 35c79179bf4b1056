"""Input that is nearly right: good samples, with a few parts cut out or replaced by awkward ones."""

import copy
import itertools
import os

from hypothesis import HealthCheck, given, settings
from hypothesis import strategies as st

DEPTH = int(os.environ.get("FUZZ_DEPTH", "1"))
"""Multiplies the number of generated cases."""

AWKWARD_TEXTS = [
    *"\0\t\r\n \x7f\x85\xa0\xad\u200d\u202e\u2028\ufeff\ud800\udcff",
    *"/\\.:@?#%[]*+-_=,;\"'{}0",
    *"ßİıſ²٣。／℀é字😀",
    *("", "..", "://", "%00", "%zz", "%ff", "::", "xn--", "0x", "-1", "65536", "1e999", "e\u0301"),
    *("a" * 64, "a." * 130, "9" * 5000),
]
AWKWARD_VALUES = [None, True, 0, -1, 0.5, 2**31, 2**63, 10**400, 1e308, [], {}, [None], [[]], {"": None}]
AWKWARD_BYTES = [b"", b"\0", b"\xff", b"\x7f", b"\x80", b"\r\n", b"-", b"\0" * 8, b"\xff" * 8, b"7" * 11]


def fuzz(*strategies, cases=15):
    """`given`, for as many cases as the depth asks for."""
    limits = settings(max_examples=cases * DEPTH, suppress_health_check=list(HealthCheck))
    return lambda test: limits(given(*strategies)(test))


def _spliced(sample, edits):
    for place, cut, piece in edits:
        at = place % (len(sample) + 1)
        sample = sample[:at] + piece + sample[at + (len(piece) if cut is None else cut) :]
    return sample


def _mangled(samples, pieces):
    longest = max(map(len, samples))
    edit = st.tuples(st.integers(0, longest), st.sampled_from([None, 0, 1, 3, longest]), pieces)
    return st.builds(_spliced, st.sampled_from(samples), st.lists(edit, max_size=3))


def texts(*samples):
    return _mangled(samples, st.sampled_from(AWKWARD_TEXTS) | st.text(max_size=3))


def blobs(*samples):
    return _mangled(samples, st.sampled_from(AWKWARD_BYTES) | st.binary(max_size=4))


def _places(value):
    """Each container, with each key in it."""
    keys = value if isinstance(value, dict) else range(len(value)) if isinstance(value, list) else ()
    for key in keys:
        yield value, key
        yield from _places(value[key])


@st.composite
def documents(draw, *samples):
    """JSON values."""
    holder = [copy.deepcopy(draw(st.sampled_from(samples)))]
    for _ in range(draw(st.integers(0, 2))):
        places = list(_places(holder))
        container, key = places[draw(st.integers(0, len(places) - 1))]
        change = draw(st.sampled_from(["mangle", "mangle", "replace", "rename", "remove"]))
        if change == "mangle" and isinstance(container[key], str):
            container[key] = draw(texts(container[key]))
        elif change == "rename" and isinstance(container, dict):
            container[draw(texts(key))] = container.pop(key)
        elif change == "remove" and container is not holder:
            del container[key]
        else:
            container[key] = copy.deepcopy(draw(st.sampled_from(AWKWARD_VALUES + AWKWARD_TEXTS)))
    return holder[0]


@st.composite
def pieces(draw, streams):
    """A stream, as the reads in which it might arrive."""
    stream = draw(streams)
    cuts = sorted({0, len(stream), *draw(st.lists(st.integers(0, len(stream)), max_size=4))})
    return [stream[start:end] for start, end in itertools.pairwise(cuts)]
