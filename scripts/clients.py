"""Writes the generated parts of the clients under the folder that is given."""

import re
import subprocess
import sys
from pathlib import Path

from client_types import Shapes

ROOT = Path(__file__).parents[1]
CLIENT = Path("src/tabyard/client")
UNAWAITED = {
    r"\b(async|await) ": "",
    r"\bAsync(?=[A-Z])": "",
    r"\ba(close|closing|read)\b": r"\1",
    r"__a(enter|exit)__": r"__\1__",
    r"from asyncio import sleep": "from time import sleep",
    r"client\._async\b": "client._sync",
}


def blocking(source: str) -> str:
    for pattern, replacement in UNAWAITED.items():
        source = re.sub(pattern, replacement, source)
    return source


def tidied(source: str, path: Path) -> str:
    for step in (["check", "--select", "I,UP028", "--fix-only", "--unsafe-fixes"], ["format"]):
        command = [sys.executable, "-m", "ruff", *step, "--quiet", "--stdin-filename", path]
        source = subprocess.check_output(command, input=source, text=True, cwd=ROOT)
    return source


def generated() -> dict[Path, str]:
    shapes = Shapes()
    notice = "scripts/clients writes this file from"
    python = {CLIENT / "types.py": f"# {notice} the OpenAPI document.\n{shapes.python()}"}
    for file in (ROOT / CLIENT / "_async").glob("[a-z]*.py"):
        python[CLIENT / "_sync" / file.name] = f"# {notice} _async/{file.name}.\n{blocking(file.read_text())}"
    typescript = f"// {notice} the OpenAPI document.\n{shapes.typescript()}"
    files = {path: tidied(source, path) for path, source in python.items()}
    return files | {Path("clients/typescript/src/types.ts"): typescript}


if __name__ == "__main__":
    for path, text in generated().items():
        (sys.argv[1] / path).parent.mkdir(parents=True, exist_ok=True)
        (sys.argv[1] / path).write_text(text)
