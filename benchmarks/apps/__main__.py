"""scripts/test-apps [NAME…] [--server tabyard|playwright] [--verbose]"""

import argparse
import asyncio
import shutil
import tempfile
import traceback
from pathlib import Path
from types import ModuleType

from benchmarks.apps import agents
from benchmarks.apps.serving import FILES, serving
from benchmarks.apps.tasks import ag_grid, django_admin, jupyterlab, node_red, streamlit, swagger_ui, wagtail

TASKS = {
    task.__name__.rpartition(".")[2]: task
    for task in (jupyterlab, wagtail, node_red, streamlit, ag_grid, django_admin, swagger_ui)
}
SERVERS = {"tabyard": agents.tabyard, "playwright": agents.playwright}


def _lay_out(root: Path) -> tuple[Path, Path]:
    """A folder for the application, and one for the agent."""
    for name in ("app", "files"):
        (root / name).mkdir()
    shutil.copy(FILES / "harbour.png", root / "files")
    return root / "app", root / "files"


async def attempt(task: ModuleType, server: str, verbose: bool) -> agents.Agent | None:
    """Does the task in a fresh copy of its application, and checks that application's data."""
    with tempfile.TemporaryDirectory(prefix="apps-") as temporary:
        data, files = _lay_out(Path(temporary))
        try:
            async with (
                serving(task.prepare, data) as app,
                SERVERS[server](files, verbose) as agent,
            ):
                await task.check(app, await getattr(task, f"with_{server}")(agent, app.url))
        except Exception:
            traceback.print_exc()
            return None
    return agent


async def run(names: list[str], servers: list[str], verbose: bool) -> bool:
    headings = [f"{server.title()}: {what}" for server in servers for what in ("calls", "characters")]
    print(f"| Application | {' | '.join(headings)} |\n" + "|---" * (len(headings) + 1) + "|", flush=True)
    passed = True
    for name in names:
        done = [await attempt(TASKS[name], server, verbose) for server in servers]
        cells = [f"{len(agent.answers)} | {agent.characters:,}" if agent else "failed | " for agent in done]
        print(f"| {name} | {' | '.join(cells)} |", flush=True)
        passed &= all(done)
    return passed


parser = argparse.ArgumentParser(usage=__doc__)
parser.add_argument("names", nargs="*", metavar="NAME", help=f"out of {', '.join(TASKS)}; all by default")
parser.add_argument("--server", choices=SERVERS, help="both by default")
parser.add_argument("--verbose", action="store_true", help="print each call and its answer")
arguments = parser.parse_args()
if unknown := set(arguments.names) - TASKS.keys():
    parser.error(f"there is no application named {unknown.pop()}")
servers = [arguments.server] if arguments.server else list(SERVERS)
raise SystemExit(not asyncio.run(run(arguments.names or list(TASKS), servers, arguments.verbose)))
