"""`tabyard budgets`: lists, sets and removes monthly budgets."""

from typing import Annotated, Any

import typer

from tabyard.cli.groups import new_group
from tabyard.cli.output import Mistake, note, say, show_json, show_table
from tabyard.cli.remote import AsJson, Project, calling, checked_id

app = new_group("budgets", "Cap a month's spend by an organisation, a project or a key.")


@app.command("list")
def list_budgets(project: Project = None, as_json: AsJson = False) -> None:
    """List the budgets, with what has been spent this month."""
    with calling(project) as server:
        found = server.request("GET", "/v1/admin/budgets")
    if as_json:
        show_json(found["data"])
        return
    fields = ("id", "scope", "subject", "subject_id", "action", "amount", "spent")
    rows = (
        [*(each[name] for name in fields), "used up" if each["exceeded"] else "ok"] for each in found["data"]
    )
    show_table([*(name.upper().replace("_", " ") for name in fields), "STATE"], rows, "No budgets.")
    _warn(found["data"])


def _warn(budgets: list[dict[str, Any]]) -> None:
    for warning in dict.fromkeys(warning for each in budgets for warning in each.get("warnings", ())):
        note(warning)


@app.command("set")
def set_budget(
    amount: Annotated[str, typer.Argument(metavar="AMOUNT", help="Like 50 or 12.50.")],
    warn: Annotated[
        bool, typer.Option("--warn", help="Warn when it is used up, in place of blocking.")
    ] = False,
    stop: Annotated[
        bool, typer.Option("--stop", help="Block, and also hibernate the sessions that are running.")
    ] = False,
    organisation: Annotated[bool, typer.Option("--organisation", help="On the whole organisation.")] = False,
    key: Annotated[str | None, typer.Option(metavar="ID", help="On one key.")] = None,
    project: Project = None,
    as_json: AsJson = False,
) -> None:
    """Set the project's monthly budget, or its organisation's, or a key's."""
    if organisation and key is not None:
        raise Mistake("Give --organisation or --key, not both.")
    if warn and stop:
        raise Mistake("Give --warn or --stop, not both. To have both budgets, set each by itself.")
    action = "warn" if warn else "stop" if stop else "block"
    scope = "organisation" if organisation else "project" if key is None else "key"
    body = {"scope": scope, "subject_id": key, "amount": amount, "action": action}
    with calling(project) as server:
        budget = server.request("PUT", "/v1/admin/budgets", body=body)
    if as_json:
        show_json(budget)
    else:
        say("The {scope} {subject} will {action} at {amount} a month ({id}).".format_map(budget))
        _warn([budget])


@app.command()
def remove(
    budget_id: Annotated[str, typer.Argument(metavar="ID")], project: Project = None, as_json: AsJson = False
) -> None:
    """Remove a budget."""
    with calling(project) as server:
        removed = server.request("DELETE", f"/v1/admin/budgets/{checked_id(budget_id)}")
    if as_json:
        show_json(removed)
    else:
        say(f"Removed budget {removed['id']}.")
