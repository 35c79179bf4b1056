import asyncio
import gc

import pytest

from tests.support.in_process import in_process


@pytest.fixture(scope="module")
async def shared_fake(tmp_path_factory):
    """Its tests leave no task whose error nobody saw, which would be a traceback in the server's log."""
    loop, unseen = asyncio.get_running_loop(), []
    gc.collect()
    loop.set_exception_handler(lambda _, context: unseen.append(context))
    try:
        async with in_process(tmp_path_factory.mktemp("fake")) as fake:
            yield fake
        gc.collect()
    finally:
        loop.set_exception_handler(None)
    assert not unseen


@pytest.fixture
async def fake(shared_fake):
    """A server in this process, on a `FakeHost`. Nothing of a test's sessions may be left afterwards."""
    yield shared_fake
    await shared_fake.end_all()
