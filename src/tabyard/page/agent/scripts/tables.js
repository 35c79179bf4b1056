// Reads a table or a grid as rows. One that draws only what is in view is scrolled, a step for each call.

const TABLE = "table:not([role=presentation], [role=none]), [role=table], [role=grid], [role=treegrid]";
const TABLE_ROW = "tr, [role=row]";
const TABLE_CELL = `${CELL}, [role=columnheader], [role=rowheader]`;
const COLUMN_HEADER = "th:not([scope=row], [role=rowheader]), [role=columnheader]";
const MAX_COLUMNS = 500;
const MAX_CELL_TEXT = 1000;
const MAX_TABLE_TEXT = 500_000;
const MAX_JUMPS = 6;
let tableReading = null;
let tableHasMoved = false;

const countIn = (element, ...names) => names.map((name) => parseInt(attr(element, name))).find((count) => count > 0);

// A grid that is painted on a canvas keeps its rows in it for screen readers. They have no boxes.
const canvasAround = (element) => Element.prototype.closest.call(element, "canvas");

// The outermost elements of a kind, apart from those of a table within.
function partsOf(parent, selector, found = []) {
  for (const child of elementsIn(parent)) {
    if (getComputedStyle(child).display === "none") continue;
    if (matches(child, selector)) found.push(child);
    else if (!matches(child, TABLE)) partsOf(child, selector, found);
  }
  return found;
}

// Many a grid sizes its columns by a row that nobody sees.
function onlyMeasures(cell) {
  const { width, height } = rectOf(cell);
  return (width > 0 && height < 1) || getComputedStyle(cell).visibility !== "visible";
}

// Each row with its cells by column. A cell that spans several rows or columns is in each of them.
function tableRowsOf(table) {
  const spanning = [];
  const rows = partsOf(table, TABLE_ROW).map((element) => {
    const [own, cells] = [partsOf(element, TABLE_CELL), []];
    spanning.forEach((span, column) => span.rowsLeft-- > 0 && (cells[column] = span.cell));
    let column = 0;
    for (const cell of own) {
      while (cells[column]) column++;
      column = (countIn(cell, "aria-colindex") ?? column + 1) - 1;
      const [across, down] = ["colspan", "rowspan"].map((name) => countIn(cell, name, `aria-${name}`) ?? 1);
      for (const end = Math.min(column + across, MAX_COLUMNS); column < end; column++) {
        cells[column] = cell;
        if (down > 1 && !attr(cell, "aria-colindex")) spanning[column] = { cell, rowsLeft: down - 1 };
      }
    }
    return { element, own, cells, index: countIn(element, "aria-rowindex") ?? (own[0] && countIn(own[0], "aria-rowindex")) };
  });
  const isSpacer = ({ own, index }) => !own.length || (!index && own.length === 1 && !elementCountOf(own[0]) && !tidy(own[0].textContent));
  return rows.filter((row) => !isSpacer(row) && !row.own.every(onlyMeasures));
}

function splitRows(table) {
  const rows = tableRowsOf(table);
  const namesColumns = ({ own }) => own.some((cell) => matches(cell, "[role=columnheader]")) || (own.some((cell) => matches(cell, COLUMN_HEADER)) && own.every((cell) => matches(cell, COLUMN_HEADER) || !tidy(cell.textContent)));
  const isFilter = ({ element, own }) => element.closest("thead") || own.every((cell) => cell.closest("[class*=header-row]"));
  const firstData = rows.findIndex((row) => !namesColumns(row) && !isFilter(row));
  const isHeader = (row, at) => firstData < 0 || at < firstData || (row.index && (namesColumns(row) || isFilter(row)));
  return { head: rows.filter(isHeader), body: rows.filter((row, at) => !isHeader(row, at)) };
}

function cellTextOf(cell, isHeader) {
  const fields = isHeader ? [] : partsOf(cell, "input:not([type=hidden i]), select, textarea, [role=checkbox], [role=switch]");
  const held = fields.map((field) => {
    const [checked, value] = [checkedOf(field), valueOf(field, roleOf(field))];
    if (checked !== undefined) return checked === "mixed" ? checked : checked ? "checked" : "unchecked";
    return value && isSecret(field) ? "••••••••" : (value ?? nameOf(field, roleOf(field)));
  });
  const text = tidy([textIn(cell, { limit: MAX_CELL_TEXT, labels: false, patient: true }), ...held].join(" "));
  return cut(text || textIn(cell) || tidy(attr(cell, "aria-label")), MAX_CELL_TEXT);
}

// Pinned columns and rows have containers of their own, which may not scroll.
function tableScroller(rows, vertical) {
  const canvas = rows.length && canvasAround(rows[0].element);
  const samples = new Map(rows.map(({ element }) => [parentOf(element), element]));
  if (canvas) samples.set(canvas, [...upFrom(canvas)].slice(0, 4).flatMap(elementsIn).find((each) => /auto|scroll/.test(getComputedStyle(each).overflow)) ?? canvas);
  const room = (each) => (each === document.scrollingElement ? 0 : vertical ? each.scrollHeight - each.clientHeight : each.scrollWidth - each.clientWidth);
  const found = [...samples.values()].slice(0, 20).map((row) => scrollerFor(enter(row).id, vertical));
  return found.sort((a, b) => room(b) - room(a))[0] ?? document.scrollingElement;
}

const viewOf = (scroller) => (scroller === document.scrollingElement ? viewport() : rectOf(scroller));

function rowBoxOf({ element, index }) {
  const { down, rowCount } = tableReading;
  if (!canvasAround(element)) return rectOf(element);
  const height = down.scrollHeight / rowCount;
  return new DOMRect(0, viewOf(down).top - down.scrollTop + (index - 1) * height, 0, height);
}

// Answers whether it moved.
function scrollTable(scroller, side, position) {
  const offset = () => (side === "top" ? scroller.scrollTop : scroller.scrollLeft);
  const before = offset();
  Element.prototype.scrollTo.call(scroller, { [side]: position, behavior: "instant" });
  const hasMoved = Math.abs(offset() - before) >= 1;
  tableHasMoved ||= hasMoved;
  // A step to the side may bring no new column.
  if (hasMoved) tableReading.outdatedText = side === "top" || canvasAround(tableReading.table) ? tableReading.table.textContent : null;
  return hasMoved;
}

// Since this was last asked.
function tableHasScrolled() {
  const answer = tableHasMoved;
  tableHasMoved = false;
  return answer;
}

const tableLags = () => Boolean(tableReading) && tableReading.outdatedText === tableReading.table.textContent;

// Without a count, a table gives itself away by the empty room that it keeps for rows which it has not drawn.
function keepsRoom(table, rows, scroller) {
  const boxes = rows.map(({ element }) => rectOf(element));
  const drawn = boxes.reduce((low, box) => Math.max(low, box.bottom), -Infinity) - boxes.reduce((high, box) => Math.min(high, box.top), Infinity);
  const fillsItsPane = scroller !== document.scrollingElement && tidy(scroller.textContent).length <= tidy(table.textContent).length;
  return (fillsItsPane ? scroller.scrollHeight : rectOf(table).height) > drawn + scroller.clientHeight + 100;
}

// Answers how many tables the element stands for, and begins if that is one.
function beginTable(id, startRow, maxRows) {
  const element = elementOf(id);
  const inside = matches(element, TABLE) ? [element] : partsOf(element, TABLE).filter((each) => tableRowsOf(each).length);
  const tables = inside.length ? inside : [...upFrom(element)].filter((above) => matches(above, TABLE)).slice(0, 1);
  if (tables.length !== 1) return tables.length;
  // A grid's role is often on a wrapper of the table that has its rows.
  const table = tableRowsOf(tables[0]).length ? tables[0] : (partsOf(tables[0], TABLE).at(-1) ?? tables[0]);
  const { head, body } = splitRows(table);
  const [down, across] = [true, false].map((vertical) => tableScroller(body, vertical));
  const [rowCount, columnCount] = ["aria-rowcount", "aria-colcount"].map((name) => parseInt(attr(tables[0], name)));
  const isIndexed = body.length > 0 && body.every((row) => row.index);
  const drawnRows = isIndexed ? new Set(body.map((row) => row.index)).size : body.length;
  const drawnColumns = new Set(body.flatMap((row) => Object.keys(row.cells))).size;
  tableReading = {
    table, down, across, startRow, maxRows, isIndexed, rowCount,
    scrollsDown: body.length > 0 && (rowCount < 0 || rowCount > drawnRows + head.length || keepsRoom(table, [...head, ...body], down)),
    scrollsAcross: across !== document.scrollingElement && !(columnCount <= drawnColumns) && body.some((row) => attr(row.own[0], "aria-colindex")),
    positions: [down, across].map((scroller) => [scroller, scroller.scrollLeft, scroller.scrollTop]),
    headers: new Map(), rows: new Map(), places: [], lastRow: 0, characters: 0, jumpsLeft: MAX_JUMPS, direction: 1, swept: 0,
  };
  if (tableReading.scrollsDown && down !== document.scrollingElement) scrollTable(down, "top", 0);
  else if (tableReading.scrollsDown) scrollTable(down, "top", down.scrollTop + rectOf(table).top);
  if (tableReading.scrollsAcross) scrollTable(across, "left", 0);
  return 1;
}

// Gives each row its number from 1, by its index, or else by where it lies in the scrolled pane.
function numbered(reading, head, body) {
  if (reading.isIndexed) {
    const headRows = Math.max(0, ...head.map((row, at) => row.index ?? at + 1));
    reading.headRows ??= body.reduce((least, row) => Math.min(least, row.index - 1), headRows);
    return body.filter((row) => row.index).map((row) => ({ ...row, number: row.index - reading.headRows })).sort((a, b) => a.number - b.number);
  }
  if (!reading.scrollsDown) return body.map((row, at) => ({ ...row, number: at + 1 }));
  const origin = viewOf(reading.down).top - reading.down.scrollTop;
  return body.map((row) => ({ ...row, box: rectOf(row.element) })).sort((a, b) => a.box.top - b.box.top).map((row) => {
    const known = reading.places.findLastIndex((place) => Math.abs(place - (row.box.top - origin)) <= row.box.height / 2);
    return { ...row, number: known + 1 || reading.places.push(row.box.top - origin) };
  });
}

function gatherRows(reading) {
  const { head, body } = splitRows(reading.table);
  const note = (into, key, cells, isHeader) => {
    const texts = into.get(key) ?? into.set(key, []).get(key);
    cells.forEach((cell, column) => {
      if (texts[column] || (isHeader && !matches(cell, COLUMN_HEADER) && (cell.closest("[class*=header-row]") || cell.querySelector("input, select")))) return;
      reading.characters += (texts[column] = cellTextOf(cell, isHeader)).length + 3;
    });
  };
  head.forEach((row, at) => note(reading.headers, row.index ?? at, row.cells, true));
  const rows = numbered(reading, head, body);
  // A later page of a grid begins with a later row.
  reading.firstRow ??= Math.max(reading.startRow, rows[0]?.number ?? 1);
  reading.endRow ??= reading.firstRow + reading.maxRows;
  for (const { number, cells } of rows) {
    reading.lastRow = Math.max(reading.lastRow, number);
    if (number < reading.firstRow || number >= reading.endRow) continue;
    if (reading.characters > MAX_TABLE_TEXT && !reading.rows.has(number)) reading.endRow = number;
    else note(reading.rows, number, cells, false);
  }
  return rows;
}

// Takes in what is drawn, and scrolls on. Answers whether there is more to see.
function stepTable() {
  const reading = tableReading;
  const { down, across } = reading;
  const rows = gatherRows(reading);
  const view = viewOf(down);
  const inView = rows.filter((row) => rowBoxOf(row).bottom > view.top && rowBoxOf(row).top < view.bottom);
  const middle = inView[inView.length >> 1];
  if (reading.scrollsDown && reading.isIndexed && middle && !rows.some((row) => row.number === reading.firstRow) && reading.jumpsLeft-- > 0) {
    const { top, height } = rowBoxOf(middle);
    if (scrollTable(down, "top", down.scrollTop + top - view.top + (reading.firstRow - middle.number) * height)) return true;
  }
  reading.jumpsLeft = 0;
  const sideways = reading.direction * (getComputedStyle(across).direction === "rtl" ? -1 : 1);
  // Pinned columns may hide half of the pane.
  if (reading.scrollsAcross && scrollTable(across, "left", across.scrollLeft + 0.5 * sideways * across.clientWidth)) return true;
  reading.direction *= -1;
  // A grid also keeps rows that are far from its view, such as the one with the focus.
  const last = rows.reduce((reached, row) => (reached && row.number === reached.number + 1 ? row : reached), middle);
  reading.swept = reading.scrollsDown ? (last?.number ?? reading.swept) : reading.lastRow;
  if (reading.scrollsDown && reading.swept >= reading.endRow - 1 && (reading.rowCount > 0 || reading.swept >= reading.endRow)) return false;
  const distance = Math.max(last ? rowBoxOf(last).top - view.top : 0, down.clientHeight / 2);
  reading.isAtEnd = !reading.scrollsDown || rectOf(canvasAround(reading.table) ?? reading.table).bottom < view.top || !scrollTable(down, "top", down.scrollTop + distance);
  return !reading.isAtEnd;
}

function tableRead() {
  const { headers, rows, rowCount, headRows, lastRow, isAtEnd, swept, firstRow, scrollsDown } = tableReading;
  const whole = [...rows].filter(([number]) => isAtEnd || number <= swept).sort(([a], [b]) => a - b);
  const levels = [...headers].sort(([a], [b]) => a - b).map(([, texts]) => texts);
  const columns = [...new Set([...levels, ...rows.values()].flatMap((texts) => Object.keys(texts).map(Number)))].sort((a, b) => a - b);
  const stated = rowCount > 0 ? Math.max(rowCount - (headRows ?? levels.length), lastRow) : null;
  return {
    headers: levels.length ? columns.map((column) => [...new Set(levels.map((texts) => texts[column]).filter(Boolean))].join(" / ")) : [],
    rows: whole.map(([, texts]) => columns.map((column) => texts[column] ?? "")),
    first: whole[0]?.[0] ?? firstRow,
    last: whole.at(-1)?.[0] ?? firstRow - 1,
    count: stated ?? (isAtEnd ? lastRow : null),
    reachable: isAtEnd ? lastRow : null,
    hasGaps: scrollsDown && whole.length > 0 && whole.at(-1)[0] - whole[0][0] >= whole.length,
  };
}

function endTable() {
  for (const [scroller, left, top] of tableReading?.positions ?? []) {
    scrollTable(scroller, "left", left);
    scrollTable(scroller, "top", top);
  }
  tableReading = null;
}
