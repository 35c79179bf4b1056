"""Records the current release. scripts/record-release starts this, and pytest collects none of it."""

import argparse
import asyncio
import json
import shutil
import sys
import tarfile
import tempfile
from importlib.metadata import version
from pathlib import Path

import httpx2

from tests.releases.interface import current_interface
from tests.releases.populating import populate, read_back
from tests.releases.recorded import FOLDER, serving
from tests.releases.wire_schemas import current_wire
from tests.support.model import ScriptedModel


def record(work):
    release = work / "release"
    release.mkdir()
    interface = current_interface()
    # In the sandbox, Chrome sees no path of this machine, and so saves none.
    with ScriptedModel() as model, serving(work, isolation="namespace", **model.settings()) as (server, site):
        made = asyncio.run(populate(server, site, model))
        made["answers"] = asyncio.run(read_back(server, made))
        served = httpx2.get(f"{server.url}/openapi.json", trust_env=False, timeout=60).json()
        assert served["paths"] == interface["openapi"]["paths"], (
            "The server has other routes than the record."
        )
    backup = server.cli("admin", "backup", release / "backup.zip", "--stopped", "--data-dir", server.data_dir)
    assert backup.returncode == 0, backup.stderr
    with tarfile.open(release / "data.tar.xz", "w:xz") as archive:
        archive.add(server.data_dir, "data", filter=_ownerless)
    for name, content in (interface | {"data": made, "wire": current_wire()}).items():
        text = json.dumps(content, indent=1, sort_keys=True, ensure_ascii=False)
        (release / f"{name}.json").write_text(f"{text}\n", encoding="utf-8")
    return release


def _ownerless(entry):
    entry.uid, entry.gid, entry.uname, entry.gname = 0, 0, "", ""
    return entry


def main():
    parser = argparse.ArgumentParser(prog="scripts/record-release", description="Records this version.")
    parser.add_argument("--replace", action="store_true", help="Record it again, if it is not yet released.")
    replace, target = parser.parse_args().replace, FOLDER / version("tabyard")
    if target.exists() and not replace:
        sys.exit(
            f"{target.name} is recorded. Raise the version, or pass --replace if it is not yet released."
        )
    with tempfile.TemporaryDirectory(prefix="tabyard-release-") as work:
        release = record(Path(work))
        shutil.rmtree(target, ignore_errors=True)
        shutil.copytree(release, target, copy_function=shutil.copyfile)
    print(f"Recorded in {target}")


if __name__ == "__main__":
    main()
