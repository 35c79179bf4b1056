// Writes the line of each node that a snapshot shows.

const MAX_TEXT = 1000;

// A grid reuses its rows and cells, so their order in the document need not be the one on the screen.
function inDrawnOrder(children) {
  const index = (child) => (child instanceof Element ? Number(attr(child, "aria-rowindex") ?? attr(child, "aria-colindex")) : 0);
  const indexed = children.filter(index).sort((a, b) => index(a) - index(b));
  return children.map((child) => (index(child) ? indexed.shift() : child));
}

function cellTextsOf(row) {
  const cells = inDrawnOrder([...row.querySelectorAll(`${CELL}, [role=rowheader]`)].filter((cell) => cell.checkVisibility()));
  return cells.length ? cells.map((cell) => textIn(cell)) : [textIn(row)];
}

function shownNameOf({ element, role, shownAs, alias, text, isBrief }) {
  if (role === "text") return tidy(text);
  if (role === "grip") return "";
  if (shownAs === "row") return isBrief ? (cellTextsOf(element).find(Boolean) ?? "") : cellTextsOf(element).join(" | ").replace(/^( \| )+|( \| )+$/g, "");
  if (role === "dropzone") return nameOf(element, "group") || cut(textIn(element), 40);
  return nameOf(element, role) || (alias ? nameOf(alias, "clickable") : "");
}

const labelOf = (node) => (node.label ??= shownNameOf(node));

function valueStates(element, role, limit) {
  const value = shownValueOf(element, role);
  if (FIELD_ROLES.has(role) && isSecret(element)) return [value && 'value="••••••••"', "password"];
  return [value && `value=${quote(value, limit)}`, value?.length > limit && `(cut from ${value.length} characters: use readValue)`];
}

function gridStates(element, shownAs) {
  const number = (name, attribute) => {
    const count = parseInt(attr(element, attribute));
    return !Number.isNaN(count) && `${name}=${count < 0 ? "unknown" : count}`;
  };
  const sort = attr(element, "aria-sort");
  return [
    /^(ascending|descending|other)$/.test(sort) && `sorted=${sort}`,
    number("rows", "aria-rowcount"),
    number("columns", "aria-colcount"),
    shownAs === "row" && number("index", "aria-rowindex"),
  ];
}

const shownOptionsOf = (select) => [...select.options].filter((option) => !option.hidden);

// Whole labels, since they may differ only at the end, and `select` needs them. A query that is in some keeps to those.
function optionsOf(select, limit, wanted) {
  const [all, listed] = [shownOptionsOf(select), []];
  let room = Math.max(limit, 300);
  for (const option of wanted?.length ? wanted : all) {
    if (room <= 0 || (listed.length >= 12 && limit <= MAX_TEXT)) break;
    listed.push(quote(option.label, 120));
    room -= listed.at(-1).length;
  }
  return all.length > listed.length ? [...listed, `…${all.length - listed.length} more`] : listed;
}

function statesOf({ element, role, shownAs, cursor, byRows, wanted }, valueLimit) {
  if (role === "grip") return [`resizes=${quote(nameOf(element, roleOf(element) || "group") || tagOf(element), 40)}`];
  const [tag, checked] = [tagOf(element), checkedOf(element)];
  const is = (name) => attr(element, `aria-${name}`) === "true";
  const expanded = tag === "summary" ? `${parentNodeOf(element).open === true}` : attr(element, "aria-expanded");
  const listed = tag === "select" ? optionsOf(element, valueLimit, wanted) : [];
  return [
    ...valueStates(element, role, valueLimit),
    tag === "input" && /^(file|date|time|datetime-local|month|week|color)$/.test(element.type) && `type=${element.type}`,
    checked !== undefined && (checked === "mixed" ? "mixed" : checked ? "checked" : "unchecked"),
    { true: "expanded", false: "collapsed" }[expanded],
    ...["selected", "pressed", "invalid"].filter(is),
    ...gridStates(element, shownAs),
    byRows && "(for cells, use within or query)",
    role === "clickable" && (cursor.endsWith("-resize") ? `cursor=${cursor}` : isDraggable(element, cursor) && "draggable"),
    (is("required") || element.required === true) && "required",
    (is("readonly") || element.readOnly === true) && "readonly",
    isDisabled(element) && "disabled",
    element === focused() && "focused",
    listed.length && `options=[${listed.join(", ")}]`,
  ].filter((state) => state && typeof state === "string");
}

// What tells a node apart when its name does not.
function marksOf({ element, role, shownAs, cursor }, name) {
  if (name) return tagOf(element) === "text" || SVG_SHAPES.has(tagOf(element)) ? [`looks=${quote(paintOf(element))}`] : [];
  if (role === "grip" || role === "scrollarea" || /^(row|gridcell|columnheader)$/.test(shownAs) || cursor?.endsWith("-resize")) return [];
  const { icon, paint } = matches(element, "input, select, textarea") || FIELD_ROLES.has(role) ? {} : looksOf(element);
  if (icon) return [`icon=${quote(icon, 40)}`, ...(role === "link" && attr(element, "href")?.length > 1 ? [`hint=${quote(attr(element, "href"), 40)}`] : [])];
  const hint = ["name", "id", "data-testid", "href", "class"].map((each) => attr(element, each)).find(Boolean);
  return [paint && `looks=${quote(paint)}`, hint && `hint=${quote(hint, 40)}`].filter(Boolean);
}

const holderNameOf = ({ holder }) => (holder ? (holder.role === "clickable" && !holder.isDropped && labelOf(holder)) || holderNameOf(holder) : "");

function lineOf(node, valueLimit = 200) {
  const { element, role, isControl, order } = node;
  const [name, kind] = [labelOf(node), node.shownAs ?? role];
  const parts = [`[${kind}]`];
  if (name || isControl) parts.push(quote(name, role === "text" ? MAX_TEXT : /^(alert|status|row)$/.test(kind) ? 300 : 120));
  const marks = isControl || role === "img" ? marksOf(node, name) : [];
  const beside = /^(heading|alert|status)$/.test(role) && textBesideName(element, name);
  if (beside) marks.push(`text=${quote(beside, 300)}`);
  if (node.note) marks.push(`(${node.note})`);
  if (!isControl) return { order, text: [...parts, ...marks].join(" "), id: node.hasRef ? enter(element, role, node.run).id : undefined };
  const { id, meaning } = enter(element, role);
  const holderName = holderNameOf(node);
  // A link's ref does not depend on its row, but only that tells one "Edit" from the next.
  const around = meaning.record ?? (node.isNamesake ? recordOf(element) : null);
  const record = holderName ? [holderName] : (around?.own ?? []).filter((piece) => piece !== "#");
  const near = record.length ? quote(record.join(" "), 60) : null;
  const text = [...parts, ...statesOf(node, valueLimit), ...marks, ...(node.drawn ? [`text=${quote(node.drawn, 40)}`] : [])].join(" ");
  return { order, text, id, label: [...parts, ...marks].join(" "), near, alwaysNear: !name && (meaning.record?.isOwn || Boolean(holderName)), isNested: Boolean(holderName) };
}

// Controls with one label may differ only in the words that they show, as buttons for headings 1, 2 and 3 do.
function noteDrawnWords(nodes) {
  const labelled = nodes.filter((node) => node?.isControl && !FIELD_ROLES.has(node.role) && hasGivenName(node.element));
  for (const [name, alike] of Map.groupBy(labelled, labelOf)) {
    const drawn = alike.length > 1 ? alike.map(({ element }) => textIn(element, { labels: false, styled: true })) : [];
    const tellsApart = (text) => hasWords(text) && text.toLowerCase() !== name.toLowerCase() && drawn.some((other) => other !== text);
    alike.forEach((node, at) => (node.drawn = drawn.length && tellsApart(drawn[at]) ? drawn[at] : ""));
  }
}

// The lines of some nodes, each after those of the nodes around it.
function pathsTo(nodes, valueLimit) {
  const links = Map.groupBy(nodes.filter((node) => node?.role === "link"), labelOf);
  for (const alike of links.values()) for (const node of alike) node.isNamesake = alike.some((other) => other.element.href !== node.element.href);
  noteDrawnWords(nodes);
  const known = new Map();
  const pathTo = (node) => {
    if (!node) return [];
    if (!known.has(node)) known.set(node, [...pathTo(node.parent).slice(-20), ...(node.isDropped ? [] : [lineOf(node, valueLimit)])]);
    return known.get(node);
  };
  return nodes.map((node) => (node?.element.isConnected ? pathTo(node) : []));
}

const MAX_VALUE = 1_000_000;

function readValue(id) {
  const element = controlOf(id);
  const role = roleOf(element);
  const value = shownValueOf(element, role);
  if (value === null) return null;
  if (isSecret(element)) return { length: value.length };
  return { value: value.slice(0, MAX_VALUE), length: value.length, isCut: value.length > MAX_VALUE, mayBePartial: hasUndrawnLines(element) };
}
