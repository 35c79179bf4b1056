"""`tabyard usage`: reports what was used and what it cost."""

from datetime import timedelta
from typing import Annotated, Any, Literal

import typer

from tabyard.cli.groups import new_command
from tabyard.cli.output import note, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling

app = new_command("usage")


@app.command("usage")
def usage(
    by: Annotated[
        Literal["day", "project", "key", "session"], typer.Option(help="What each row sums.")
    ] = "day",
    since: Annotated[
        str | None,
        typer.Option(metavar="YYYY-MM-DD", help="The first day, in UTC. By default, the 1st of the month."),
    ] = None,
    until: Annotated[
        str | None, typer.Option(metavar="YYYY-MM-DD", help="The last day, in UTC. By default, today.")
    ] = None,
    organisation: Annotated[
        bool, typer.Option("--organisation", help="Sum all of the organisation's projects.")
    ] = False,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Show what was used, and what it cost."""
    query = {"by": by, "since": since, "until": until, "scope": "organisation" if organisation else None}
    with calling(project) as server:
        report = server.request(
            "GET", "/v1/admin/usage", query={name: value for name, value in query.items() if value}
        )
    if as_json:
        show_json(report)
        return
    headings = (
        by.upper(),
        "NAME",
        "AWAKE",
        "QUICK ACTIONS",
        "CREDITS",
        "TOKENS",
        "MANAGED PROXY",
        "EGRESS",
        report["currency"],
    )
    lines = [*report["data"], report["total"] | {"group": "total"}] if report["data"] else []
    show_table(headings, map(_row, lines), "Nothing was used.")
    note(f"From {report['since']} to {report['until']}, in UTC.")


def _row(line: dict[str, Any]) -> tuple[object, ...]:
    from rich.filesize import decimal

    return (
        line["group"],
        line["name"],
        str(timedelta(seconds=round(line["awake_seconds"]))),
        line["quick_actions"],
        line["credits"],
        line["input_tokens"] + line["output_tokens"],
        *(line[name] and decimal(line[name]) for name in ("managed_proxy_bytes", "egress_bytes")),
        line["cost"],
    )
