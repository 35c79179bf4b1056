// What an element stood for when it was shown, and whether it still does.
//
// Lists reuse their nodes, so a button that is still called "Delete" may now belong to another record.
// Its meaning is its role, its name, its keys, and the text of the record around it.

const ROW = "tr, li, article, [role=row], [role=listitem], [role=article], [role=option], [role=treeitem]";
const CELL = "td, th, [role=cell], [role=gridcell]";
const HEADING = "h1, h2, h3, h4, h5, h6, [role=heading]";
// These change by themselves, and say nothing of which record this is.
const PASSING = "script, style, output, progress, meter, [role=status], [role=alert], [role=timer], [role=tooltip], [role=progressbar]";
const TICKING =
  /\b\d+:\d\d:\d\d\b|\b\d+(\.\d+)? ?(%|(ms|s|secs?|seconds?)\b)|\b(\d+|an?) ?(m|mins?|minutes?|h|hours?)\b(?= (ago|left))|\bjust now\b/gi;
const TALLY = /\b(counts?|counter|clicks|clicked|totals?|subtotal|qty|quantity|items?(?!\W*\d)|left|remaining|cart|characters|times)\b/i;
const KEY = /^(id|name|href|formaction|data-(.*-)?(id|key|uid|sku)|data-[a-z]+id)$/;
const RECORD_ELEMENTS = 300;
const RECORD_CHARACTERS = 600;
const MAX_ENTRIES = 20_000;

const entries = new Map();
const latestEntry = new WeakMap();
let lastId = 0;

// A fragment is part of the route unless it points at a place on the page.
function route() {
  const [fragment] = location.hash.slice(1).split("?");
  const place = !fragment || fragment === "top" || document.querySelector(":target") || document.getElementById(fragment);
  return location.pathname + (place ? "" : `#${fragment}`);
}

function isRepeated(element) {
  const alike = (other) => other && tagOf(other) === tagOf(element) && elementCountOf(other) > 0 && firstClassOf(other) === firstClassOf(element);
  if (matches(element, CELL) || tagOf(element) === "form") return false;
  return matches(element, ROW) || Boolean(alike(element.previousElementSibling) || alike(element.nextElementSibling));
}

const firstClassOf = (element) => attr(element, "class")?.trim().split(/\s+/)[0] ?? "";

// The texts in `container` apart from the element's own: plain ones, and those of other controls.
function piecesIn(container, element) {
  const pieces = { plain: [], controls: [], whole: true };
  const own = new Set(surfacesOf(element));
  let [elements, characters] = [RECORD_ELEMENTS, RECORD_CHARACTERS];
  const add = (into, text) => {
    if (!/[\p{L}\p{N}]/u.test(text ?? "")) return;
    into.push(tidy(text.slice(0, RECORD_CHARACTERS)).replace(TICKING, "#").replace(/# ago/g, "#"));
    characters -= into.at(-1).length;
  };
  const gather = (parent, into) => {
    for (const node of childrenOf(parent)) {
      if (elements < 0 || characters < 0) return void (pieces.whole = false);
      if (node instanceof Text) add(into, node.data);
      if (!(node instanceof Element) || own.has(node) || matches(node, PASSING)) continue;
      elements--;
      const role = roleOf(node);
      if (role === "img") add(pieces.controls, attr(node, "alt") || attr(node, "src"));
      else if (FIELD_ROLES.has(role) && !holds(node, element)) add(pieces.controls, isSecret(node) ? "" : valueOf(node, role));
      else gather(node, CONTROL_ROLES.has(role) && role !== "link" && !holds(node, element) ? pieces.controls : into);
    }
  };
  gather(container, pieces.plain);
  return pieces;
}

// The nearest surroundings that say something, or the row that those are a part of.
function recordOf(element) {
  let [found, stepsLeft] = [null, 10];
  for (const container of upFrom(parentOf(shownSurfaceOf(element) ?? element))) {
    if (!stepsLeft-- || matches(container, "body, html, main, [role=main]")) break;
    const isRow = isRepeated(container);
    if (found && !isRow) continue;
    const { plain, controls, whole } = piecesIn(container, element);
    if (!whole && !matches(container, ROW) && (found || !isRow)) break;
    const pieces = plain.length || !isRow ? plain : controls;
    if (!pieces.length) continue;
    if (!found) stepsLeft = 4;
    found = { container, pieces, isRow };
    if (matches(container, ROW)) break;
  }
  return found;
}

function headingOver(element) {
  for (const above of upFrom(shownSurfaceOf(element) ?? element)) {
    let before = above;
    for (let steps = 0; steps < 40 && (before = before.previousElementSibling) instanceof Element; steps++) {
      if (matches(before, HEADING)) return before;
      const inner = elementCountOf(before) <= 3 && !matches(before, "section, article, nav, aside, form") && before.querySelector(`:scope > :is(${HEADING})`);
      if (inner) return inner;
    }
  }
  return null;
}

function keysOf(element, container) {
  const keys = matches(element, "button, input:is([type=checkbox i], [type=radio i])") ? [attr(element, "value")] : [];
  for (const above of upFrom(element)) {
    for (const name of Element.prototype.getAttributeNames.call(above)) if (KEY.test(name)) keys.push(attr(above, name));
    if (!container || above === container) break;
  }
  return keys.join("\n");
}

function meaningOf(element, role) {
  const meaning = { role: roleOf(element), name: nameOf(element, role), pieces: [], isRow: false, scope: null };
  // A menu that opens under the pointer adds its items to its own name.
  meaning.hovered = matches(element, ":hover") && Boolean(Element.prototype.querySelector.call(element, WIDGET));
  // Such a link says where it leads.
  const leadsSomewhere = role === "link" && !/^\s*(#?$|javascript:)/i.test(attr(element, "href") ?? "");
  const standsAlone = leadsSomewhere || role === "scrollarea";
  const record = standsAlone ? null : recordOf(element);
  if (record && (record.isRow || !FIELD_ROLES.has(role))) {
    Object.assign(meaning, { pieces: record.pieces, isRow: record.isRow, scope: record.container });
  }
  const heading = standsAlone || meaning.isRow ? null : headingOver(element);
  if (heading && !holds(heading, element)) {
    meaning.pieces = [...meaning.pieces, textIn(heading).replace(TICKING, "#")];
    meaning.scope = [...upFrom(heading)].find((above) => holds(above, meaning.scope ?? element));
  }
  return { ...meaning, keys: keysOf(element, record?.container), record: record?.pieces ?? [] };
}

// Text that has been added, such as a hint or a badge, changes no meaning. Text that has gone does.
function difference(before, now, loosely = (piece) => piece) {
  if (before.name !== now.name && !(now.hovered && now.name.startsWith(`${before.name} `))) return `it was ${quote(before.name, 80)}, and is now ${quote(now.name, 80)}`;
  if (before.role !== now.role) return "its role has changed";
  const present = now.pieces.map(loosely);
  const lost = before.pieces.find((piece) => present.splice(present.indexOf(loosely(piece)) >>> 0, 1).length === 0);
  if (lost !== undefined) return `the text ${quote(lost, 80)} beside it is gone`;
  return before.keys === now.keys ? null : "its address or identifier has changed";
}

// Without a role, the element was found by a selector, which makes no claim about its meaning.
function enter(element, role) {
  const meaning = role && meaningOf(element, role);
  const known = role && entries.get(latestEntry.get(element));
  if (known && known.route === route() && !difference(known.meaning, meaning)) return Object.assign(known, { meaning });
  const entry = { id: ++lastId, element: new WeakRef(element), role, meaning, route: route() };
  entries.set(entry.id, entry);
  entries.delete(entry.id - MAX_ENTRIES);
  if (role) latestEntry.set(element, entry.id);
  return entry;
}

const elementOf = (id) => entries.get(id)?.element.deref();

function staleness(id) {
  const [entry, element] = [entries.get(id), elementOf(id)];
  if (entry?.role && entry.route !== route()) return { stale: "navigated" };
  if (!element?.isConnected) return { stale: "gone" };
  const how = entry.role && difference(entry.meaning, meaningOf(element, entry.role));
  return how ? { stale: "changed", how } : null;
}

// An action changes its own surroundings: a hint goes, a quantity rises. Those refs are told in advance.
let neighbours = [];

function expectChange(id) {
  const element = elementOf(id);
  const around = new Set(upFrom(element));
  neighbours = [...entries.values()].filter((entry) => around.has(entry.meaning?.scope)).slice(-300).filter((entry) => !staleness(entry.id));
}

function acceptChange(edited) {
  const withoutTallies = (piece) => (TALLY.test(piece) || !/\p{L}/u.test(piece) ? piece.replace(/[\d.,]+/g, "#") : piece);
  for (const entry of neighbours.splice(0)) {
    const element = entry.element.deref();
    if (!element?.isConnected) continue;
    const [before, now] = [entry.meaning, meaningOf(element, entry.role)];
    const anchored = before.pieces.some((piece) => /\p{L}/u.test(piece));
    const compared = edited && !before.isRow ? { ...before, pieces: [] } : before;
    if (!difference(compared, now, anchored ? withoutTallies : undefined)) entry.meaning = now;
  }
}
