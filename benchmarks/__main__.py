"""python -m benchmarks [NAME…] [--rounds N]"""

import argparse
import asyncio

from benchmarks import (
    cluster,
    gateway,
    live_view,
    network,
    origins,
    recording,
    sessions,
    sleep,
    snapshots,
    throughput,
    timeline,
)
from benchmarks.bench import WARM, Benchmark, Ratio, opened

# Memory comes last, so that it is measured on a server that has done all the rest.
BENCHMARKS: dict[str, Benchmark] = {
    benchmark.__name__: benchmark
    for benchmark in (
        sessions.start,
        sessions.back_to_back,
        gateway.cdp,
        sessions.scrape,
        sleep.wake,
        sleep.resume,
        origins.origins,
        snapshots.snapshot,
        network.network,
        live_view.live_view,
        recording.recording,
        timeline.timeline,
        cluster.cluster,
        cluster.placement,
        throughput.density,
        throughput.lifecycles,
        throughput.release,
        throughput.server_cpu,
        throughput.scrapes,
        snapshots.mcp_snapshot,
        sessions.memory,
    )
}


async def run(names: list[str], rounds: int) -> None:
    async with opened(rounds, warm=WARM) as bench:
        print(
            "| Work | Median / p95, ms | Baseline | Median / p95, ms | Ratio | Target |\n" + "|---" * 6 + "|"
        )
        for name in names:
            for result in await BENCHMARKS[name](bench):
                print(result if isinstance(result, Ratio) else f"\n{result}", flush=True)


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument(
    "names", nargs="*", metavar="NAME", help=f"out of {', '.join(BENCHMARKS)}; all by default"
)
parser.add_argument("--rounds", type=int, default=15)
arguments = parser.parse_args()
if unknown := set(arguments.names) - BENCHMARKS.keys():
    parser.error(f"there is no benchmark named {unknown.pop()}")
asyncio.run(run(arguments.names or list(BENCHMARKS), max(arguments.rounds, 1)))
