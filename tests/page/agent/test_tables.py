"""Tables and grids, read as rows."""

import pytest

# It draws only the rows and columns in view. The first column is pinned, in a container of its own.
GRID = """<div id=grid role=grid aria-rowcount=5001 aria-colcount=6 style="width: 400px">
<div id=head></div><div id=pane style="height: 200px; overflow: auto; position: relative"></div></div><script>
const range = (from, count) => Array.from({length: count}, (_, at) => from + at);
const row = (index, role, columns, text) => `<div role=row aria-rowindex=${index} style="height: 20px; ${
  index > 1 ? `position: absolute; top: ${(index - 2) * 20}px` : ''}">${columns.map((column) =>
  `<span role=${role} aria-colindex=${column} style="position: absolute; left: ${(column - 1) * 150}px">
  ${text(column)}</span>`).join('')}</div>`;
function draw() {
  const columns = range(Math.floor(pane.scrollLeft / 150) + 1, 4).filter((column) => column > 1 && column < 7);
  const numbers = range(Math.floor(pane.scrollTop / 20) + 1, 11).filter((number) => number <= 5000).reverse();
  const rows = (columns) => numbers.map((n) => row(n + 1, 'gridcell', columns, (c) => `${n}.${c}`)).join('');
  head.innerHTML = row(1, 'columnheader', [1, ...columns], (column) => `C${column}`);
  pane.innerHTML = `<div>${rows([1])}</div><div style="width: 900px; height: 100000px">${rows(columns)}</div>`;
}
pane.onscroll = draw; draw(); pane.scrollTo(160, 300)</script>"""
SPACED = """<div id=pane style="height: 200px; overflow: auto"><table id=grid></table></div><script>
function draw() {
  const first = Math.min(Math.floor(pane.scrollTop / 25), 35);
  const rows = Array.from({length: 10}, (_, at) => `<tr style="height: 25px"><td>${(first + at) >> 1}<td>x`);
  grid.innerHTML = `<tr style="height: ${first * 25}px"><td></tr>${rows.join('')}
    <tr style="height: ${(35 - first) * 25}px"><td></tr>`;
}
grid.style.cssText = 'border-spacing: 0; overflow-anchor: none'; pane.onscroll = draw; draw()</script>"""


async def test_a_plain_table_is_read_with_its_spans_and_fields(agent):
    await agent.open(
        """<p id=none>Fees</p><table><thead><tr><th rowspan=2>Boat<th colspan=2>Fee<tr><th>Due<th>Paid</thead>
        <tr><th rowspan=2 id=yawl>Yawl<td>25<td><input type=checkbox checked><tr hidden><td>0<td>0
        <tr><td><input value=30><td><input type=password value=secret></table>"""
    )
    assert await agent.do(type="readTable", selector="#yawl") == {
        "headers": ["Boat", "Fee / Due", "Fee / Paid"],
        "rows": [["Yawl", "25", "checked"], ["Yawl", "30", "••••••••"]],
        "rowCount": 2,
    }
    part = await agent.do(type="readTable", selector="table", maxRows=1)
    assert (len(part["rows"]), part["truncated"], part["nextRow"]) == (1, True, 2)
    assert "no row 3" in (await agent.do(type="readTable", selector="table", startRow=3))["warning"]
    assert (await agent.attempt(type="readTable", selector="#none")).code == "not_actionable"


@pytest.mark.parametrize(("start", "count", "next_row"), [(1, 15, 16), (4993, 8, None)])
async def test_a_virtualised_grid_is_scrolled_and_put_back(agent, start, count, next_row):
    await agent.open(GRID)
    table = await agent.do(type="readTable", role="grid", startRow=start, maxRows=15, timeout=60_000)
    assert table["headers"] == [f"C{column}" for column in range(1, 7)]
    assert table["rows"] == [[f"{n}.{column}" for column in range(1, 7)] for n in range(start, start + count)]
    assert (table["rowCount"], table.get("nextRow")) == (5000, next_row)
    assert await agent.evaluate("[pane.scrollLeft, pane.scrollTop]") == [160, 300]


async def test_rows_without_indexes_are_told_apart_by_where_they_lie(agent):
    await agent.open(SPACED)
    table = await agent.do(type="readTable", selector="#grid", timeout=60_000)
    assert (table["rows"], table["rowCount"]) == ([[str(n // 2), "x"] for n in range(45)], 45)


async def test_a_row_that_only_measures_the_columns_is_left_out(agent):
    flat = "<td style='padding: 0'><div style='height: 0; overflow: hidden'>Widest</div>"
    await agent.open(
        f"""<table><thead><tr><th>Boat<th>Fee<tbody style="visibility: collapse"><tr><td>Widest<td>100
        <tbody><tr aria-hidden=true>{flat * 2}<tr><td>Yawl<td>25<tr><td><td></table>"""
    )

    read = await agent.do(type="readTable", selector="table")

    assert (read["rows"], read["rowCount"]) == ([["Yawl", "25"], ["", ""]], 2)
