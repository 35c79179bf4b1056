import pytest

from tests.support.tools import ToolClient, add_login


@pytest.fixture
def tools(http):
    return ToolClient(http)


@pytest.fixture
def login_url(site):
    return add_login(site)
