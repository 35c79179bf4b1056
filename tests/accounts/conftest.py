import pytest
from argon2 import PasswordHasher

from tabyard.console import routes as console
from tests.support.in_process import in_process


@pytest.fixture
async def fake(tmp_path, monkeypatch):
    """A server within the test's process, with the dashboard, whose passwords are cheap to hash."""
    monkeypatch.setattr("tabyard.accounts.passwords.PasswordHasher", lambda: PasswordHasher(1, 8, 1))
    async with in_process(tmp_path) as fake:
        fake.extra_routers = [console.router]
        yield fake
