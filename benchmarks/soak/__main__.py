"""python -m benchmarks.soak [PART…] [--lifecycles N] [--crowd N]"""

import argparse
import asyncio

from benchmarks.bench import WARM, opened
from benchmarks.soak.churn import churn
from benchmarks.soak.crowd import crowd
from benchmarks.soak.history import history

PARTS = ("churn", "crowd", "history")


async def run(parts: list[str], lifecycles: int, live: int) -> None:
    # Spare browsers go soon, since each stage waits for that before it looks for leftovers.
    async with opened(rounds=30, warm=WARM, slots=live, max_sessions=live, spare_idle_seconds=5) as bench:
        steps = {"churn": churn(bench, lifecycles), "crowd": crowd(bench, live), "history": history(bench)}
        for part in parts:
            async for result in steps[part]:
                print(result, flush=True)
        assert "Traceback" not in (log := bench.server.log()), log[log.find("Traceback") :][:5000]


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"out of {', '.join(PARTS)}; all by default")
parser.add_argument("--lifecycles", type=int, default=2000)
parser.add_argument("--crowd", type=int, default=200, help="sessions that are live at once")
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part named {unknown.pop()}")
asyncio.run(run(arguments.parts or list(PARTS), arguments.lifecycles, arguments.crowd))
