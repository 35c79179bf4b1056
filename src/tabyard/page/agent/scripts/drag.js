// Where a drag should let go, and whether it changed anything.

const PAST_MIDDLE = 4;
const PORT_SIZE = 24;
const MAX_COMPARED = 30_000;
const PROSE = "p, h1, h2, h3, h4, h5, h6, span, blockquote, pre, code, em, strong, b, i, mark, q, td, th";
// Libraries leave these behind, and announce even a drag that moved nothing.
const LEFT_BEHIND = words("style class draggable tabindex aria-describedby aria-grabbed");
const ANNOUNCEMENT = "script, style, [aria-live=assertive], [role=log], [role=tooltip]";

let [drop, beforeDrag] = [];

const isNear = (a, b) => Math.abs(a - b) < 3;
const isSameKind = (a, b) => Boolean(a && b) && tagOf(a) === tagOf(b) && (matches(a, ROW) || firstClassOf(a) === firstClassOf(b));

const placeInList = (row) => elementsIn(parentOf(row)).filter((each) => isSameKind(each, row)).indexOf(row) + 1;

// A row gives way once the pointer is past its middle. Only just past, since a tree takes the middle to mean "into".
function pastMiddle(box, axis, sign) {
  const size = box[axis === "x" ? "width" : "height"];
  return box[axis] + size / 2 + sign * Math.min(PAST_MIDDLE, size / 8);
}

// The two rows of one list that hold these elements, and the axis along which they lie.
function rowsOf(source, target) {
  const around = [...upFrom(source)];
  const to = [...upFrom(target)].find((each) => around.includes(parentOf(each)));
  const from = to && around[around.indexOf(parentOf(to)) - 1];
  if (!(to instanceof HTMLElement) || from === to || around.includes(target) || !isSameKind(from, to)) return null;
  const [a, b, grip, box] = [from, to, source, target].map(rectOf);
  const axis = isNear(a.top, b.top) ? "x" : isNear(a.left, b.left) ? "y" : null;
  const isItem = [source.previousElementSibling, source.nextElementSibling].some((each) => isSameKind(source, each));
  const moves = (each) => isDraggable(each, getComputedStyle(each).cursor);
  if (isItem && moves(source) && !moves(from)) return null; // It goes from one pane into another.
  const isSameGrip = !isItem && isNear(grip.left - a.left, box.left - b.left) && tagOf(source) === tagOf(target) && isNear(grip.top - a.top, box.top - b.top);
  const isPort = box.width <= PORT_SIZE && box.height <= PORT_SIZE && !isSameGrip;
  // Rows of a wrapping grid lie along neither axis, and are read from left to right.
  const along = axis ?? (isNear(a.width, b.width) && getComputedStyle(to).position !== "absolute" ? "x" : null);
  if (!along || isPort) return null;
  const sign = (axis ? b[axis] > a[axis] : b.top > a.top) ? 1 : -1;
  // A part of a row that ends short of that place, such as half an hour in a calendar, is meant for itself.
  const place = pastMiddle(b, along, sign);
  const reachesPlace = along === "x" ? box.left < place && place < box.right : box.top < place && place < box.bottom;
  if (!reachesPlace && !isSameGrip && !matches(to, ROW)) return null;
  return { from, places: [from, to].map(placeInList), row: to, axis: along, sign };
}

// On a board, a drop must not bury what is there, nor fall into it.
function hasRoom(board, source, [x, y]) {
  const { width, height } = rectOf(source);
  const isItem = (each) => each !== board && holds(board, each) && !holds(each, source) && isDraggable(each, getComputedStyle(each).cursor) && areaOf(rectOf(each)) < areaOf(rectOf(board)) / 4;
  const around = [-1.2, -0.6, 0, 0.6, 1.2].flatMap((u) => [-0.7, 0, 0.7].map((v) => hitAt(x + u * width, y + v * height)));
  return !around.some((hit) => [...upFrom(hit)].some(isItem));
}

// Before the button goes down. The page may then redraw its rows, which is no reason to stop.
function planDrop(id, sourceId) {
  const target = shownSurfaceOf(elementOf(id)) ?? elementOf(id);
  const [box, part] = [rectOf(target), overlap(rectOf(target), viewport())];
  const points = FRACTIONS.flatMap((v) => FRACTIONS.map((u) => [part.left + u * (part.right - part.left), part.top + v * (part.bottom - part.top)]));
  const source = elementOf(sourceId);
  const reachable = points.filter((each) => {
    const hit = hitAt(...each);
    return hit && (holds(target, hit) || holds(hit, target) || holds(source, hit));
  });
  const rows = source && rowsOf(source, target);
  const isBoard = source && !rows && areaOf(box) > 8 * areaOf(rectOf(source));
  const point = (isBoard && reachable.find((each) => hasRoom(target, source, each))) || reachable[0];
  const cover = !point && hitAt(...points[0]);
  if (cover) return { cover: sketch(cover) };
  const [x, y] = point ?? points[0];
  drop = { target, u: (x - box.left) / box.width, v: (y - box.top) / box.height, ...rows };
  return { axis: drop.axis };
}

function showDrop() {
  const point = dropPoint();
  if (point && (window !== top || !document.elementsFromPoint(...point).includes(drop.target))) drop.target.scrollIntoViewIfNeeded(true);
}

function dropPoint() {
  const { target, u, v, row, axis, sign } = drop;
  const box = rectOf(target);
  if (!box.width && !box.height) return null;
  const point = { x: box.left + u * box.width, y: box.top + v * box.height };
  if (row?.isConnected) point[axis] = pastMiddle(rectOf(row), axis, sign);
  return [point.x, point.y];
}

// Text that is there to be read, in which a drag would only select.
function isProse(element) {
  const { cursor, userSelect, position } = getComputedStyle(element);
  const isHeld = [...upFrom(element)].some((above) => above.draggable === true || (CONTROL_ROLES.has(roleOf(above)) && !above.isContentEditable));
  return /^(auto|text)$/.test(cursor) && userSelect !== "none" && position !== "absolute" && !isHeld;
}

// The box of each line of an element's text, or of the run of it that a ref stands for.
function lineBoxesOf(id) {
  const run = entries.get(id).run?.map((node) => node.deref());
  const within = run && textRange(...run);
  const texts = document.createTreeWalker(rootOf(elementOf(id)) ?? elementOf(id), NodeFilter.SHOW_TEXT);
  const boxes = [];
  for (let text; (text = texts.nextNode()); ) {
    if (text.data.trim() && within?.intersectsNode(text) !== false) boxes.push(...textRange(text, text).getClientRects());
  }
  return boxes.filter(({ width }) => width > 1);
}

// The points just inside the first and the last character, if the drag may be meant to select.
function planSelection(id, targetId) {
  const [source, target] = [id, targetId].map(elementOf);
  const isItself = source === target && entries.get(id).run?.[0].deref() === entries.get(targetId).run?.[0].deref();
  if (!isItself && !(matches(source, PROSE) && isProse(source))) return {};
  const [from, to] = [id, targetId].map(lineBoxesOf);
  if (!from.length || !to.length) return { isItself };
  const isBackward = !isItself && (isNear(to[0].top, from[0].top) ? to[0].left < from[0].left : to[0].top < from[0].top);
  const edge = (box, isStart, down) => [isStart === (getComputedStyle(source).direction === "ltr") ? box.left + 1 : box.right - 1, box.top + down * box.height];
  // The end is past its line's middle too, in case these are the rows of a list after all.
  return { isItself, ends: isBackward ? [edge(from.at(-1), false, 0.5), edge(to[0], true, 0.3)] : [edge(from[0], true, 0.5), edge(to.at(-1), false, 0.7)] };
}

const selectedText = () => (focused() && isSecret(focused()) ? "" : getSelection().toString());

// Where an element lies in its parent, however that is scrolled.
function boxInParent(element) {
  const [box, parent] = [rectOf(element), parentOf(element)];
  if (!parent || matches(element, "body") || /fixed|sticky/.test(getComputedStyle(element).position)) return [box.width, box.height].map(Math.round);
  const [outer, pane] = [rectOf(parent), parent === document.scrollingElement ? {} : parent];
  return [box.x - outer.x + (pane.scrollLeft ?? 0), box.y - outer.y + (pane.scrollTop ?? 0), box.width, box.height].map(Math.round);
}

// What a person could see change, apart from what follows from the hover and the focus.
function appearance() {
  const parts = [];
  const gather = (element) => {
    if (parts.length > MAX_COMPARED || matches(element, ANNOUNCEMENT)) return;
    const classes = (attr(element, "class") ?? "").split(/\s+/).filter((name) => name && !/focus|hover/i.test(name)).sort();
    const attributes = Element.prototype.getAttributeNames.call(element).filter((name) => !LEFT_BEHIND.has(name)).map((name) => attr(element, name));
    const texts = childrenOf(element).filter((node) => node instanceof Text).map((node) => node.data);
    const paint = element.style?.background || element.style?.backgroundColor || element.style?.fill;
    parts.push([tagOf(element), classes, attributes, texts, element.value, paint, boxInParent(element)].join());
    elementsIn(element).forEach(gather);
  };
  gather(document.documentElement);
  return parts;
}

// With the pointer at the start.
function beginDrag(sourceId) {
  // A press on selected text would drag that text.
  if (sourceId && !getSelection().isCollapsed && getSelection().containsNode(elementOf(sourceId), true)) getSelection().removeAllRanges();
  const scrolled = [...document.querySelectorAll(":hover")].map((pane) => [pane, pane.scrollLeft, pane.scrollTop]);
  const isDrawn = scrolled.some(([each]) => matches(each, "canvas, iframe, embed, object") || each.querySelector(":scope > canvas"));
  beforeDrag = { parts: appearance(), selected: selectedText(), scrolled, isDrawn };
}

// Where a row came to lie, if that is neither its old place nor its target's.
function missedPlace() {
  const { from, row, places } = drop;
  const place = from?.isConnected && parentOf(from) === parentOf(row) && placeInList(from);
  return place && !places.includes(place) ? [place, places[1]] : null;
}

function dragEffect(countsScrolling) {
  const [before, parts, selected] = [beforeDrag, appearance(), selectedText()];
  beforeDrag = undefined;
  const differs = parts.length !== before.parts.length || parts.some((part, index) => part !== before.parts[index]);
  const wasPanned = countsScrolling && before.scrolled.some(([pane, left, top]) => pane.scrollLeft !== left || pane.scrollTop !== top);
  const isUnseen = before.isDrawn || parts.length > MAX_COMPARED;
  return { changed: differs || wasPanned || (isUnseen ? null : false), selected: selected === before.selected ? "" : selected };
}

// Some lists reorder only once the dropped row has slid into its place.
const isSliding = () => document.getAnimations().some((each) => each instanceof CSSTransition && each.playState === "running" && /transform|translate|top|left/.test(each.transitionProperty));

// A list that has picked something up marks it, or adds a copy of it.
const isSelecting = () => !getSelection().isCollapsed && appearance().every((part, index) => part === beforeDrag.parts[index]);
