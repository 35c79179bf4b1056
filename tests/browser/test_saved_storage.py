"""The parts that hold a browser's web storage outside it: the mirror, the summary and LevelDB's log."""

import io
import json
import random
import tracemalloc

from tabyard.browser.state import leveldb, mirror, summary
from tabyard.browser.state.mirror import LOCAL, Mirror, Mirrored
from tabyard.browser.state.summary import SavedTab, Summary

MB = 2**20


def test_a_log_reads_back_wherever_its_records_meet_a_blocks_end():
    for size in (*range(32735, 32755), 100_000):
        batches = [[(b"k", random.Random(size).randbytes(size))], [(b"gone", None), (b"next", b"")]]
        file = io.BytesIO()
        leveldb.write_log(file, 7, batches)

        written = [(7, *batches[0][0]), (8, b"gone", None), (9, b"next", b"")]
        assert list(leveldb.read_log(file.getvalue())) == written
        assert list(leveldb.read_log(file.getvalue()[:-1])) == written[:1]


async def test_a_full_mirror_gives_up_its_largest_area_and_keeps_the_login():
    copy = Mirror()
    copy.limit(3 * MB)
    copy.change(LOCAL, "large", {"k": "x" * 2 * MB})
    copy.change("tab", "medium", {"k": "x" * 3 * (MB // 2)})
    copy.change(LOCAL, "login", {"token": "\ud800", "old": "1"})
    copy.change(LOCAL, "login", {"old": None})
    copy.change(LOCAL, "large", {"part": "of an area is no use"})

    assert dict(Mirrored(copy, LOCAL)) == {"login": {"token": "\ud800"}}
    assert (list(Mirrored(copy, "tab")), copy.dropped) == (["medium"], {(LOCAL, "large")})

    copy.forget("tab")
    copy.fill(LOCAL, {"large": {"k": "small now"}})
    assert (Mirrored(copy, LOCAL)["large"], copy.dropped) == ({"k": "small now"}, set())
    copy.close()


async def test_a_mirror_says_when_it_has_turned_an_area_away(monkeypatch):
    monkeypatch.setattr(mirror, "MAX_AREAS", 2)
    copy = Mirror()
    copy.fill(LOCAL, {key: {"k": "v"} for key in "abc"})
    assert (copy.keys(LOCAL), copy.has_refused) == (["a", "b"], True)
    copy.close()


def test_a_large_summary_is_the_first_releases_json_and_is_read_an_area_at_a_time(tmp_path):
    local = {f"https://s{n}.test/": {"k": f'{n}\n {{"' * 100_000} for n in range(20)} | {"empty": {}}
    tabs = [
        SavedTab("https://a.test/{", False, {}),
        SavedTab("b", True, {"b": {"\ud800": "é"}, "c": {"k": ""}}),
    ]
    text = "".join(f"{line}\n" for line in summary._lines(Summary([], local, tabs)))
    whole = json.loads(text)
    assert (whole["format"], whole["local_storage"], whole["tabs"]) == (1, local, list(map(vars, tabs)))

    for form, most_bytes in ((text, len(text) / 3), (json.dumps(whole), len(text) * 9)):
        (tmp_path / "summary").write_text(form)
        tracemalloc.start()
        with (tmp_path / "summary").open("rb") as file:
            read = summary._parse(file)
        _, peak = tracemalloc.get_traced_memory()
        tracemalloc.stop()
        assert peak < most_bytes
        assert dict(read["local_storage"]) == local
        assert [dict(tab["session_storage"]) for tab in read["tabs"]] == [tab.session_storage for tab in tabs]
