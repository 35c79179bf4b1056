import os
from pathlib import PurePosixPath as P

import pytest

from tabyard.browser.guarded_folder import GuardedFolder


@pytest.fixture
def folder(tmp_path):
    """A browser's folder, with links to a neighbour that every test must leave as it was."""
    inside, outside = tmp_path / "browser/files", tmp_path / "outside"
    inside.mkdir(parents=True)
    outside.mkdir()
    (outside / "kept").write_text("kept")
    (inside / "plain").write_text("plain")
    (inside / "to-file").symlink_to(outside / "kept")
    (inside / "to-folder").symlink_to(outside)
    os.mkfifo(inside / "pipe")
    yield GuardedFolder(inside.parent)
    assert {path.name: path.read_text() for path in outside.iterdir()} == {"kept": "kept"}


@pytest.mark.parametrize("path", ["files/to-file", "files/to-folder/kept", "files/pipe", "files"])
def test_only_a_regular_file_is_read(folder, path):
    with pytest.raises(OSError):
        folder.open(P(path))


def test_nothing_is_written_or_removed_through_a_link(folder):
    for path in ("files/to-file", "files/to-folder/new"):
        with pytest.raises(OSError):
            folder.create(P(path))
    with pytest.raises(OSError):
        folder.move(P("files/plain"), P("files/to-folder/kept"))
    folder.remove(P("files/to-folder/kept"))
    folder.move(P("files/plain"), P("files/to-file"))
    with folder.open(P("files/to-file")) as file:
        assert file.read() == b"plain"


def test_a_folder_goes_with_its_last_file(folder, tmp_path):
    folder.move(P("files/plain"), P("files/a/b/c"))
    folder.remove(P("files/a/b/c"), up_to=P("files"))
    assert not (tmp_path / "browser/files/a").exists()
