"""`tabyard prices`: shows and changes the operator's prices."""

from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_command
from tabyard.cli.output import show_fields, show_json
from tabyard.cli.remote import AsJson, Project, calling, given

app = new_command("prices")


def _price(unit: str) -> Any:
    return typer.Option(metavar="AMOUNT", help=f"The price of {unit}.")


@app.command("prices")
def prices(
    session_hour: Annotated[str | None, _price("an hour awake")] = None,
    thousand_quick_actions: Annotated[str | None, _price("1,000 scrapes, screenshots or PDFs")] = None,
    managed_proxy_gib: Annotated[str | None, _price("a GiB through the managed proxy")] = None,
    egress_gib: Annotated[str | None, _price("a GiB of any traffic")] = None,
    credit: Annotated[str | None, _price("one credit of the agent tools")] = None,
    million_input_tokens: Annotated[str | None, _price("a million tokens that a run's model reads")] = None,
    million_output_tokens: Annotated[str | None, _price("a million tokens that a run's model writes")] = None,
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
        million_input_tokens=million_input_tokens,
        million_output_tokens=million_output_tokens,
    )
    with calling(project) as server:
        found = server.request("PATCH" if changes else "GET", "/v1/admin/prices", body=changes or None)
    (show_json if as_json else show_fields)(found)
