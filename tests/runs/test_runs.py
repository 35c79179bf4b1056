"""A run's rules and endings, with a scripted model."""

import asyncio
import json
import signal

from tests.support.model import MODEL_KEY, call
from tests.support.runs import RunClient
from tests.support.sessions import timeline
from tests.support.site import Reply
from tests.support.viewer import view_socket
from tests.support.waiting import until

LOOK = call("snapshot")


async def test_with_no_model_a_run_is_refused_with_how_to_set_one(http):
    answer = await http.post("/v1/runs", json={"task": "Anything"})
    assert (answer.status_code, answer.json()["code"]) == (503, "runs_unavailable")
    assert "TABYARD_MODEL" in answer.json()["message"]


async def test_bad_input_is_refused_by_name(runs):
    schemas = [{"type": "thing"}, {"$ref": "#/$defs/missing"}, {"type": "string", "pattern": "a+"}]
    for field, value in [("task", " "), ("max_steps", 0), ("timeout", 10**9)] + [
        ("output_schema", s) for s in schemas
    ]:
        assert await runs.refusal(**{"task": "x", field: value}) == (400, "invalid_request", field)
    for field in ("profile_id", "browser_id", "continue_from"):
        assert (await runs.refusal(task="x", **{field: "missing"}))[0] == 404
    assert (await runs.http.get("/v1/browsers")).json()["data"] == []


async def test_a_run_owns_its_browser_until_it_is_cancelled(runs, model, shop, stall):
    profile = await runs.post("/v1/profiles", name="Shop", site=shop.url)
    run = await runs.start(model.will("Hold on", LOOK, stall), profile_id=profile["id"], record=True)
    following = asyncio.create_task(runs.events(run))
    await runs.when(run, "step_count")
    browser, owned = run["browser_id"], (409, "browser_owned_by_run", None)
    assert (await runs.http.get(f"/v1/browsers/{browser}")).json()["record"] is True
    assert await runs.refusal(task="x", browser_id=browser, record=False) == (
        400,
        "invalid_request",
        "record",
    )
    assert await runs.refusal(f"/v1/sessions/{browser}/fork") == owned
    assert await runs.refusal(task="x", browser_id=browser) == owned
    assert await runs.refusal(task="x", continue_from=run["id"]) == (409, "conflict", "continue_from")

    assert (await runs.post(f"/v1/runs/{run['id']}/cancel"))["status"] == "cancelled"
    events = await following
    assert [e["data"]["status"] for e in events if e["event"] == "run"] == ["running", "cancelled"]
    assert [e["id"] for e in events if e["event"] == "step"] == ["1"]
    assert [e["event"] for e in await runs.events(run, {"Last-Event-ID": "1"})] == ["run"]
    assert (await runs.do(model.will("Take it on", "Taken."), browser_id=browser))["result"] == "Taken."


async def test_a_profile_is_not_saved_while_a_run_owns_its_browser(runs, model, shop, stall):
    profile = await runs.post("/v1/profiles", name="Shop", site=shop.url)
    run = await runs.start(model.will("Keep it busy", stall), profile_id=profile["id"])
    path = f"/v1/profiles/{profile['id']}/save"
    save = {"revision": profile["revision"], "browser_id": run["browser_id"]}
    assert await runs.refusal(path, **save) == (409, "browser_owned_by_run", None)
    await runs.post(f"/v1/runs/{run['id']}/cancel")
    await runs.post(path, **save)


async def test_a_run_obeys_robots_txt_unless_told_not_to(runs, model, site):
    site.add("/robots.txt", "User-agent: *\nDisallow: /private")
    visit = call("navigate", url=site.add("/private", "Closed"))
    browser = (await runs.post("/v1/browsers", kind="shell"))["id"]
    polite = await runs.do(model.will("Look in politely", visit, "Done."), browser_id=browser)
    assert "robots.txt" in str(await runs.steps(polite)) and not site.seen("/private")
    await runs.do(model.will("Look in anyway", visit, "Done."), browser_id=browser, respect_robots=False)
    assert site.seen("/private")


async def test_a_run_that_shares_a_profile_has_a_browser_of_its_own(runs, model, shop):
    shared = {
        "profile_id": (await runs.post("/v1/profiles", name="Ours", site=shop.url))["id"],
        "profile_mode": "shared",
    }
    other = await runs.post("/v1/browsers", kind="shell", **shared)
    run = await runs.do(model.will("Work beside another", "Done."), **shared)
    assert run["browser_id"] != other["id"]
    assert (await runs.post(f"/v1/browsers/{run['browser_id']}/sleep"))["profile_mode"] == "shared"


async def test_a_run_keeps_its_identity(runs, model, shop):
    mine, other = [(await runs.post("/v1/profiles", name=name, site=shop.url))["id"] for name in "ab"]
    holder = await runs.post("/v1/browsers", profile_id=mine, kind="shell")
    first = await runs.do(model.will("Think of a word", "Marmalade"), profile_id=mine)
    assert (first["browser_id"], first["result"]) == (holder["id"], "Marmalade")
    mismatch = (409, "profile_mismatch")
    assert await runs.refusal(task="x", continue_from=first["id"], profile_id=other) == (
        *mismatch,
        "profile_id",
    )
    assert await runs.refusal(task="x", browser_id=holder["id"], profile_id=other) == (
        *mismatch,
        "browser_id",
    )
    second = await runs.do(
        model.will("Recall it", lambda turn: turn.told("Marm[a-z]+")), continue_from=first["id"]
    )
    assert (second["browser_id"], second["profile_id"], second["result"]) == (holder["id"], mine, "Marmalade")
    newest = (await runs.http.get("/v1/runs?limit=1&status=completed")).json()
    older = (await runs.http.get(f"/v1/runs?limit=1&cursor={newest['next_cursor']}")).json()
    assert (newest["data"], older["data"]) == ([second], [first])


async def test_the_model_is_told_its_mistakes_until_the_result_fits(runs, model):
    schema = {"type": "array", "items": {"$ref": "#/$defs/n"}, "$defs": {"n": {"type": "integer"}}}
    moves = [
        call("fly"),
        call("click"),
        "One, two",
        call("finish", result=["one"]),
        call("finish", result=[1, 2]),
    ]
    run = await runs.do(model.will("Count", *moves), output_schema=schema)
    assert run["result"] == [1, 2]
    kinds = [step["kind"] for step in await runs.steps(run)]
    assert kinds == ["invalid_call", "invalid_call", "message", "finish", "finish"]
    assert model.was_sent("is not of type")


async def test_each_failure_has_its_reason(runs, model, stall):
    browser = {"browser_id": (await runs.post("/v1/browsers", kind="shell"))["id"]}
    for reason, move, limits in [
        ("max_steps", LOOK, {"max_steps": 2}),
        ("timeout", stall, {"timeout": 1}),
        ("gave_up", call("give_up", reason="No."), {}),
        ("model_error", lambda turn: Reply(f"Bad key {MODEL_KEY}", 400), {}),
    ]:
        run = await runs.do(model.will(f"End by {reason}", move), **browser, **limits)
        assert (run["status"], run["end_reason"]) == ("failed", reason)
        assert MODEL_KEY not in run["error"]
    calls = await timeline(runs.http, {"id": browser["browser_id"]}, kind="tool")
    assert {each["actor"] for each in calls} == {"run"}
    assert {"max_steps", "timeout", "gave_up"} <= {each["tool"].get("code") for each in calls}
    refused = await runs.http.post("/v1/runs", json={"task": "Hide", "timeline": False, **browser})
    assert (refused.status_code, refused.json()["param"]) == (400, "timeline")
    run = await runs.start(model.will("Look for ever", LOOK), max_steps=1000, **browser)
    await runs.http.delete(f"/v1/browsers/{browser['browser_id']}")
    assert (await runs.when(run, "ended_at"))["end_reason"] == "browser_ended"


async def test_a_continuation_of_a_run_without_a_timeline_keeps_none(runs, model):
    task, options = model.will("Be quiet", call("finish", result="Done.")), {"timeline": False}
    for _ in range(2):
        run = await runs.do(task, **options)
        assert (await runs.http.delete(f"/v1/browsers/{run['browser_id']}")).json()["timeline"] is False
        options = {"continue_from": run["id"]}


async def test_pages_are_marked_as_data_and_old_ones_are_dropped(runs, model, site):
    url = site.add("/long", "<p>" + "A long story. " * 9000)
    await runs.do(model.will("Read on", call("navigate", url=url), *[call("read")] * 6, "Enough."))
    answers = [m["content"] for m in json.loads(model.requests[-1].body)["messages"] if m["role"] == "tool"]
    assert answers[-1].startswith("Done.\n<page-data-")
    assert sum("A long story" in answer for answer in answers) == 2
    assert sum(map(len, answers)) < 21_000


async def test_a_handoff_waits_for_the_person_and_goes_on(agent_server, runs, model):
    run = await runs.start(model.will("Get help", call("handoff", reason="Solve it"), "Thanks."))
    waiting = await runs.when(run, "handoff")
    assert (waiting["status"], waiting["handoff"]["reason"]) == ("waiting", "Solve it")
    async with agent_server.http(await agent_server.new_key(scopes=["read"])) as limited:
        assert (await RunClient(limited).get(run))["handoff"]["url"] is None
    async with agent_server.http(await agent_server.new_key("elsewhere")) as stranger:
        assert (await RunClient(stranger).get(run))["code"] == "not_found"
    async with view_socket(waiting["handoff"]["url"]) as socket:
        state = await socket.message(lambda state: state["handoff"])
        await socket.send("done", id=state["handoff"]["id"])
        ended = await runs.when(run, "ended_at")
    assert (ended["result"], ended["handoff"]) == ("Thanks.", None)


async def test_a_run_leaves_a_person_who_is_signing_in_alone_until_they_save(runs, model, shop):
    profile = await runs.post("/v1/profiles", name="Shop", site=shop.url)
    browser = await runs.post("/v1/browsers", profile_id=profile["id"], kind="shell")
    task = model.will("Step in", call("finish", result="In."))
    async with view_socket(browser["live_url"]) as socket:
        await socket.message(lambda state: state.get("page_id"))
        await socket.send("navigate", url=shop.url)
        await until(lambda: shop.site.seen("/"))
        refused = await runs.refusal(task=task, profile_id=profile["id"])
        assert refused == (409, "browser_in_use_by_person", "profile_id")
        saving = {"revision": profile["revision"], "browser_id": browser["id"]}
        await runs.post(f"/v1/profiles/{profile['id']}/save", **saving)
        assert (await runs.do(task, profile_id=profile["id"]))["browser_id"] == browser["id"]


async def test_revoking_its_key_ends_a_run(agent_server, runs, model, stall):
    key = await runs.post("/v1/admin/keys", name="brief")
    async with agent_server.http(key["key"]) as http:
        run = await RunClient(http).start(model.will("Outlive the key", stall))
    (await runs.http.delete(f"/v1/admin/keys/{key['id']}")).raise_for_status()
    assert (await runs.when(run, "ended_at"))["end_reason"] == "key_revoked"


async def test_a_restart_leaves_no_run_running(start_server, model, stall):
    server = start_server(**model.settings(), warm=0)
    async with server.http() as http:
        runs = RunClient(http)
        browser = await runs.post("/v1/browsers", kind="shell")
        for how in (signal.SIGTERM, signal.SIGKILL):
            run = await runs.start(model.will("Outlive the server", stall), browser_id=browser["id"])
            server.stop(how)
            server.start()
            assert (await runs.get(run))["end_reason"] == "interrupted"


async def test_the_command_shows_steps_and_prints_the_result(agent_server, runs, model):
    done = agent_server.cli("run", model.will("Greet", LOOK, "Hello\nthere"))
    assert (done.returncode, done.stdout) == (0, "Hello\nthere\n"), done.stderr
    assert "1. Look at the page" in done.stderr
    failed = agent_server.cli("run", model.will("Dither", LOOK), "--max-steps", 1, "--json")
    assert (failed.returncode, json.loads(failed.stdout)["end_reason"]) == (1, "max_steps")


async def test_the_command_takes_a_profile_and_a_browser_by_name(agent_server, runs, model, site):
    profile = await runs.post("/v1/profiles", name="Named for a run", site=site.url())
    browser = await runs.post("/v1/browsers", name="named-for-a-run", kind="shell", profile_id=profile["id"])
    task = model.will("Go by name", "Done")

    done = agent_server.cli("run", task, "--profile", profile["name"], "--browser", browser["name"], "--json")

    ended = json.loads(done.stdout)
    assert (ended["profile_id"], ended["browser_id"]) == (profile["id"], browser["id"])
