import pytest

from tests.support import first_release


@pytest.fixture(scope="session")
def first_release_variables(tmp_path_factory):
    return first_release.unpack(tmp_path_factory.mktemp("first-release"))
