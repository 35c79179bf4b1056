"""`tabyard prices`."""

from typing import Annotated

import typer

from tabyard.cli.groups import new_command
from tabyard.cli.output import show_fields, show_json
from tabyard.cli.remote import AsJson, Project, calling, given

app = new_command("prices")

Price = Annotated[str | None, typer.Option(metavar="AMOUNT")]


@app.command("prices")
def prices(
    session_hour: Price = None,
    thousand_quick_actions: Price = None,
    managed_proxy_gib: Price = None,
    egress_gib: Price = None,
    credit: Price = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show the server's prices, or change those that are given."""
    changes = given(
        session_hour=session_hour,
        thousand_quick_actions=thousand_quick_actions,
        managed_proxy_gib=managed_proxy_gib,
        egress_gib=egress_gib,
        credit=credit,
    )
    with calling(project) as server:
        found = server.request("PATCH" if changes else "GET", "/v1/admin/prices", body=changes or None)
    (show_json if as_json else show_fields)(found)
