"""What the CDP gateway adds to a direct connection."""

import socket

from benchmarks.bench import Bench, Ratio
from tabyard.core.settings import MB
from tests.support.wire import wire


async def cdp(bench: Bench) -> list[Ratio | str]:
    small = Ratio("CDP round trip", "direct to Chrome", 1.18)
    large = Ratio("4 MB CDP answer", "direct to Chrome", 1.1)
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    browser = await bench.launch(f"--remote-debugging-port={port}")
    await browser.new_page()
    direct_url = (await bench.http.get(f"http://127.0.0.1:{port}/json/version")).json()[
        "webSocketDebuggerUrl"
    ]
    async with (
        bench.session() as session,
        wire(direct_url, compression=None) as direct,
        wire(session["websocketUrl"], compression=None) as relayed,
    ):
        await bench.quiet()
        for ratio, expression, burst in ((small, "1", 50), (large, f"'x'.repeat({4 * MB})", 1)):
            for _ in range(bench.rounds * 4):
                for client, timings in ((direct, ratio.baseline), (relayed, ratio.ours)):
                    await client.evaluate("0")
                    for _ in range(burst):
                        with timings.timing():
                            await client.evaluate(expression)
    await browser.close()
    return [small, large]
