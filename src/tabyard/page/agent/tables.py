"""Reads a table or a grid as rows, scrolling one that draws only what is in view."""

import asyncio
import time
from typing import Any

from tabyard.cdp import Json
from tabyard.core.actions import ReadTable
from tabyard.page.agent.action_context import ActionContext, Result
from tabyard.page.agent.aiming import next_frame
from tabyard.page.agent.probe import Probe
from tabyard.page.agent.refs import POLL_SECONDS
from tabyard.page.agent.refusals import NOT_ACTIONABLE, WAIT_TIMEOUT
from tabyard.page.agent.settling import Settling

_DRAW_SECONDS = 3
_LAG_SECONDS = 0.6
"""Some grids draw only once scrolling has paused."""


async def read_table(context: ActionContext, action: ReadTable) -> None:
    element = await context.find(action.selector)
    probe, deadline = element.probe, time.monotonic() + context.seconds
    try:
        tables = await _drawn(context, probe, "beginTable", element.id, action.start_row, action.max_rows)
        if tables != 1:
            holds = f"holds {tables} tables" if tables else "is not a table or a grid, and holds none"
            raise NOT_ACTIONABLE(f"{element.label} {holds}.")
        while (has_more := await _drawn(context, probe, "stepTable")) and time.monotonic() < deadline:
            pass
        table = await probe.call("tableRead")
        await _drawn(context, probe, "endTable")
    except BaseException:
        probe.post("endTable")
        raise
    if has_more and not table["rows"]:
        raise WAIT_TIMEOUT(f"Row {action.start_row} was not reached in time. Give a longer timeout.")
    context.result |= _result(table, action.start_row)


async def _drawn(context: ActionContext, probe: Probe, name: str, *arguments: object) -> Any:
    """Makes a call that may scroll, and then lets the table fetch and draw what has come into view."""
    with Settling(context.tab, context.probes).watching() as settling:
        await settling.watch(probe)
        answer = await probe.call(name, *arguments)
        if await probe.call("tableHasScrolled"):
            await next_frame(probe)
            due = time.monotonic() + _LAG_SECONDS
            while time.monotonic() < due and await probe.call("tableLags"):  # noqa: ASYNC110
                await asyncio.sleep(POLL_SECONDS)
            await settling.rest(_DRAW_SECONDS)
    return answer


def _result(table: Json, start_row: int) -> Result:
    first, last, count, reachable = (table[name] for name in ("first", "last", "count", "reachable"))
    result: Result = {"headers": table["headers"], "rows": table["rows"], "rowCount": count}
    result |= {"startRow": first} if first > 1 else {}
    span = f"These are rows {first} to {last} of {'an unknown number' if count is None else count}."
    if not table["rows"]:
        result["warning"] = f"The table shows no row {start_row}." if count else "The table has no rows."
    elif last < (count or last + 1) and (reachable is None or last < reachable):
        result |= {
            "truncated": True,
            "nextRow": last + 1,
            "warning": f"{span} Go on with startRow {last + 1}.",
        }
    elif last < (count or 0) or first > start_row:
        result |= {"truncated": True, "warning": f"{span} Scrolling shows no others: look for a pager."}
    if table["hasGaps"]:
        result["warning"] = f"Rows that were not drawn in time are missing. {result.get('warning', span)}"
    return result
