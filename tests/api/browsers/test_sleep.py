"""A sleeping browser costs no CPU and loses nothing, and the idle settings decide when it sleeps and ends."""

import psutil

from tests.support.browsers import becomes, change, look, make, sleep
from tests.support.sessions import release
from tests.support.waiting import until
from tests.support.wire import wire

BUSY_FORM = """<input id=note><script>
let ticks = 0;
setInterval(() => { ticks++; console.log(ticks); fetch('/tick') }, 20);
new Worker(URL.createObjectURL(new Blob(['for (;;);'])));
</script>"""


async def a_second_passes(http):
    """Shows that something does not happen, by waiting for another browser's idle limit."""
    clock = await make(http, sleep_after_seconds=1)
    await becomes(http, clock, "asleep")
    await release(http, clock)


async def test_sleep_uses_no_cpu_and_keeps_the_page_and_the_connection(http, shared_server, connect, site):
    browser = await make(http, kind="headless")
    page = await connect(browser["cdp_url"])
    await page.goto(site.add("/form", BUSY_FORM))
    await page.fill("#note", "unsent")
    await page.evaluate("self.secret = new Map([[1, 2]])")
    await until(lambda: site.seen("/tick"))

    def stopped():
        return {each for each in shared_server.descendants() if _status(each) == psutil.STATUS_STOPPED}

    others = stopped()
    billed = (await sleep(http, browser))["usage"]["awake_seconds"]
    frozen = stopped() - others
    assert any("--type=renderer" in " ".join(process.cmdline()) for process in frozen)
    family = frozen | {child for process in frozen for child in process.children(recursive=True)}
    used = {process: process.cpu_times() for process in family}
    await a_second_passes(http)
    assert {process: process.cpu_times() for process in family} == used
    asleep = await look(http, browser)
    assert (asleep["state"], asleep["usage"]["awake_seconds"]) == ("asleep", billed)

    assert await page.evaluate("[note.value, secret.get(1)]") == ["unsent", 2]
    assert ((await look(http, browser))["state"], len(site.seen("/form"))) == ("awake", 1)


def _status(process):
    try:
        return process.status()
    except psutil.NoSuchProcess:
        return None


async def test_pings_are_answered_without_waking_and_a_message_or_a_connection_wakes(http):
    browser = await make(http)
    async with wire(browser["cdp_url"]) as client:
        await client.evaluate("self.mark = 7")
        await sleep(http, browser)
        for _ in range(5):
            await (await client.socket.ping())
        assert (await sleep(http, browser))["state"] == (await look(http, browser))["state"] == "asleep"
        await (await client.socket.ping())
        await a_second_passes(http)
        assert (await look(http, browser))["state"] == "asleep"
        assert await client.evaluate("mark") == 7
        assert (await look(http, browser))["state"] == "awake"
        await sleep(http, browser)
    async with wire(browser["cdp_url"]):
        assert (await look(http, browser))["state"] == "awake"


async def test_a_client_keeps_a_browser_awake_but_its_pages_timers_do_not(http, site):
    browser = await make(http)
    async with wire(browser["cdp_url"]) as client:
        await client.evaluate(f"location = '{site.add('/form', BUSY_FORM)}'")
        await until(lambda: site.seen("/tick"))
        await change(http, browser, sleep_after_seconds=1)
        await a_second_passes(http)
        assert (await look(http, browser))["state"] == "awake"
    await becomes(http, browser, "asleep")


async def test_a_connection_that_carries_nothing_is_closed_and_then_the_browser_sleeps(http):
    browser = await make(http, connection_idle_seconds=2, sleep_after_seconds=1)
    async with wire(browser["cdp_url"], ping_interval=0.1) as quiet, wire(browser["cdp_url"]) as busy:

        async def only_the_quiet_one_is_closed():
            assert await busy.evaluate("1") == 1
            return quiet.socket.close_code

        assert await until(only_the_quiet_one_is_closed) == 1001
        assert (await busy.goodbye()).reason == "The connection carried nothing for 2 s."
    await becomes(http, browser, "asleep")


async def test_an_unused_browser_is_deleted_in_any_state_unless_it_is_kept_for_good(http):
    kept, awake, asleep, hibernated = [await make(http) for _ in range(4)]
    await sleep(http, asleep)
    for browser in (kept, hibernated):
        (await http.post(f"/v1/sessions/{browser['id']}/hibernate")).raise_for_status()
    await change(http, kept, delete_after_idle_seconds=None)
    for browser in (awake, asleep, hibernated):
        await change(http, browser, delete_after_idle_seconds=1)
    for browser in (awake, asleep, hibernated):
        assert (await becomes(http, browser, "stopped"))["end_reason"] == "inactivity_timeout"
    assert (await look(http, kept))["state"] == "hibernated"
    assert (await http.get(f"/v1/sessions/{kept['id']}")).json()["hibernatedUntil"] is None
