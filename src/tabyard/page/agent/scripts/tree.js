// The document as it is drawn: shadow roots entered, and slots filled.

const words = (text) => new Set(text.split(" "));

// A form's fields shadow its properties, so <input name="parentNode"> would hide the real one.
function getter(type, name) {
  return Function.prototype.call.bind(Object.getOwnPropertyDescriptor(type.prototype, name).get);
}
const tagOf = getter(Element, "localName");
const openRootOf = getter(Element, "shadowRoot");
const elementCountOf = getter(Element, "childElementCount");
const firstChildOf = getter(Node, "firstChild");
const nextOf = getter(Node, "nextSibling");
const firstElementOf = getter(Element, "firstElementChild");
const nextElementOf = getter(Element, "nextElementSibling");
const parentNodeOf = getter(Node, "parentNode");
const attr = (element, name) => Element.prototype.getAttribute.call(element, name);
const matches = (element, selector) => Element.prototype.matches.call(element, selector);
const rectOf = (element) => Element.prototype.getBoundingClientRect.call(element);

const NEVER_SHOWN = words("head script style noscript template link meta title desc defs datalist");
// No script can find these. The server does, and hands them over.
const closedRoots = new Map();
const listened = new WeakSet();

const rootOf = (element) => openRootOf(element) ?? closedRoots.get(element);
const tidy = (text) => (text ?? "").replace(/\s+/g, " ").trim();
const cut = (text, limit) => (text.length > limit ? `${text.slice(0, limit - 1)}…` : text);
const quote = (text, limit = 120) => JSON.stringify(cut(text, limit).toWellFormed());

function childrenOf(element) {
  const children = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
  if (children.length) return children;
  for (let node = firstChildOf(rootOf(element) ?? element); node; node = nextOf(node)) children.push(node);
  return children;
}

// Touching a text node makes Chrome build an object for it, so this steps over them.
function elementsIn(element) {
  if (element instanceof HTMLSlotElement) return childrenOf(element).filter((node) => node instanceof Element);
  const [root, elements] = [rootOf(element), []];
  for (let next = root ? root.firstElementChild : firstElementOf(element); next; next = nextElementOf(next)) elements.push(next);
  return elements;
}

function parentOf(node) {
  const parent = parentNodeOf(node);
  if (parent instanceof ShadowRoot) return parent.host;
  if (!(parent instanceof Element)) return null;
  const slots = [...(rootOf(parent)?.querySelectorAll("slot") ?? [])];
  return slots.find((slot) => slot.assignedNodes().includes(node)) ?? parent;
}

function* upFrom(node) {
  for (; node; node = parentOf(node)) yield node;
}

function holds(outer, node) {
  for (const above of upFrom(node)) if (above === outer) return true;
  return false;
}

function* everyRoot(root = document) {
  yield root;
  for (const element of root.querySelectorAll("*")) if (rootOf(element)) yield* everyRoot(rootOf(element));
}

const selectEverywhere = (selector) => [...everyRoot()].flatMap((root) => [...root.querySelectorAll(selector)]);

function focused() {
  let element = document.activeElement;
  while (element && rootOf(element)?.activeElement) element = rootOf(element).activeElement;
  return element;
}

// The rectangles in which a person could point at an element. A wrapper with none has its children's.
function boxesOf(element, depth = 0) {
  if (element instanceof HTMLAreaElement) return areaBoxes(element);
  const rects = [...Element.prototype.getClientRects.call(element)];
  const own = rects.filter(({ width, height }) => width > 1 && height > 1);
  if (own.length || depth > 3 || (rects.length && getComputedStyle(element).overflow !== "visible")) return own;
  return childrenOf(element).slice(0, 20).flatMap((node) => {
    if (node instanceof Element) return boxesOf(node, depth + 1);
    const range = new Range();
    range.selectNode(node);
    return [...range.getClientRects()].filter(({ width }) => width > 1);
  });
}

function areaBoxes(area) {
  const image = document.querySelector(`img[usemap="#${CSS.escape(area.closest("map")?.name ?? "")}"]`);
  if (!image) return [];
  const whole = rectOf(image);
  const n = area.coords.split(/[\s,]+/).map(Number);
  const corners = area.shape.startsWith("circ") ? [n[0] - n[2], n[1] - n[2], n[0] + n[2], n[1] + n[2]] : n;
  if (corners.length < 4) return [whole];
  const [xs, ys] = [0, 1].map((axis) => corners.filter((_, index) => index % 2 === axis));
  const [x, y] = [Math.min(...xs), Math.min(...ys)];
  return [new DOMRect(whole.x + x, whole.y + y, Math.max(...xs) - x, Math.max(...ys) - y)];
}

function isShown(element) {
  const { display, visibility } = getComputedStyle(element);
  const drawn = display === "contents" || tagOf(element) === "area" || Element.prototype.checkVisibility.call(element);
  // Pages park what is meant for screen readers and robots far off to the side.
  const onPage = (box) => box.right + Math.abs(scrollX) > -2000 || getComputedStyle(document.body).direction === "rtl";
  return drawn && visibility === "visible" && boxesOf(element).some(onPage);
}

// What stands for a control on the screen: itself, and its labels.
const surfacesOf = (element) => [element, ...(element instanceof HTMLFormElement ? [] : (element.labels ?? []))];

// The strings in a computed `content`: those that are drawn, and any alternative to them after a slash.
function stringsIn(content) {
  const parts = [""];
  for (const [token, quoted] of content.matchAll(/[\w-]+\((?:"(?:[^"\\]|\\.)*"|[^")])*\)|"((?:[^"\\]|\\.)*)"|\//g)) {
    if (token === "/") parts.push("");
    else parts[parts.length - 1] += (quoted ?? "").replace(/\\([0-9a-f]{1,6}) ?|\\(.)/g, (_, code, plain) => plain ?? String.fromCodePoint(parseInt(code, 16)));
  }
  return { drawn: parts[0], alternative: parts[1] };
}
