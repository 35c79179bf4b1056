"""Who gets in, and what each role may do."""

import asyncio
import re
import sqlite3

import pytest
from fastapi.routing import iter_route_contexts

from tabyard.accounts.passwords import MAX_ATTEMPTS
from tabyard.console.routes import router
from tests.support.dashboard import PASSWORD, Person, joined, link_for, new_organisation, secret_in
from tests.support.waiting import until

pytestmark = pytest.mark.light

ROUTES = [
    (method, re.sub(r"\{\w+\}", "x", route.path.replace("{project}", "PROJECT")).removeprefix("/dashboard/"))
    for route in iter_route_contexts(router.routes)
    for method in route.methods
    if route.path.startswith("/dashboard/")
]


async def test_the_first_start_alone_prints_a_link_and_it_works_behind_a_prefix(start_server):
    server = start_server(warm=0, public_url="https://tabyard.test/yard", sign_in_seconds=3)
    (path,) = re.findall(r"https://tabyard.test(/yard/dashboard/join/\S+)", server.log())
    async with server.http(None) as http:
        door = await http.get("/yard", headers={"accept": "text/html"})
        assert door.headers["location"] == "https://tabyard.test/yard/dashboard"
        assert (await http.get("/")).json()["code"] == "not_found"
        assert "/dashboard" not in str((await http.get("/openapi.json")).json()["paths"].keys())

        page = await http.get(path)
        cookie, *attributes = page.headers["set-cookie"].split("; ")
        assert {"HttpOnly", "Secure", "SameSite=lax", "Path=/yard/dashboard"} <= set(attributes)
        token = re.search(r'name="form_token" value="([^"]+)', page.text)[1]
        form = {"email": "first@example.com", "password": PASSWORD, "form_token": token}
        admitted = await http.post(path, data=form, headers={"cookie": cookie})
        assert admitted.headers["location"] == "/yard/dashboard"
        http.headers["cookie"] = admitted.headers["set-cookie"].partition(";")[0]
        home = "/yard/dashboard/projects/default/browsers"
        page = await http.get(home)
        links = re.findall(r'(?:href|src|action|hx-get|hx-post)="([^"#]+)', page.text)
        assert len(links) > 15
        assert [link for link in links if not link.startswith("/yard/")] == []
        assert "Owner" in page.text
        assert (await http.get(path)).status_code == 401

        async def signed_out():
            return (await http.get(home)).status_code == 303

        await until(signed_out, "the sign-in to expire")
    server.stop()
    server.start()
    assert server.log().count("/dashboard/join/" + path.rpartition("/")[2]) == 1
    assert server.log().count("Sign in to the dashboard") == 1


@pytest.mark.full
async def test_a_link_admits_one_person_and_no_secret_is_stored(server, team):
    link = await link_for(server, team)
    async with Person(server, team) as one, Person(server, team) as other:
        assert "10 to 256" in (await one.submit(link, email="a@example.com", password="short")).text
        assert "email address" in (await one.submit(link, email="nobody", password=PASSWORD)).text
        answers = await asyncio.gather(
            one.submit(link, email="a@example.com", password=PASSWORD),
            other.submit(link, email="b@example.com", password=PASSWORD),
        )
        assert sorted(answer.status_code for answer in answers) == [204, 401]
        secrets = [PASSWORD, link.rpartition("/")[2], *one.cookies.values(), *other.cookies.values()]
    stored = "\n".join(sqlite3.connect(server.data_dir / "tabyard.db").iterdump())
    assert "$argon2id$" in stored
    assert [secret for secret in secrets if secret in stored + server.log()] == []


async def test_a_link_that_names_nobody_cannot_take_over_a_member(server, team, owner):
    async with Person(server, team) as other:
        refused = await other.submit(await link_for(server, team), email=owner.email, password=PASSWORD)
    assert refused.status_code == 409


async def test_signing_in_and_out(server, team, owner):
    async with Person(server, team) as person:
        wrong = await person.submit("sign-in", email=owner.email, password="not the password")
        unknown = await person.submit("sign-in", email="nobody@example.com", password=PASSWORD)
        assert (wrong.status_code, wrong.text) == (400, unknown.text)
        before = dict(person.cookies)
        for wanted, sent_to in ((f"{owner.home}/usage", f"/{owner.home}/usage"), ("../../elsewhere", "")):
            done = await person.submit("sign-in", email=owner.email.upper(), password=PASSWORD, next=wanted)
            assert done.headers["hx-redirect"] == f"/dashboard{sent_to}"
        cookie = person.cookies["tabyard_sign_in"]
        assert cookie not in before.values()
        assert await person.is_signed_in()
        await person.submit("sign-out")
        kept = await person.get(f"{owner.home}/usage", headers={"cookie": f"tabyard_sign_in={cookie}"})
        assert kept.headers["location"].startswith("/dashboard/sign-in?next=projects")


@pytest.mark.full
async def test_racing_guesses_are_throttled_and_a_link_still_lets_the_member_in(server, team, owner):
    async with Person(server, team) as person:
        await person.form_token()
        guesses = (person.submit("sign-in", email=owner.email, password="guess") for _ in range(14))
        assert [answer.status_code for answer in await asyncio.gather(*guesses)].count(400) == MAX_ATTEMPTS
        right = await person.submit("sign-in", email=owner.email, password=PASSWORD)
        assert right.status_code == 429
        assert int(right.headers["retry-after"]) > 0

        printed = server.cli("members", "link", owner.email, "--organisation", team)
        assert "choose a new password" in printed.stderr
        await person.submit(printed.stdout.strip(), password="another long password")
        assert await person.is_signed_in()
    assert not await owner.is_signed_in()
    assert owner.email in server.cli("members", "list", "--organisation", team).stdout


async def test_changing_a_password_signs_out_everywhere_else(server, team, owner):
    async with Person(server, team) as elsewhere:
        await elsewhere.submit("sign-in", email=owner.email, password=PASSWORD)
        change = f"{owner.home}/account/password"
        assert (await owner.submit(change, current="wrong", password="a new password")).status_code == 400
        assert await elsewhere.is_signed_in()
        await owner.submit(change, current=PASSWORD, password="a new password")
        assert await owner.is_signed_in()
        assert not await elsewhere.is_signed_in()


async def test_one_address_in_two_organisations(server, team, owner):
    second = await new_organisation(server)
    async with joined(server, second, email=owner.email), Person(server, second) as person:
        asked = await person.submit("sign-in", email=owner.email, password=PASSWORD)
        assert asked.headers["tabyard-field"] == "organisation"
        await person.submit("sign-in", email=owner.email, password=PASSWORD, organisation=second)
        assert await person.is_signed_in()


async def test_every_form_needs_its_own_token(server, team, owner):
    async with Person(server) as stranger:
        foreign = await stranger.form_token()
    own = await owner.form_token()
    posts = [path.replace("PROJECT", team) for method, path in ROUTES if method == "POST"]
    assert len(posts) > 15
    for path in posts:
        for token, site in (("", "same-origin"), (foreign, "same-origin"), (own, "same-site")):
            answer = await owner.post(path, data={"form_token": token}, headers={"sec-fetch-site": site})
            assert answer.status_code == 403, path
    assert (await owner.submit("sign-in", email="x" * 70_000)).status_code == 413


async def test_no_route_of_a_project_opens_to_strangers_or_other_organisations(server, owner):
    async with Person(server) as stranger:
        for method, path in ROUTES:
            if "PROJECT" in path:
                path = path.replace("PROJECT", "default")
                turned_away = await (stranger.get if method == "GET" else stranger.submit)(path)
                sent_to = turned_away.headers.get("location") or turned_away.headers["hx-redirect"]
                assert sent_to.startswith("/dashboard/sign-in"), path
                refused = await (owner.get if method == "GET" else owner.submit)(path)
                assert "no such project" in refused.text, path


async def test_roles(server, team, owner):
    async with joined(server, team, "admin") as admin, joined(server, team, "member") as member:
        home, target = owner.home, await owner.member_id(member.email)
        for page, status in (("browsers", 200), ("usage", 200), ("keys", 403), ("audit", 403)):
            assert (await member.get(f"{home}/{page}")).status_code == status
            assert (await admin.get(f"{home}/{page}")).status_code == 200
        for path in ("keys", "keys/x/revoke", "budgets", "budgets/x/remove"):
            assert (await member.submit(f"{home}/{path}")).status_code == 403
        for person in (admin, member):
            for path, fields in (
                ("invitations", {"email": owner.email, "role": "owner"}),
                ("invitations/x/withdraw", {}),
                (f"members/{target}/role", {"role": "owner"}),
                (f"members/{target}/remove", {}),
            ):
                assert (await person.submit(f"{home}/{path}", **fields)).status_code == 403
        await owner.submit(f"{home}/members/{target}/role", role="admin")
        assert (await member.get(f"{home}/keys")).status_code == 200
    async with server.http(await server.new_key(scopes=["admin"])) as http:
        assert (await http.post("/v1/admin/invitations")).status_code == 403


async def test_a_removed_owner_loses_their_sign_in_and_links_but_the_last_owner_stays(server, team, owner):
    home, own = owner.home, await owner.member_id(owner.email)
    assert (await owner.submit(f"{home}/members/{own}/role", role="admin")).status_code == 409
    assert (await owner.submit(f"{home}/members/{own}/remove")).status_code == 409
    async with joined(server, team) as leaver:
        link = secret_in(await leaver.submit(f"{home}/invitations", email="back@example.com", role="owner"))
        assert (await leaver.get(link)).status_code == 200
        await owner.submit(f"{home}/members/{await owner.member_id(leaver.email)}/remove")
        assert not await leaver.is_signed_in()
        assert (await leaver.get(link)).status_code == 401


async def test_key_changes_are_audited_and_the_built_in_key_is_out_of_reach(server, owner, api):
    made = (await api.post("/v1/admin/keys", json={"name": "from the API"})).json()
    await api.delete(f"/v1/admin/keys/{made['id']}")
    log = (await owner.get(f"{owner.home}/audit")).text
    assert re.findall(r"<td class=\"prose\"><b>([^<]+)", log) == [
        "Key revoked",
        "Key created",
        "Member joined",
        "Member invited",
        "Project created",
        "Organisation created",
    ]
    assert made["key"] not in log
    built_in = "key_dashboard_" + made["project_id"].removeprefix("prj_")
    assert [key["id"] for key in (await api.get("/v1/admin/keys")).json()["data"]] == [made["id"]]
    assert (await api.delete(f"/v1/admin/keys/{built_in}")).status_code == 404
    async with server.http(built_in) as http:
        assert (await http.get("/v1/me")).status_code == 401
