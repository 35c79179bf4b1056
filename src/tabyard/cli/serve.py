"""`tabyard serve`: starts the server. Its flags are made from the settings."""

from typing import Any

from tabyard.cli.flags import SETTINGS, load_settings, with_setting_flags
from tabyard.cli.groups import new_command

app = new_command("serve")

_SECRETS = ", ".join(setting.variable for setting in SETTINGS.values() if not setting.flag)


@app.command(
    epilog=f"Each flag is also a variable: --data-dir is TABYARD_DATA_DIR. Variables only: {_SECRETS}."
)
@with_setting_flags()
def serve(**flags: Any) -> None:
    """Start the server."""
    settings = load_settings(flags)

    from tabyard.server.main import run

    run(settings)
