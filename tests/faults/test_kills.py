"""Whenever Chrome or the server dies, what was acknowledged is kept and nothing stays between states."""

import itertools
import random
import uuid

import pytest

from tests.faults.trial import Trial
from tests.support import browsers
from tests.support.leftovers import audited, settled
from tests.support.profiles import read_profile, site_profile
from tests.support.sessions import act, create, read, release


def path(session, action):
    return f"/v1/sessions/{session['id']}/{action}"


async def unended(trial):
    found = [
        (await trial.http.get("/v1/sessions", params={"status": s})).json() for s in ("live", "hibernated")
    ]
    return {session["id"]: session for page in found for session in page["sessions"]}


async def in_create(trial):
    (options, who), chosen = trial.signed_in_options(), str(uuid.uuid4())
    answer = await trial.strike("create", "/v1/sessions", sessionId=chosen, persistProfile=True, **options)
    if session := answer or (await unended(trial)).get(chosen):
        assert await trial.who(session) == [who, who, ""]
    else:
        assert (await trial.http.get(f"/v1/sessions/{chosen}")).status_code == 404
        profiles = (await trial.http.get("/v1/profiles")).json()["profiles"]
        assert chosen not in [profile.get("sourceSessionId") for profile in profiles]


async def in_hibernate(trial):
    on_crash = trial.chance.choice(("recover", "end"))
    session, before, after = await trial.subject(on_crash)
    answer = await trial.strike("hibernate", path(session, "hibernate"))
    current = await read(trial.http, session)
    if current["status"] == "failed":
        assert not answer and on_crash == "end"
    elif answer and not answer["recoveredAt"]:
        assert await trial.who(session) == [after] * 3
    else:
        assert_either(await trial.who(session), before, after)


async def in_resume(trial):
    session, _, after = await trial.subject()
    await act(trial.http, session, "hibernate")
    await trial.strike("resume", path(session, "resume"))
    assert await trial.who(session) == [after] * 3


async def in_browser_profile_save(trial):
    options = {"persistProfile": True, "tabyard": {"kind": trial.kind()}}
    first = await create(trial.http, **options)
    before, options["profileId"] = await trial.sign_in(first), first["profileId"]
    await release(trial.http, first)
    session = await create(trial.http, **options)
    after = await trial.sign_in(session)
    answer = await trial.strike("browser profile", path(session, "release"))
    await release(trial.http, session)
    saved = (await read(trial.http, session))["tabyard"]["profileSync"] == "saved"
    profile = await read_profile(trial.http, first["profileId"])
    assert profile["status"] == "READY"
    assert bool(profile["error"]) != saved, "A save that failed must say so, and only that."
    found = await trial.who(await create(trial.http, **options | {"persistProfile": False}))
    assert found == [after] * 3 or (found == [before] * 3 and not saved), answer


async def in_site_profile_save(trial):
    profile = await site_profile(trial.http, trial.site.origin())
    options = {"profileId": profile["id"], "tabyard": {"kind": trial.kind()}}
    session, saving = await create(trial.http, **options), f"/v1/profiles/{profile['id']}/save"
    before = await trial.sign_in(session)
    body = {"browser_id": session["id"], "revision": profile["revision"]}
    body["revision"] = (await trial.http.post(saving, json=body)).raise_for_status().json()["revision"]
    after = await trial.sign_in(session)
    answer = await trial.strike("site profile", saving, **body)
    found = await trial.who(await create(trial.http, **options))
    assert found == [after, after, ""] or (found == [before, before, ""] and not answer)


async def in_fork(trial):
    session, before, after = await trial.subject()
    earlier = await unended(trial)
    answer = await trial.strike("fork", path(session, "fork"), count=2)
    forks = {key: fork for key, fork in (await unended(trial)).items() if key not in earlier}
    if answer:
        assert forks.keys() == {fork["id"] for fork in answer["sessions"]}
    else:
        assert not forks or trial.victim == "server"
    assert_either(await trial.who(session), before, after)
    for fork in forks.values():
        found = await trial.who(fork)
        # A source that died before the fork began is forked as it was recovered.
        assert found == [after] * 3 or found == await trial.who(session)


async def in_release(trial):
    session, before, after = await trial.subject()
    answer = await trial.strike("release", path(session, "release"))
    if await trial.status(session) != "released":
        assert not answer
        assert_either(await trial.who(session), before, after)


def assert_either(found, before, after):
    """A checkpoint's IndexedDB may be older than its cookies, and the first user had none."""
    assert {*found[:2]} <= {before, after} and found[2] in ("", after)


MOMENTS = [
    in_create,
    in_hibernate,
    in_resume,
    in_browser_profile_save,
    in_site_profile_save,
    in_fork,
    in_release,
]


@pytest.mark.timeout(3600)
@pytest.mark.parametrize("victim", ["chrome", "server"])
async def test_a_kill_loses_nothing_that_was_acknowledged(tmp_path, site, request, victim):
    rounds = (request.config.getoption("--kills") or 2 * len(MOMENTS)) // 2
    with audited(tmp_path, warm=0) as server:
        async with server.http() as http:
            trial = Trial(server, http, site, victim, random.Random(victim))
            named = await browsers.make(http, connection_idle_seconds=3600, sleep_after_seconds=3600)
            bystander = await read(http, named)
            resident = await trial.sign_in(bystander)
            await browsers.sleep(http, named)
            trial.spared = set(server.chromes())

            for moment in itertools.islice(itertools.cycle(MOMENTS), rounds):
                await moment(trial)
                for session_id in (await unended(trial)).keys() - {named["id"]}:
                    await release(http, {"id": session_id})
                await settled(server)
                if victim == "chrome":
                    assert await trial.who(bystander) == [resident] * 3

            assert await trial.who(bystander) == [resident] * 3
            assert bool((await browsers.look(http, named))["recovered_at"]) == (victim == "server")
    assert "Traceback" not in server.log()
    print(f"{rounds} kills of {victim}: {dict(trial.outcomes)}")
