"""Every route, form and command that changes access or money leaves an entry in the audit log."""

import re

import httpx2
from fastapi.routing import iter_route_contexts
from sqlalchemy import select

from tabyard.api.app import ROUTERS
from tabyard.cli import admin
from tabyard.console import routes as console
from tabyard.store.tables.accounts import audit_log
from tests.support.archives import zipped
from tests.support.dashboard import PASSWORD, secret_in

HOME = "/dashboard/projects/{project}"
# A new route that changes something either fits this, or needs a step in the test.
WORK = re.compile(
    rf"/v1/(sessions|files|profiles|extensions|runs|sandboxes|scrape|screenshot|pdf|browsers(?!.*rotate-url))"
    rf"|/api/v1/tools|/mcp|/selenium|/view|{re.escape(HOME)}/(browsers|profiles|runs|extensions)"
)
LOGIN = {"origin": "https://a.test", "value": {"username": "me", "password": "long-enough"}}


class Walk:
    """Calls routes by their templates, and checks what each adds to the log."""

    def __init__(self, fake):
        self.fake, self.taken, self.names = fake, set(), {"project": "default"}
        self.person = httpx2.AsyncClient(
            transport=httpx2.ASGITransport(fake.app), base_url="http://tabyard.test"
        )

    async def entries(self):
        return await self.fake.database.rows(select(audit_log).order_by(audit_log.c.id))

    async def step(self, route, action, /, **fields):
        method, template = route.split()
        path, before = template.format(**self.names), await self.entries()
        if path.startswith("/dashboard"):
            page = await self.person.get("/dashboard/sign-in")
            fields["form_token"] = re.search(r'name="form_token" value="([^"]+)', page.text)[1]
            answer = await self.person.post(path, data=fields, headers={"hx-request": "true"})
        else:
            answer = await self.fake.http.request(method, path, json=fields)
        assert answer.is_success, (route, answer.text)
        added = (await self.entries())[len(before) :]
        assert action in [entry.action for entry in added], route
        self.taken.add(route)
        return answer

    async def make(self, name, route, action, /, **fields):
        self.names[name] = (await self.step(route, action, **fields)).json()["id"]

    async def joins(self, link):
        self.names["token"] = link.rpartition("/")[2]
        await self.step("POST /dashboard/join/{token}", "member.joined", password=PASSWORD)

    async def new_member(self, email):
        invited = await self.step("POST /v1/admin/invitations", "member.invited", email=email)
        members = self.fake.services.members
        token = await members.invitations.accept(invited.json()["url"].rpartition("/")[2], "", PASSWORD)
        self.names["member_id"] = (await members.sign_ins.member(token)).id


async def through_the_api(walk, provider):
    step, make = walk.step, walk.make
    await make("organisation", "POST /v1/admin/organisations", "organisation.created", name="other")
    await step("PATCH /v1/admin/organisations/{organisation}", "organisation.changed", managed_proxy=True)
    await step("POST /v1/admin/projects", "project.created", name="shop")
    await step("PATCH /v1/admin/projects/{project}", "project.changed", record=False)
    walk.names["project"] = "shop"
    await step("DELETE /v1/admin/projects/{project}", "project.erased")
    walk.names["project"] = "default"
    await make("key_id", "POST /v1/admin/keys", "key.created", name="a")
    await step("DELETE /v1/admin/keys/{key_id}", "key.revoked")
    await make("budget_id", "PUT /v1/admin/budgets", "budget.set", amount=9)
    await step("DELETE /v1/admin/budgets/{budget_id}", "budget.removed")
    await step("PATCH /v1/admin/prices", "price.set", credit=1)
    await step("POST /v1/browsers/{browser}/rotate-url", "session.links_replaced")

    await step("POST /v1/admin/providers", "provider.added", kind="steel", key="k", fields=provider)
    await step("POST /v1/admin/providers/{name}/test", "provider.tested")
    await step("PUT /v1/admin/provider", "provider.chosen", provider="steel")
    await step("DELETE /v1/admin/providers/{name}", "provider.removed")

    await step("POST /v1/credentials", "credential.created", **LOGIN)
    await step("PUT /v1/credentials", "credential.changed", **LOGIN)
    await step("DELETE /v1/credentials", "credential.deleted", origin=LOGIN["origin"])
    await make("credential_id", "POST /v1/credentials", "credential.created", **LOGIN)
    await step("PATCH /v1/credentials/{credential_id}", "credential.changed", label="Shop")
    await step("DELETE /v1/credentials/{credential_id}", "credential.deleted")

    packed = {
        "file": ("a.zip", zipped({"manifest.json": '{"manifest_version": 3, "name": "a", "version": "1"}'}))
    }
    (await walk.fake.http.post("/v1/extensions", files=packed)).raise_for_status()
    (await walk.fake.http.delete("/v1/extensions")).raise_for_status()
    assert [each.action for each in await walk.entries()][-2:] == ["extension.uploaded", "extension.deleted"]

    await walk.new_member("bob@a.test")
    await step("POST /v1/admin/members/{member_id}/reset", "member.password_revoked", revoke_password=True)
    await step("PATCH /v1/admin/members/{member_id}", "member.role_changed", role="admin")
    await step("DELETE /v1/admin/members/{member_id}", "member.removed")


async def through_the_dashboard(walk, provider):
    services, caller = walk.fake.services, walk.fake.caller

    async def form(path, action, /, **fields):
        return await walk.step(f"POST {HOME}/{path}", action, **fields)

    made = await form("keys", "key.created", name="a", scopes="read")
    walk.names["key_id"] = (await services.accounts.authenticate(secret_in(made))).key_id
    await form("keys/{key_id}/revoke", "key.links_withdrawn", withdraw_links="true")
    await form("budgets", "budget.set", scope=f"project:{caller.project_id}", amount=9, action="stop")
    walk.names["budget_id"] = (await services.usage.budgets.of(caller))[0].id
    await form("budgets/{budget_id}/remove", "budget.removed")

    await form("recording", "project.changed", record="true")

    await form("providers", "provider.added", kind="steel", key="k", **provider)
    await form("providers/{name}/test", "provider.tested")
    await form("provider", "provider.chosen", provider="steel")
    await form("providers/{name}/remove", "provider.removed")

    await form("credentials", "credential.created", origin=LOGIN["origin"], **LOGIN["value"])
    walk.names["credential_id"] = (await walk.fake.http.get("/v1/credentials")).json()["credentials"][0]["id"]
    await form("credentials/{credential_id}/edit", "credential.changed", label="Shop", username="me")
    await form("credentials/{credential_id}/delete", "credential.deleted")

    await walk.step("POST /dashboard/new-project", "project.created", name="old")
    walk.names["project"] = "old"
    await form("settings/name", "project.renamed", name="new")
    walk.names["project"] = "new"
    await form("settings/erase", "project.erased", name="new")
    walk.names["project"] = "default"

    await form("invitations", "member.invited", email="cy@a.test", role="member")
    walk.names["invitation_id"] = (await services.members.invitations.pending(caller.organisation_id))[0].id
    await form("invitations/{invitation_id}/withdraw", "invitation.withdrawn")
    await walk.new_member("di@a.test")
    await form("members/{member_id}/reset", "member.reset_link_made")
    await form("members/{member_id}/role", "member.role_changed", role="admin")
    await form("members/{member_id}/remove", "member.removed")
    await form("account/password", "member.password_changed", current=PASSWORD, password=PASSWORD)
    await walk.step("POST /dashboard/sign-out", "member.signed_out")
    await walk.step("POST /dashboard/sign-in", "member.signed_in", email="ada@a.test", password=PASSWORD)


async def test_every_change_of_access_or_money_is_in_the_log(fake, site):
    walk, provider = Walk(fake), {"base_url": site.origin("127.0.0.1")}
    walk.names |= {"browser": (await fake.create()).id, "name": "steel"}
    invited = await walk.step("POST /v1/admin/invitations", "member.invited", email="ada@a.test")
    await walk.joins(invited.json()["url"])
    await through_the_api(walk, provider)
    await through_the_dashboard(walk, provider)

    changing = {
        f"{method} {each.path}"
        for router in (*ROUTERS, console.router)
        for each in iter_route_contexts(router.routes)
        for method in getattr(each.original_route, "methods", None) or ()
        if method not in ("GET", "HEAD") and not WORK.match(each.path)
    }
    assert walk.taken == changing
    assert not re.search(rf"tby_|{PASSWORD}|long-enough", repr(await walk.entries()))
    # Other commands call those routes. `operator-key` makes its own entry, and the rest change no access.
    on_storage = {command.callback.__name__ for command in admin.app.registered_commands}
    assert on_storage == {"operator_key", "backup", "restore", "move", "rotate_master_key"}
