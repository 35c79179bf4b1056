"""What a change of role, a reset and a removal end, and what they leave."""

import pytest

from tabyard.accounts.grants import decide_grant
from tabyard.accounts.passwords import MAX_ATTEMPTS
from tabyard.accounts.roles import Manager, Role
from tabyard.core.errors import TabyardError
from tests.support.dashboard import PASSWORD
from tests.support.sessions import problem


@pytest.fixture
def members(fake):
    return fake.services.members


@pytest.fixture
def operator(fake):
    return Manager.operator(fake.caller, fake.caller.organisation_id)


@pytest.fixture
def join(members, operator):
    async def join(email, role, manager=operator, password=PASSWORD):
        _, token = await members.invitations.invite(manager, email, role)
        return await members.sign_ins.member(await members.invitations.accept(token, "", password))

    return join


async def test_a_change_of_role_withdraws_only_the_links_that_are_no_longer_allowed(members, operator, join):
    ada, bob, cy = [await join(f"{name}@a.test", Role.OWNER) for name in ("ada", "bob", "cy")]
    await members.invitations.invite(Manager.owner(bob), "new@a.test", Role.OWNER)
    _, reset = await members.invitations.reset(Manager.owner(ada), cy.id)

    assert (await members.set_role(operator, bob.id, Role.OWNER)).invitations_withdrawn == []
    assert (await members.set_role(operator, cy.id, Role.MEMBER)).signed_out
    assert not (await members.set_role(operator, cy.id, Role.ADMIN)).signed_out
    assert (await members.invitations.find(reset)).role is Role.ADMIN
    assert (await members.set_role(operator, bob.id, Role.ADMIN)).invitations_withdrawn == ["new@a.test"]
    assert [each.email for each in await members.invitations.pending(ada.organisation_id)] == [cy.email]


async def test_no_reset_lets_a_removed_member_back_in(fake, members, operator, join):
    await join("ada@a.test", Role.OWNER)
    bob = await join("bob@a.test", Role.ADMIN)
    caller = await members.caller(bob, "default")
    key, _ = await fake.services.accounts.keys.create(caller, "his", decide_grant(caller))
    _, earlier = await members.invitations.reset(operator, bob.id)
    removed = await fake.http.delete(f"/v1/admin/members/{bob.id}?revoke_created_keys=true")
    assert (key.created_by, removed.json()["keys_revoked"]) == (bob.email, [key.id])

    with pytest.raises(TabyardError, match="withdrawn"):
        await members.invitations.accept(earlier, "", PASSWORD)
    with pytest.raises(TabyardError, match="no such member"):
        await members.invitations.reset(operator, bob.id)
    again = {"email": bob.email}
    assert problem(await fake.http.post("/v1/admin/invitations", json=again)) == (409, "conflict", "role")
    assert (await fake.http.post("/v1/admin/invitations", json=again | {"role": "member"})).status_code == 201


async def test_a_reset_clears_a_lockout_in_its_own_organisation_alone(fake, members, operator, join):
    other = await fake.services.accounts.projects.create_organisation(fake.caller, "other")
    ada = await join("ada@a.test", Role.OWNER)
    await join(ada.email, Role.OWNER, Manager.operator(fake.caller, other.id), "the other password")
    for _ in range(MAX_ATTEMPTS):
        with pytest.raises(TabyardError, match="wrong"):
            await members.sign_ins.with_password(ada.email, "a guess")

    _, token = await members.invitations.reset(operator, ada.id)
    await members.invitations.accept(token, "", "a new password")
    assert await members.sign_ins.with_password(ada.email, "a new password")
    with pytest.raises(TabyardError, match="Too many attempts"):
        await members.sign_ins.with_password(ada.email, "the other password")
    with pytest.raises(TabyardError, match="withdrawn"):
        await fake.services.accounts.link_holders.require(ada.link_holder)
