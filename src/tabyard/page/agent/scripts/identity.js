// What an element stood for when it was shown, and whether it still does.
//
// Lists reuse their nodes, so a button that is still called "Delete" may now belong to another record.
// Its meaning is its role, its name, its keys, and the text of the record around it.

const ROW = "tr, li, article, [role=row], [role=listitem], [role=article], [role=option], [role=treeitem]";
const CELL = "td, th, [role=cell], [role=gridcell]";
const HEADING = "h1, h2, h3, h4, h5, h6, [role=heading]";
// These change by themselves, and say nothing of which record this is.
const PASSING = "output, progress, meter, [role=status], [role=alert], [role=timer], [role=tooltip], [role=progressbar]";
const TICKING =
  /\b\d+:\d\d:\d\d\b|\b\d+(\.\d+)? ?(%|(ms|s|secs?|seconds?)\b)|\b(\d+|an?) ?(m|mins?|minutes?|h|hours?)\b(?= (ago|left))|\bjust now\b/gi;
const PROGRESS = /^((all changes |auto-?|not |un)?saved( changes)?|saving|loading|syncing|synced|idle|busy|online|offline|(re|dis)?connect(ed|ing))\W*$/i;
const TALLY = new RegExp(
  "\\b(counts?|counter|clicks|clicked|totals?|subtotal|qty|quantity|items?(?!\\W*\\d)|left|remaining|cart|characters|times|words|" +
    "selected|score|votes|likes|views|volume|zoom|speed|brightness|opacity|temperature|progress|elapsed|value|ln|col)\\b",
  "i",
);
const NUMBER = /-?\d+([.,]\d+)*/g;
// "21.5 °C" and "12 results" measure something. "Refund 101", "10:30" and "$20" may say which record this is.
const MEASURE = /^(\p{L}[\p{L} ]*:? )?-?\d[\d.,]* ?(°[CF]?|[kMG]i?B|k?[WV]|k?Hz|(?!(am|pm|st|nd|rd|th)$)[a-z][a-z/]*)$/u;
const RECORD_KEY = /^data-(?!test)((.*-)?(id|key|uid|sku)|[a-z]+id)$/;
const DRAFT = /^(new|add|create|draft|untitled)\b/i;
const KEY = /^(id|name|href|formaction|data-(.*-)?(id|key|uid|sku)|data-[a-z]+id)$/;
const BAR = "[role=toolbar], [role=menubar], [role=tablist]";
const PANE_HEIGHT = 240;
const RECORD_ELEMENTS = 300;
const RECORD_CHARACTERS = 600;
const MAX_ENTRIES = 20_000;

const entries = new Map();
const latestEntry = new WeakMap();
const latestGrip = new WeakMap();
let lastId = 0;

// A fragment is part of the route unless it points at a place on the page.
function route() {
  const [fragment] = location.hash.slice(1).split("?");
  const place = !fragment || fragment === "top" || document.querySelector(":target") || document.getElementById(fragment);
  return { path: location.pathname + (place ? "" : `#${fragment}`), visit: navigation.currentEntry?.key };
}

// An autosave gives a draft its address with replaceState. A router may use that too, to swap one record for the next.
function hasNavigated(before, now) {
  if (before.path === now.path) return false;
  if (!now.visit || before.visit !== now.visit) return true;
  const [was, is] = [before, now].map(({ path }) => path.split("/"));
  const isSwap = (old, fresh) =>
    old !== fresh && [old, fresh].every((each) => /^[\w%-]+$/.test(each)) && /\d/.test(old) === /\d/.test(fresh) &&
    (/\d/.test(old) || !(DRAFT.test(old) || fresh.startsWith(old)));
  return was.length === is.length && was.some((old, index) => isSwap(old, is[index]));
}

function isRepeated(element) {
  const alike = (other) => other && tagOf(other) === tagOf(element) && elementCountOf(other) > 0 && firstClassOf(other) === firstClassOf(element);
  if (matches(element, CELL) || tagOf(element) === "form") return false;
  return matches(element, ROW) || Boolean(alike(element.previousElementSibling) || alike(element.nextElementSibling));
}

const firstClassOf = (element) => attr(element, "class")?.trim().split(/\s+/)[0] ?? "";

// What has yet to fade in is left out wherever it is, or scrolling to it would change the record.
const isUnseen = remembered((element, container) => {
  const style = getComputedStyle(element);
  const { display } = style;
  if (display === "none" || style.opacity === "0" || tagOf(element) === "canvas") return true;
  if (display !== "inline" && (style.contentVisibility === "hidden" || (style.overflow !== "visible" && clipsAll(element, style)))) return true;
  return isOutOfSight(element, style) && isOutOfSight(element, style, { scrolled: isScrolled(container) });
});
const hasSeenText = remembered((element) => showsText(element, getComputedStyle(element)));

// An editor may stop being editable for a while, as when it opens a dialog. A grid's cells come and go as it is used.
const isWidget = (element, role) => (CONTROL_ROLES.has(role) && role !== "link") || role === "grid" || role === "treegrid" || attr(element, "contenteditable") !== null;

// The texts that a person sees in `container`, apart from the element's own: plain ones, and those of other controls.
function piecesIn(container, element, isOtherRow = () => false, times = 1) {
  const pieces = { plain: [], controls: [], whole: true };
  const own = new Set(element ? [...surfacesOf(element), FIELD_ROLES.has(roleOf(element)) && standInOf(element)] : []);
  let [elements, characters] = [times * RECORD_ELEMENTS, times * RECORD_CHARACTERS];
  const add = (into, text) => {
    if (!/[\p{L}\p{N}]/u.test(text ?? "") || PROGRESS.test(text.trim())) return;
    into.push(tidy(text.slice(0, RECORD_CHARACTERS)).replace(TICKING, "#").replace(/# ago/g, "#"));
    characters -= into.at(-1).length;
  };
  const gather = (parent, into) => {
    const isClosed = tagOf(parent) === "details" && !parent.open;
    for (const node of isClosed ? elementsIn(parent).slice(0, 1) : childrenOf(parent)) {
      if (elements < 0 || characters < 0) return void (pieces.whole = false);
      if (node instanceof Text && hasWords(node.data) && hasSeenText(parent)) add(into, node.data);
      if (!(node instanceof Element) || own.has(node) || NEVER_SHOWN.has(tagOf(node)) || matches(node, PASSING)) continue;
      elements--;
      if (isOtherRow(node) || isUnseen(node, container)) continue;
      const role = roleOf(node);
      if ((role === "img" || FIELD_ROLES.has(role)) && getComputedStyle(node).visibility !== "visible") continue;
      if (role === "img" || tagOf(node) === "img") add(pieces.controls, attr(node, "alt") || attr(node, "src"));
      else if (FIELD_ROLES.has(role) && !holds(node, element)) add(pieces.controls, isSecret(node) ? "" : valueOf(node, role));
      else gather(node, isWidget(node, role) && !holds(node, element) ? pieces.controls : into);
    }
  };
  gather(container, pieces.plain);
  return pieces;
}

const siblingsOf = (element) => [element.previousElementSibling, element.nextElementSibling].filter((each) => each instanceof Element);
const isAlike = (a, b) => tagOf(a) === tagOf(b) && firstClassOf(a) === firstClassOf(b);
const holdsTwin = (container, element) =>
  [...Element.prototype.querySelectorAll.call(container, CSS.escape(tagOf(element)))].some((each) => isAlike(each, element) && each.textContent === element.textContent);

// The panes of a layout are as alike as the cards of a list, but do not offer the same controls.
function isPane(container, element) {
  if (matches(container, ROW) || rectOf(container).height < PANE_HEIGHT) return false;
  const isCounterpart = (each) => isAlike(each, element) && attr(each, "role") === attr(element, "role");
  return !siblingsOf(container).some((other) => [...Element.prototype.querySelectorAll.call(other, CSS.escape(tagOf(element)))].some(isCounterpart));
}

// The nearest surroundings that say something, or the row that those are a part of.
// `own` is what the element's own row says, and `pieces` adds what the groups around that row say.
function recordOf(element) {
  let [found, stepsLeft] = [null, 10];
  let row = matches(element, ROW) ? element : null;
  let [own, isPastBar] = [null, false];
  const hasTwinRow = (container) => siblingsOf(container).some((other) => isAlike(other, container) && holdsTwin(other, element));
  const isOtherRow = (other) => row && other !== row && parentNodeOf(other) === parentNodeOf(row) && (isAlike(other, row) || matches(other, ROW));
  for (const container of upFrom(parentOf(shownSurfaceOf(element) ?? element))) {
    if (!stepsLeft-- || matches(container, "body, html, main, [role=main]")) break;
    const isRow = isRepeated(container) && !isPane(container, element);
    if (found && !isRow) continue;
    // A window's toolbar acts on whatever the window holds. That of a row or a card acts on its record.
    if (isPastBar && !matches(container, ROW) && rectOf(container).height >= PANE_HEIGHT && !hasTwinRow(container)) break;
    isPastBar ||= matches(container, BAR);
    const { plain, controls, whole } = piecesIn(container, element, isOtherRow);
    if (!whole && !matches(container, ROW) && (found || !isRow)) break;
    const pieces = plain.length || !isRow ? plain : controls;
    if (!pieces.length) continue;
    if (!found) stepsLeft = 4;
    if (!own && isRow && hasTwinRow(container)) [row, own] = [container, pieces];
    found = { container, pieces: own && row !== container ? [...own, ...without(pieces, own)] : pieces, isRow, own: own ?? pieces, row: own ? row : container, isOwn: Boolean(own) || matches(container, ROW) };
    if (matches(container, ROW)) break;
  }
  return found;
}

// Surroundings may outgrow what is read of them, as when a section unfolds. What they said holds while it is all still there.
function recordSince(earlier, element) {
  const [record, parent] = [recordOf(element), parentOf(element)];
  const isAsBefore = record?.container === earlier?.container && !(record && without(earlier.pieces, record.pieces).length);
  const mayHaveGrown = earlier?.parent === parent && !isAsBefore && holds(earlier.row, element) && holds(earlier.container, element) && !piecesIn(earlier.container, element).whole;
  const stillSays = (container, pieces) => !without(pieces, piecesIn(container, element, undefined, 10).plain).length;
  return mayHaveGrown && stillSays(earlier.row, earlier.own) && stillSays(earlier.container, earlier.pieces) ? earlier : record && { ...record, parent };
}

// Each of `others` takes away one equal piece.
function without(pieces, others) {
  const left = [...others];
  return pieces.filter((piece) => left.splice(left.indexOf(piece) >>> 0, 1).length === 0);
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

const TEXT_ROLES = words("text heading img alert status");
const SLIDER = "input[type=range i], [role=slider]";

function meaningOf(element, role, run, earlier) {
  const name = run ? tidy(`${textRange(...run)}`) : role === "dropzone" ? nameOf(element, "group") : role === "grip" ? "" : nameOf(element, role, { values: false });
  const meaning = { role: roleOf(element), name, pieces: [], isRow: false, scope: null, row: null };
  // A menu that opens under the pointer adds its items to its own name.
  meaning.hovered = matches(element, ":hover") && Boolean(Element.prototype.querySelector.call(element, WIDGET));
  // Such a link says where it leads.
  const leadsSomewhere = role === "link" && !/^\s*(#?$|javascript:)/i.test(attr(element, "href") ?? "");
  const standsAlone = leadsSomewhere || role === "scrollarea";
  const record = standsAlone ? null : recordSince(earlier?.record, element);
  if (record && (record.isRow || !(FIELD_ROLES.has(role) || TEXT_ROLES.has(role)))) {
    Object.assign(meaning, { pieces: record.pieces, isRow: record.isRow, scope: record.container, row: record.isRow ? record.row : null });
  }
  const heading = standsAlone || meaning.isRow || TEXT_ROLES.has(role) ? null : headingOver(element);
  if (heading && !holds(heading, element)) {
    meaning.pieces = [...meaning.pieces, textIn(heading).replace(TICKING, "#")];
    meaning.scope = [...upFrom(heading)].find((above) => holds(above, meaning.scope ?? element));
  }
  // A row that is itself the target is named by all its text, which is judged like any row's.
  const content = role === "clickable" && isRepeated(element) && !attr(element, "aria-label") ? piecesIn(element).plain : [];
  if (content.length > 1) Object.assign(meaning, { name: "", pieces: [...content, ...meaning.pieces], row: element, scope: meaning.scope ?? element });
  const sliders = record ? [...Element.prototype.querySelectorAll.call(record.container, SLIDER)] : [];
  meaning.levels = sliders.map((slider) => Number(slider.value ?? attr(slider, "aria-valuenow")));
  return { ...meaning, keys: keysOf(element, record?.container), record };
}

const hasLetters = (piece) => /\p{L}/u.test(piece);
const withoutNumbers = (piece) => piece.replace(NUMBER, "#");

// Whether these pieces alone tell a row from its neighbours.
function identifies(pieces, row) {
  if (Element.prototype.getAttributeNames.call(row).some((name) => RECORD_KEY.test(name))) return true;
  const words = pieces.filter(hasLetters);
  return words.length > 0 && siblingsOf(row).every((other) => without(words, piecesIn(other).plain).length > 0);
}

function isReadout(was, is, before, now) {
  if (withoutNumbers(was) !== withoutNumbers(is)) return false;
  const shows = (piece, level) => piece.match(NUMBER)?.some((number) => Number(number.replaceAll(",", "")) === level);
  if (before.levels.some((level, index) => shows(was, level) && shows(is, now.levels[index]))) return true;
  const caption = hasLetters(was) ? "" : [-1, 1].map((side) => before.pieces[before.pieces.indexOf(was) + side] ?? "").filter((each) => each.length < 16).join(" ");
  return TALLY.test(`${was} ${caption}`) || MEASURE.test(was);
}

// Text that has been added, such as a hint or a badge, changes no meaning. Text that has been replaced does,
// unless it is a readout. A row may also fold, if what is left still says which row it is.
function lostPiece(before, now, isExpected) {
  const [lost, gained] = [without(before.pieces, now.pieces), without(now.pieces, before.pieces)];
  if (!lost.length) return undefined;
  const kept = without(before.pieces, lost);
  const isKnown = !now.row || identifies(kept, now.row);
  if (now.row && isKnown && !gained.length && kept[0] === before.pieces[0]) return undefined;
  return lost.find((was) => !gained.some((is) => isExpected(was, is) || (isKnown && isReadout(was, is, before, now))));
}

function difference(before, now, isExpected = () => false) {
  if (before.name !== now.name && !(now.hovered && now.name.startsWith(`${before.name} `))) return `it was ${quote(before.name, 80)}, and is now ${quote(now.name, 80)}`;
  if (before.role !== now.role) return "its role has changed";
  const lost = lostPiece(before, now, isExpected);
  if (lost !== undefined) return `the text ${quote(lost, 80)} beside it is gone`;
  return before.keys === now.keys ? null : "its address or identifier has changed";
}

// Without a role, the element was found by a selector, which makes no claim about its meaning.
// A run is the first and the last node of some text in it.
function enter(element, role, run) {
  const [latest, key, here] = [role === "grip" ? latestGrip : latestEntry, run?.[0] ?? element, route()];
  const known = role && entries.get(latest.get(key));
  const seen = { role, meaning: role && meaningOf(element, role, run, known?.meaning), route: here, run: run?.map((node) => new WeakRef(node)) };
  if (known && !hasNavigated(known.route, here) && !difference(known.meaning, seen.meaning)) return Object.assign(known, seen);
  const entry = { id: ++lastId, element: new WeakRef(element), ...seen };
  entries.set(entry.id, entry);
  entries.delete(entry.id - MAX_ENTRIES);
  if (role) latest.set(key, entry.id);
  return entry;
}

const elementOf = (id) => entries.get(id)?.element.deref();

// Null once it has left the page.
function meaningNow({ element, role, run, meaning }) {
  const nodes = [element, ...(run ?? [])].map((node) => node.deref());
  return nodes.every((node) => node?.isConnected) ? meaningOf(nodes[0], role, run && nodes.slice(1), meaning) : null;
}

function staleness(id) {
  const entry = entries.get(id);
  if (!entry?.role) return elementOf(id)?.isConnected ? null : { stale: "gone" };
  if (hasNavigated(entry.route, route())) return { stale: "navigated" };
  entry.route = route();
  const now = meaningNow(entry);
  const how = now && difference(entry.meaning, now);
  return !now ? { stale: "gone" } : how ? { stale: "changed", how } : null;
}

// An action changes its own surroundings: a hint goes, a quantity rises. Those refs are told in advance.
let [neighbours, actedOn] = [[], null];

function expectChange(id) {
  const element = elementOf(id);
  const around = new Set(upFrom(element));
  actedOn = entries.get(id);
  neighbours = [...entries.values()].filter((entry) => around.has(entry.meaning?.scope)).slice(-300).filter((entry) => !staleness(entry.id));
}

function acceptChange(edited) {
  const isTally = (was, is) => (TALLY.test(was) || !hasLetters(was)) && withoutNumbers(was) === withoutNumbers(is);
  // An editor may be named by its placeholder, its line numbers or its caret's place.
  const own = edited && actedOn?.role && meaningNow(actedOn);
  if (own && !own.isRow && own.keys === actedOn.meaning.keys && isTextField(elementOf(actedOn.id)) && !matches(elementOf(actedOn.id), "input")) actedOn.meaning.name = own.name;
  for (const entry of neighbours.splice(0)) {
    const [before, now] = [entry.meaning, meaningNow(entry)];
    const compared = edited && !before.isRow ? { ...before, pieces: [] } : before;
    if (now && !difference(compared, now, before.pieces.some(hasLetters) ? isTally : undefined)) entry.meaning = now;
  }
}
