import base64
import secrets

import pytest

from tabyard.core.errors import SetupError
from tabyard.core.settings import Settings
from tabyard.store.keyring import Keyring


@pytest.fixture
def open_keyring(database, tmp_path):
    return lambda key=None: Keyring.open(database, Settings(data_dir=tmp_path, master_key=key))


def new_key():
    return base64.b64encode(secrets.token_bytes(32)).decode()


async def test_a_new_installation_makes_a_private_key_file_that_opens_it_again(open_keyring, tmp_path):
    first = await open_keyring()
    assert (tmp_path / "master.key").stat().st_mode & 0o777 == 0o600
    for again in (await open_keyring(), await open_keyring((tmp_path / "master.key").read_text())):
        assert again.unseal(first.seal(b"secret", "here"), "here") == b"secret"
        assert again.sign("a", "b") == first.sign("a", "b")


async def test_a_key_from_the_environment_is_not_written_down(open_keyring, tmp_path):
    await open_keyring(new_key())
    assert not list(tmp_path.glob("master.key*"))


async def test_a_lost_key_is_never_replaced(open_keyring, tmp_path):
    await open_keyring()
    (tmp_path / "master.key").unlink()
    with pytest.raises(SetupError, match="master key is missing"):
        await open_keyring()
    assert not (tmp_path / "master.key").exists()


async def test_a_wrong_key_is_refused_without_being_shown_and_harms_nothing(open_keyring):
    right, wrong = new_key(), new_key()
    sealed = (await open_keyring(right)).seal(b"secret", "here")
    with pytest.raises(SetupError, match="TABYARD_MASTER_KEY is not the one") as refusal:
        await open_keyring(wrong)
    assert wrong not in str(refusal.value)
    assert (await open_keyring(right)).unseal(sealed, "here") == b"secret"


@pytest.mark.parametrize("key", ["hunter2", "ab" * 32, "pässword", "A"])
async def test_a_malformed_key_gets_advice(open_keyring, key):
    with pytest.raises(SetupError, match="32 bytes in base64"):
        await open_keyring(key)


async def test_a_key_file_saved_by_a_windows_editor_still_works(open_keyring, tmp_path):
    key = new_key()
    signature = (await open_keyring(key)).sign("a")
    (tmp_path / "master.key").write_bytes(f"{key.rstrip('=')}\r\n".encode("utf-8-sig"))
    assert (await open_keyring()).sign("a") == signature


async def test_a_signature_depends_on_where_its_parts_divide(open_keyring):
    keyring = await open_keyring()
    assert len({keyring.sign("ab", "c"), keyring.sign("a", "bc"), keyring.sign("abc")}) == 3
