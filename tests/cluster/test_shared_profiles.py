"""A profile that browsers on two nodes share."""

from tests.support.cluster import clustered
from tests.support.profiles import site_profile, visit
from tests.support.rotating import RotatingSite
from tests.support.server import LIGHT
from tests.support.sessions import create
from tests.support.waiting import until
from tests.support.wire import wire


async def test_a_token_and_a_restore_cross_between_nodes(tmp_path, postgres, site):
    rotating = RotatingSite(site)

    async def has_token(session, token):
        async with wire(session["websocketUrl"]) as client:

            async def arrived():
                return token in [
                    each["value"] for each in (await client.call("Storage.getCookies"))["cookies"]
                ]

            await until(arrived, "the token to arrive")

    with clustered(tmp_path, postgres.new_database(), slots=1, **LIGHT) as cluster:
        gateway, *_ = cluster.start("all", "node")
        async with gateway.http() as http:
            path = f"/v1/profiles/{(profile := await site_profile(http, site.origin()))['id']}"
            shared = {"profileId": profile["id"], "tabyard": {"profileMode": "shared"}}
            sessions = [await create(http, **shared) for _ in range(2)]
            await visit(sessions[1]["websocketUrl"], rotating.login)
            first = rotating.token
            for session in sessions * 2:
                await has_token(session, rotating.token)
                await visit(session["websocketUrl"], rotating.work)
            assert (rotating.rotations, rotating.refused) == (4, 0)

            oldest = (await http.get(f"{path}/versions")).json()["versions"][-1]
            await has_token(sessions[0], rotating.token)
            (await http.post(f"{path}/versions/{oldest['number']}/restore")).raise_for_status()
            for session in sessions:
                await has_token(session, first)
