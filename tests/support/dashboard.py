"""Members, as a program that fills in the dashboard's forms."""

import contextlib
import re
import secrets

import httpx2

from tests.support.server import LOCAL

PASSWORD = "correct horse battery"


class Person(httpx2.AsyncClient):
    def __init__(self, server, project="default"):
        super().__init__(base_url=f"{server.url}/dashboard", timeout=60, **LOCAL)
        self.home = f"projects/{project}"

    async def form_token(self):
        return re.search(r'name="form_token" value="([^"]+)', (await self.get("sign-in")).text)[1]

    async def submit(self, path, **fields):
        form = fields | {"form_token": await self.form_token()}
        return await self.post(path, data=form, headers={"hx-request": "true"})

    async def is_signed_in(self):
        return (await self.get(f"{self.home}/members")).status_code == 200

    async def member_id(self, email):
        page = (await self.get(f"{self.home}/members")).text
        return re.search(rf'id="role-(mem_\w+)-title">{re.escape(email)}<', page)[1]


async def new_organisation(server):
    """The name of a new organisation, and of its one project."""
    name = f"team-{secrets.token_hex(4)}"
    async with server.http() as http:
        (await http.post("/v1/admin/organisations", json={"name": name})).raise_for_status()
        (await http.post("/v1/admin/projects", json={"name": name, "organisation": name})).raise_for_status()
    return name


async def link_for(server, organisation, email=None, role="owner"):
    async with server.http() as http:
        body = {"organisation": organisation, "email": email, "role": role}
        return (await http.post("/v1/admin/invitations", json=body)).raise_for_status().json()["url"]


@contextlib.asynccontextmanager
async def joined(server, organisation, role="owner", email=None):
    async with Person(server, organisation) as person:
        person.email = email or f"{role}-{secrets.token_hex(4)}@example.com"
        link = await link_for(server, organisation, person.email, role)
        (await person.submit(link, password=PASSWORD)).raise_for_status()
        yield person


def secret_in(response):
    return re.search(r'id="secret">([^<]+)', response.raise_for_status().text)[1]
