import subprocess
import sys

import pytest

LOGS_CARELESSLY = """
import logging, sys, structlog
from tabyard.core.logs import configure_logging
from tabyard.core.settings import Settings

configure_logging(Settings(metrics_token="SECRET-setting", log_json=sys.argv[1]))
logging.getLogger("uvicorn.error").warning('"WebSocket %s" 403', "/connect?token=SECRET")
urls = ["http://me:SECRET@proxy.test/", "/view/id/SECRET", "/links/files/SECRET"]
structlog.get_logger().info("seen", urls=urls)
try:
    raise ValueError("tby_SECRET and SECRET-setting")
except ValueError:
    structlog.get_logger().exception("ours failed")
    logging.getLogger("asyncio").exception("theirs failed")
"""


@pytest.mark.parametrize("as_json", ["true", "false"])
def test_the_logger_itself_hides_secrets(as_json):
    done = subprocess.run(
        [sys.executable, "-c", LOGS_CARELESSLY, as_json], capture_output=True, text=True, check=True
    )
    assert "SECRET" not in done.stderr
    for kept in (
        "WebSocket /connect",
        "proxy.test",
        "/view/id/",
        "ours failed",
        "theirs failed",
        "ValueError",
    ):
        assert kept in done.stderr
