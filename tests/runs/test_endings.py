"""What a run says of its task and its cost, and how one that failed is taken up again."""

import json
import threading

from tabyard import AsyncTabyard
from tabyard.runs.usernames import named_in
from tests.support import browsers
from tests.support.model import SIGN_IN, USERNAME, call, in_turn, ref
from tests.support.model_apis import Refusal, error
from tests.support.runs import RunClient
from tests.support.waiting import until

LOOK = call("snapshot")
DONE = call("finish", done=True, result="All done.")


async def test_a_run_says_whether_its_task_was_done_apart_from_how_it_stopped(agent_server, runs, model):
    browser = (await runs.post("/v1/browsers", kind="shell"))["id"]
    busy = error(529, "Overloaded", "overloaded_error")
    for task, moves, ended, requests, words in [
        ("Succeed", [DONE], ("completed", "finished", True), 1, "All done."),
        ("Babble", ["Colourless green ideas"], ("completed", "finished", False), 2, "Colourless"),
        ("Trail off", [LOOK, "It is 4.", "As I said."], ("completed", "finished", None), 3, "It is 4."),
        ("Confirm", [LOOK, "It is 4.", DONE], ("completed", "finished", True), 3, "All done."),
        ("Own up", [call("finish", done=False, result="Sold out")], ("failed", "gave_up", False), 1, "Sold"),
        ("Decline", [LOOK, Refusal("Not that.")], ("failed", "model_error", None), 2, "said: Not that."),
        ("Flail", [call("fly")], ("failed", "model_error", None), 5, "no usable tool call"),
    ]:
        run = await runs.do(model.will(task, *moves), browser_id=browser)
        assert (run["status"], run["end_reason"], run["task_done"]) == ended, run
        assert (run["usage"]["requests"], words in (run["result"] or run["error"])) == (requests, True), run

    run = await runs.do(model.will("Outwait it", busy), browser_id=browser, timeout=4)
    assert run["error"].startswith("The model was overloaded (HTTP 529). It was asked again until"), run
    assert len(run["warnings"]) == 1
    babbled = agent_server.cli("run", "Babble", "--browser", browser)
    assert (babbled.returncode, "The task was not done" in babbled.stderr) == (1, True)


async def test_a_failed_run_is_continued_in_its_browser_or_retried_afresh(agent_server, runs, model, site):
    visit, broken = call("navigate", url=site.add("/pay", "Paid")), error(400, "Broken")
    moves = in_turn(visit, broken, broken, call("finish", result=7))
    first = await runs.do(model.will("Pay once", moves), output_schema={"type": "integer"}, timeline=False)
    async with AsyncTabyard(agent_server.key, base_url=agent_server.url) as client:
        second = await client.runs.wait((await client.runs.continue_(first["id"]))["id"])
        assert (second["continue_from"], second["browser_id"]) == (first["id"], first["browser_id"])
        told = json.loads(model.requests[-1].body)["messages"][1]["content"]
        assert f"Open {site.url('/pay')}" in told and "Paid" in told

        await runs.http.delete(f"/v1/browsers/{first['browser_id']}")
        assert (await runs.refusal(f"/v1/runs/{second['id']}/continue"))[1] == "session_ended"
        assert await runs.refusal(f"/v1/runs/{first['id']}/retry", max_steps=0) == (
            400,
            "invalid_request",
            "max_steps",
        )
    third = json.loads(agent_server.cli("run", "--retry", second["id"], "--json").stdout)
    assert (third["task"], third["result"], third["continue_from"]) == ("Pay once", 7, None)
    assert (await browsers.look(runs.http, {"id": third["browser_id"]}))["timeline"] is False


async def test_tokens_are_priced_into_usage_and_a_budget_stops_the_run(agent_server, runs, model):
    prices = {"million_input_tokens": "3", "million_output_tokens": "15"}
    (await runs.http.patch("/v1/admin/prices", json=prices)).raise_for_status()
    async with agent_server.http(
        await agent_server.new_key("thrifty", scopes=["read", "write", "admin"])
    ) as http:
        thrifty = RunClient(http)
        (await http.put("/v1/admin/budgets", json={"amount": "0.001"})).raise_for_status()
        run = await thrifty.do(model.will("Spend it all", LOOK))
        assert (run["end_reason"], run["token_cost"]) == ("budget_exceeded", "0.00135"), run
        total = (await http.get("/v1/admin/usage")).json()["total"]
        assert (total["input_tokens"], total["output_tokens"], total["cost"]) == (300, 30, "0.00135")
        assert (await thrifty.refusal(f"/v1/runs/{run['id']}/continue"))[:2] == (402, "budget_exceeded")
        await browsers.stop_all(http)
    await runs.http.patch("/v1/admin/prices", json=dict.fromkeys(prices, 0))


async def test_a_browser_may_sleep_but_does_not_end_while_the_model_thinks(runs, model):
    thought = threading.Event()
    task = model.will("Think it over", lambda turn: thought.wait(120) and LOOK(turn), DONE)
    session = await runs.post("/v1/sessions", inactivityTimeout=2000)
    inactive = await runs.start(task, browser_id=session["id"])
    named = await runs.post("/v1/browsers", kind="shell")
    idle = await runs.start(task, browser_id=named["id"])
    unused = await runs.post("/v1/browsers", kind="shell")
    await browsers.change(runs.http, named, sleep_after_seconds=1, delete_after_idle_seconds=2)
    await browsers.change(runs.http, unused, delete_after_idle_seconds=4)

    async def has_ended(browser):
        return (await runs.http.get(f"/v1/sessions/{browser['id']}")).json()["status"] == "released"

    await until(lambda: has_ended(unused))
    thought.set()
    assert [(await runs.when(run, "ended_at"))["task_done"] for run in (idle, inactive)] == [True, True]
    await until(lambda: has_ended(named))
    await until(lambda: has_ended(session))


async def test_a_key_that_only_reads_sees_no_username(agent_server, runs, model, shop):
    login = await runs.post("/v1/credentials", **shop.credential())
    task = model.will(f"Enter {shop.url} as {USERNAME}", *SIGN_IN[:2], f"I am {USERNAME}.")
    run = await runs.do(task, credential_ids=[login["id"]])
    assert USERNAME in run["result"] and USERNAME in json.dumps(await runs.steps(run))
    async with agent_server.http(await agent_server.new_key(scopes=["read"])) as http:
        for path in ("", f"/{run['id']}", f"/{run['id']}/steps", f"/{run['id']}/events"):
            seen = (await http.get(f"/v1/runs{path}")).text
            assert "********" in seen and USERNAME not in seen, path


def test_the_username_is_found_in_the_sign_in_task_of_the_first_release():
    task = "Sign in at https://a.test/ with the username Ada L and the password {{credential:c:password}}."
    assert (named_in(task), named_in("Sign in as Ada")) == (["Ada L"], [])


async def test_the_model_can_fill_drag_and_read_a_table(runs, model, site):
    page = """<label>Notes <textarea></textarea></label>
        <button ondblclick="this.after(event.shiftKey ? 'Picked' : '')">Pick</button>
        <button draggable=true>Card</button> <p onclick="this.after('Opened')">Small print</p>
        <p ondragover="event.preventDefault()" ondrop="this.after('Dropped')">Finished pile</p>
        <table><tr><th>Boat<th>Fee<tr><td>Yawl<td>25</table>"""
    moves = [
        call("navigate", url=site.add("/desk", page)),
        call("click", ref=ref("Pick"), double=True, modifiers=["Shift"]),
        call("drag", ref=ref("Card"), to="Finished pile"),
        call("click_text", text="Small print"),
        call("wait", text="Opened"),
        call("scroll", ref=ref("Notes")),
        call("fill", ref=ref("Notes"), text="one\ntwo"),
        call("read_value", ref=ref("Notes")),
        call("read_table", inside="Boat"),
        call("reload"),
        call("close_tab"),
        DONE,
    ]
    steps = await runs.steps(await runs.do(model.will("Use the desk", *moves)))
    assert [step for step in steps if "error" in step["detail"]] == []
    assert steps[1]["summary"] == 'Shift+Double-click "Pick"' and steps[-1]["kind"] == "finish"
    assert all(map(model.was_sent, ("Picked", "Dropped", '"value": "one\\ntwo"', '["Yawl", "25"]')))
