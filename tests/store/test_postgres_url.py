"""Addresses in the forms that hosted services hand out, against a real PostgreSQL with TLS."""

import shutil
import tempfile
from pathlib import Path

import pytest
from sqlalchemy import text

from tabyard.core.errors import SetupError
from tabyard.core.settings import Settings
from tabyard.store.database import Database
from tests.support.postgres import Postgres


@pytest.fixture(scope="module")
def url(authority):
    with tempfile.TemporaryDirectory() as name:
        pem = Path(name, "server.pem")
        authority.issue_cert("127.0.0.1").private_key_and_cert_chain_pem.write_to_path(pem)
        pem.chmod(0o600)
        tls = "ssl=on", f"ssl_cert_file={pem}", f"ssl_key_file={pem}"
        postgres = Postgres(Path(name), *tls, "fsync=off", "unix_socket_directories=")
        shutil.chown(pem, Path(name).owner())
        postgres.start()
        try:
            yield postgres.new_database()
        finally:
            postgres.stop()


@pytest.fixture
def trusted(authority, monkeypatch):
    with authority.cert_pem.tempfile() as path:
        monkeypatch.setenv("SSL_CERT_FILE", path)
        yield


async def ask(url, query):
    async with Database.open(Settings(database_url=url, master_key="a" * 43 + "=").database) as database:
        return (await database.row(text(query)))[0]


@pytest.mark.parametrize(
    "options",
    [
        "sslmode=require&channel_binding=require",
        "sslmode=require&connect_timeout=15&pgbouncer=true&connection_limit=1&schema=public",
        "sslmode=require&supa=base-pooler.x",
        "sslmode=verify-full&sslrootcert=system",
        "sslmode=verify-full",
        "sslmode=no-verify&keepalives=1&keepalives_idle=30&gssencmode=disable&target_session_attrs=read-write",
        "ssl=true&channel_binding=prefer",
    ],
)
async def test_it_connects_over_tls(url, trusted, options):
    assert await ask(f"{url}?{options}", "SELECT ssl FROM pg_stat_ssl WHERE pid = pg_backend_pid()") is True


async def test_settings_reach_the_server_whatever_driver_the_address_names(url):
    named = url.replace("postgresql:", "postgresql+psycopg:")
    options = "application_name=a%20yard&options=-c%20work_mem%3D7MB"
    query = "SELECT current_setting('application_name') || current_setting('work_mem')"
    assert await ask(f"{named}?{options}", query) == "a yard7MB"


@pytest.mark.parametrize(
    ("options", "said"),
    [
        ("channel_binding=require&sslmode=require", "sslrootcert=FILE"),
        ("sslrootcert=system", "certificate verify failed"),
        ("connect_timeout=soon", "connect_timeout must be"),
        ("gssencmode=require", "gssencmode"),
        ("sslmode=sometimes", "sslmode=sometimes"),
    ],
)
async def test_what_cannot_be_honoured_is_refused_by_name(url, options, said):
    with pytest.raises(SetupError, match=said):
        await ask(f"{url}?{options}", "SELECT 1")
