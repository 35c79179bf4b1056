import threading

import pytest

from tests.support.browsers import stop_all
from tests.support.model import ScriptedModel, Shop
from tests.support.runs import RunClient
from tests.support.server import LIGHT, running


@pytest.fixture(scope="module")
def model():
    with ScriptedModel() as model:
        yield model


@pytest.fixture(scope="module")
def agent_server(tmp_path_factory, model):
    with running(tmp_path_factory.mktemp("agent"), **LIGHT, **model.settings()) as server:
        yield server


@pytest.fixture
async def runs(agent_server):
    async with agent_server.http() as http:
        yield RunClient(http)
        await stop_all(http)


@pytest.fixture
def shop(site):
    return Shop(site)


@pytest.fixture
def stall():
    """A move for which the model thinks until the test is over."""
    over = threading.Event()
    yield lambda turn: over.wait(120) and "Too late."
    over.set()
