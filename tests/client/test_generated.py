import subprocess
import sys

from tests.support.node import ROOT


def test_the_generated_files_match_the_server_and_the_asyncio_client(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/clients.py", tmp_path], check=True)

    written = [path.relative_to(tmp_path) for path in tmp_path.rglob("*.*")]
    assert {"types.py", "types.ts", "runs.py"} <= {path.name for path in written}
    for path in written:
        assert (ROOT / path).read_text() == (tmp_path / path).read_text(), "Run scripts/clients."


def test_importing_the_client_loads_none_of_the_server():
    program = "import sys; from tabyard import AsyncTabyard, Tabyard; print(*sys.modules)"

    loaded = subprocess.check_output([sys.executable, "-c", program], text=True).split()

    assert {name.split(".")[1] for name in loaded if name.startswith("tabyard.")} == {"client"}
    assert not {"fastapi", "pydantic", "sqlalchemy", "typer"} & set(loaded)
