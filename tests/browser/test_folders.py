import pytest

from tabyard.browser.folders import Folders
from tabyard.browser.processes import ProcessTree
from tests.support.waiting import until


@pytest.mark.parametrize("words", ["--user-data-dir={}/profile", "--bind {}/profile /profile"])
async def test_a_sweep_ends_all_of_a_stopped_tree_and_no_other_servers(tmp_path, words):
    ours, theirs = (Folders(tmp_path / name, short=False) for name in ("ours", "theirs"))
    folder = ours.make()
    left, other = (
        ProcessTree(["/bin/sh", "-c", "/bin/sleep 600 & wait", *words.format(each).split()], {}, {})
        for each in (folder, theirs.make())
    )
    try:
        await until(lambda: len(left.pids()) == len(other.pids()) == 2, "the helpers to start")
        left.set_stopped(True)

        ours.sweep()

        await until(lambda: not left._any_running(), "the helper to end too")
        assert not folder.exists()
        assert await other.exit_status(0.01) is None
    finally:
        for tree in (left, other):
            await tree.destroy()
        theirs.sweep()
