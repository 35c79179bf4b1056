"""python -m benchmarks.soak [PART…] [--lifecycles N]"""

import argparse
import asyncio

from benchmarks.bench import WARM, opened
from benchmarks.soak.churn import churn
from benchmarks.soak.crowd import CROWD, crowd
from benchmarks.soak.history import history

PARTS = ("churn", "crowd", "history")


async def run(parts: list[str], lifecycles: int) -> None:
    async with opened(rounds=30, warm=WARM, slots=CROWD, max_sessions=CROWD) as bench:
        steps = {"churn": churn(bench, lifecycles), "crowd": crowd(bench), "history": history(bench)}
        for part in parts:
            async for result in steps[part]:
                print(result, flush=True)
        assert "Traceback" not in (log := bench.server.log()), log[log.find("Traceback") :][:5000]


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("parts", nargs="*", metavar="PART", help=f"out of {', '.join(PARTS)}; all by default")
parser.add_argument("--lifecycles", type=int, default=2000)
arguments = parser.parse_args()
if unknown := set(arguments.parts) - set(PARTS):
    parser.error(f"there is no part named {unknown.pop()}")
asyncio.run(run(arguments.parts or list(PARTS), arguments.lifecycles))
