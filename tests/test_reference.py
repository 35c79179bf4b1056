import subprocess
import sys
from pathlib import Path

ROOT = Path(__file__).parents[1]


def test_the_generated_pages_match_the_code(tmp_path):
    subprocess.run([sys.executable, ROOT / "scripts/reference.py", tmp_path], check=True)

    for name in ("commands.md", "providers.md", "settings.md", "errors.md"):
        assert (ROOT / "docs" / name).read_bytes() == (tmp_path / name).read_bytes(), "Run scripts/reference."
