import asyncio
from datetime import timedelta

import pytest

from tabyard.accounts import keys
from tabyard.accounts.callers import Scope
from tabyard.accounts.grants import decide_grant
from tabyard.accounts.service import Accounts
from tabyard.core.errors import SetupError, TabyardError
from tabyard.core.settings import Settings
from tests.support.waiting import until

FIRST = "any-first-key"


@pytest.fixture
async def accounts(database):
    accounts = Accounts(database, Settings(api_key=FIRST, rate_limit=3))
    assert await accounts.bootstrap() is None
    return accounts


@pytest.fixture
async def operator(accounts):
    return await accounts.authenticate(FIRST)


@pytest.fixture
def mint(accounts):
    async def mint(caller, **wishes):
        _, secret = await accounts.keys.create(caller, "test", decide_grant(caller, **wishes))
        return await accounts.authenticate(secret), secret

    return mint


async def test_a_generated_first_key_is_shown_once_and_stored_only_as_a_digest(database, tmp_path):
    accounts = Accounts(database, Settings(api_key=None))
    secret = await accounts.bootstrap()
    assert secret.startswith("tby_")
    assert await accounts.bootstrap() is None
    caller = await accounts.authenticate(secret)
    assert (caller.operator, caller.scopes, caller.project_name) == (True, set(Scope), "default")
    assert not any(secret.encode() in file.read_bytes() for file in tmp_path.iterdir())


async def test_the_first_key_variable_adds_no_key_to_an_existing_installation(accounts, database):
    restarted = Accounts(database, Settings(api_key="another-key"))
    await restarted.bootstrap()
    assert (await restarted.authenticate(FIRST)).operator
    with pytest.raises(TabyardError, match="does not know"):
        await restarted.authenticate("another-key")


async def test_a_first_key_that_no_header_could_carry_is_refused(database):
    with pytest.raises(SetupError, match="ASCII with no spaces"):
        await Accounts(database, Settings(api_key="clé à moi")).bootstrap()


async def test_revoking_a_key_ends_its_descendants_and_tells_listeners_first(accounts, operator, mint):
    parent, parent_secret = await mint(operator)
    child, child_secret = await mint(parent, child=True)
    grandchild, grandchild_secret = await mint(child, child=True)
    _, bystander_secret = await mint(operator)
    told = []
    accounts.on_revoke(told.append)
    await accounts.revocations.revoke(operator, parent.key_id)
    assert sorted(told) == sorted([parent.key_id, child.key_id, grandchild.key_id])
    for secret in (parent_secret, child_secret, grandchild_secret):
        with pytest.raises(TabyardError, match="revoked"):
            await accounts.authenticate(secret)
    assert await accounts.authenticate(bystander_secret)
    with pytest.raises(TabyardError, match="revoked"):
        await mint(parent, child=True)  # A request that was let in just before the revocation.


async def test_a_key_first_used_during_its_revocation_is_not_remembered(accounts, operator, database):
    key, secret = await accounts.keys.create(operator, "raced", decide_grant(operator))
    read_row = database.row

    async def revoke_after_reading(query):
        row = await read_row(query)
        database.row = read_row
        await accounts.revocations.revoke(operator, key.id)
        return row

    database.row = revoke_after_reading
    with pytest.raises(TabyardError, match="revoked"):
        await accounts.authenticate(secret)


async def test_an_expiring_key_stops_and_listeners_are_told(accounts, operator, mint):
    told = []
    accounts.on_revoke(told.append)
    caller, secret = await mint(operator, expires_in_seconds=2)
    await until(lambda: told == [caller.key_id])
    with pytest.raises(TabyardError, match="expired"):
        await accounts.authenticate(secret)


async def test_no_key_gives_more_than_it_has(operator, mint):
    admin, _ = await mint(operator, scopes=[Scope.READ, Scope.ADMIN], expires_in_seconds=3600)
    child, _ = await mint(admin, child=True, scopes=admin.scopes, expires_in_seconds=7200)
    reader, _ = await mint(admin)
    assert reader.scopes == {Scope.READ}
    assert reader.expires_at == child.expires_at == admin.expires_at
    assert (await mint(admin, expires_in_seconds=60))[0].expires_at < admin.expires_at - timedelta(minutes=5)
    for caller, wishes, reason in [
        (admin, {"scopes": [Scope.WRITE]}, "lacks: write"),
        (reader, {"child": True, "scopes": [Scope.URL]}, "lacks: url"),
        (admin, {"expires_in_seconds": 7200}, "outlives"),
        (admin, {"operator": True}, "operator"),
        (reader, {}, "only child keys"),
        (child, {}, "only child keys"),
    ]:
        with pytest.raises(TabyardError, match=reason) as refusal:
            decide_grant(caller, **wishes)
        assert refusal.value.kind.code == "forbidden"


async def test_one_lasting_operator_key_always_remains(accounts, operator, mint):
    await mint(operator, operator=True, expires_in_seconds=3600)
    with pytest.raises(TabyardError, match="last operator"):
        await accounts.revocations.revoke(operator, operator.key_id)
    second, _ = await mint(operator, operator=True)
    outcomes = await asyncio.gather(
        accounts.revocations.revoke(second, operator.key_id),
        accounts.revocations.revoke(operator, second.key_id),
        return_exceptions=True,
    )
    assert sorted(type(outcome).__name__ for outcome in outcomes) == ["Revocation", "TabyardError"]


async def test_children_share_their_parents_rate_limit(accounts, operator, mint):
    parent, _ = await mint(operator)
    child, _ = await mint(parent, child=True)
    grandchild, _ = await mint(child, child=True)
    for caller in (parent, child, grandchild, operator):
        await accounts.count_request(caller)
    with pytest.raises(TabyardError, match="3 requests a minute") as refusal:
        await accounts.count_request(grandchild)
    assert 0 < refusal.value.retry_after <= 60


async def test_working_children_are_bounded(accounts, operator, mint, monkeypatch):
    monkeypatch.setattr(keys, "MAX_CHILDREN", 1)
    child, _ = await mint(operator, child=True)
    with pytest.raises(TabyardError, match="1 working child keys"):
        await mint(child, child=True)
    await accounts.revocations.revoke(child, child.key_id)
    assert await mint(operator, child=True)
