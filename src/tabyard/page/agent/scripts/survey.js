// Lists what a document shows, in the order in which a bounded snapshot should take it.
// The walk is cheap. Names and meanings are worked out only for what is then described.

const MAX_ELEMENTS = 500_000;
const MAX_WALK_DEPTH = 600;
const MAX_TEXT = 1000;
const WIDGET = "a[href], button, input, select, textarea, summary, [role]";
const WORDS = words("span code em b i strong small sub sup");
const POINTERS = words("pointer grab move");
const MARKED = "[role], [tabindex], [inert], [draggable], [contenteditable]";
let ranked = [];

const overlap = (a, b) => ({
  left: Math.max(a.left, b.left), top: Math.max(a.top, b.top),
  right: Math.min(a.right, b.right), bottom: Math.min(a.bottom, b.bottom),
});
const isEmpty = (box) => box.right <= box.left || box.bottom <= box.top;
const viewport = () => ({ left: 0, top: 0, right: innerWidth, bottom: innerHeight });

// A list that is clickable as a whole is handling clicks for its items.
function itemsOf(element) {
  if (matches(element, "table")) return [...element.rows];
  const children = elementsIn(element).filter((child) => !NEVER_SHOWN.has(tagOf(child)));
  const alike = (child) => tagOf(child) === tagOf(children[0]) && firstClassOf(child) === firstClassOf(children[0]);
  if (children.length < 2 || matches(element, ROW) || !children.every(alike)) return [];
  const marked = matches(children[0], ROW) || firstClassOf(children[0]) || children.length > 2 || Object.keys(children[0].dataset ?? {}).length;
  return marked && (firstClassOf(children[0]) || getComputedStyle(children[0]).display !== "inline") && textIn(children[0]) ? children : [];
}

function walk(root, screen, withText) {
  const nodes = [];
  const listItems = new Set();
  let [run, elementsLeft] = [null, MAX_ELEMENTS];

  function add(element, role, around, box, isControl = false) {
    const inView = !isEmpty(overlap(box, around.clip));
    run = null;
    nodes.push({ element, role, isControl, inView, above: box.bottom <= 0, clip: around.clip, order: nodes.length, parent: around.parent });
    return nodes.at(-1);
  }

  function addText(node, around) {
    if (!run && !node.data.trim()) return;
    const text = node.data.replace(/\s+/g, " ");
    for (const part of text.length > MAX_TEXT ? text.match(/.{1,999}(?: |$)|.{1,1000}/gsu) : [text]) {
      if (!run || run.text.length + part.length > MAX_TEXT) {
        const range = new Range();
        range.selectNode(node);
        run = Object.assign(add(node, "text", around, range.getBoundingClientRect()), { text: "" });
      }
      run.text += part;
    }
  }

  function isClickable(element, tag, cursor, around) {
    if (tag === "body" || tag === "html" || (tag === "label" && element.control) || around.inLabel) return false;
    const scripted = listened.has(element) || (attr(element, "draggable") !== null && element.draggable === true);
    const styled = !around.pointer && POINTERS.has(cursor);
    const focusable = tag !== "iframe" && attr(element, "tabindex") !== null && element.tabIndex >= 0;
    if (!(scripted || styled || focusable || listItems.has(element))) return false;
    if (around.control && !scripted && !listItems.has(element)) return false;
    const items = listItems.has(element) || !(scripted || styled) ? [] : itemsOf(element);
    for (const item of items) if (styled || !item.querySelector(WIDGET)) listItems.add(item);
    if (items.length) return false;
    if (styled || (listItems.has(element) && around.pointer)) return true;
    // A large container listens on behalf of what is in it.
    const inner = Element.prototype.querySelectorAll.call(element, "*");
    return matches(element, ROW) || (inner.length <= 30 && !rootOf(element) && ![...inner].some((each) => listened.has(each) || matches(each, WIDGET) || getComputedStyle(each).cursor !== cursor));
  }

  const isMarked = (element) => matches(element, MARKED) || listened.has(element) || listItems.has(element);

  function visit(element, around, depth) {
    const tag = tagOf(element);
    if (NEVER_SHOWN.has(tag) || depth > MAX_WALK_DEPTH || elementsLeft-- < 0) return;
    const style = getComputedStyle(element);
    const { display, cursor } = style;
    // Most of a large page is styled words, which need none of what follows.
    if (!withText && WORDS.has(tag) && display === "inline" && cursor === "auto" && !around.pointer && !isMarked(element)) {
      for (const child of elementsIn(element)) visit(child, around, depth + 1);
      return;
    }
    if (display === "none" || attr(element, "inert") !== null) return;
    const isBlock = display !== "inline" && display !== "contents";
    let inside = around;
    const within = (changes) => (inside = { ...inside, ...changes });
    let role = roleOf(element);
    if (isBlock) {
      run = null;
      if (around.clip !== screen && /^(fixed|absolute)$/.test(style.position)) {
        if (style.position === "fixed" || around.folded) around = within({ clip: screen, folded: false });
      }
      if (style.overflow !== "visible" && tag !== "body" && tag !== "html") {
        const box = rectOf(element);
        within({ clip: overlap(box, around.clip), folded: around.folded || box.width < 2 || box.height < 2 });
        const scrolls = /auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight + 20;
        if (scrolls && !role) role = "scrollarea";
      }
    } else if (tag === "br") run = null;

    const control = tag === "label" ? element.control : null;
    const isWidget = CONTROL_ROLES.has(role) || role === "scrollarea";
    const isGroup = role === "listbox" && tag !== "select";
    if (around.folded) {
      // Nothing in a collapsed box can be seen, unless it is positioned out of it.
    } else if (control) {
      if (shownSurfaceOf(control) === element) add(control, roleOf(control), around, rectOf(element), true);
      within({ inLabel: true, named: true });
    } else if (isWidget || (!LANDMARK_ROLES.has(role) && isClickable(element, tag, cursor, around))) {
      const box = style.visibility === "visible" && rectOf(element);
      const plainlyShown = box && box.width > 1 && box.height > 1 && box.right > 0;
      if (plainlyShown || (box && isShown(element))) {
        const node = add(element, isWidget ? role : "clickable", around, plainlyShown ? box : boxesOf(element)[0], true);
        within(role === "scrollarea" || isGroup ? { parent: node } : { parent: node, control: true, named: isWidget || textIn(element).length <= 120 });
      }
    } else if (role === "heading" || role === "alert" || role === "status" || role === "iframe" || (role === "img" && withText && !around.named)) {
      const saysSomething = role === "iframe" || nameOf(element, role);
      if (!around.control && saysSomething && isShown(element)) add(element, role, around, rectOf(element));
      else if (role === "iframe" && isShown(element)) add(element, role, around, rectOf(element));
      within({ named: true });
    } else if (LANDMARK_ROLES.has(role)) {
      run = null;
      nodes.push({ element, role, isContext: true, order: nodes.length, parent: around.parent });
      within({ parent: nodes.at(-1) });
    }
    if (tag === "img" && element.useMap) {
      for (const area of document.querySelectorAll(`map[name="${CSS.escape(element.useMap.slice(1))}"] area[href]`)) {
        add(area, "link", around, rectOf(element), true);
      }
    }

    if (tag === "select" || tag === "textarea" || role === "iframe" || tag === "video" || tag === "audio" || tag === "map") return;
    if (isBlock && style.contentVisibility === "hidden") return;
    const pointer = POINTERS.has(cursor);
    if (pointer !== Boolean(inside.pointer)) within({ pointer });
    const isClosed = tag === "details" && !element.open;
    for (const node of withText ? childrenOf(element) : elementsIn(element)) {
      if (node instanceof Element) {
        if (!isClosed || tagOf(node) === "summary") visit(node, inside, depth + 1);
      } else if (withText && node instanceof Text && !(inside.named || inside.folded || isClosed) && style.visibility === "visible") {
        addText(node, inside);
      }
    }
    if (isBlock) run = null;
  }

  visit(root, { clip: screen, parent: null }, 0);
  return nodes.filter((node) => !node.isContext);
}

const labelOf = (node) => (node.label ??= node.role === "text" ? tidy(node.text) : nameOf(node.element, node.role));

// By its own words first. Failing that, by those of its record, so "invoice 42 delete" finds one button.
function matching(nodes, query) {
  const [phrase, terms] = [tidy(query).toLowerCase(), tidy(query).toLowerCase().split(" ")];
  const ownWords = (node) => {
    const value = node.isControl && FIELD_ROLES.has(node.role) && !isSecret(node.element) ? valueOf(node.element, node.role) : "";
    return `${node.role} ${labelOf(node)} ${value ?? ""}`.toLowerCase();
  };
  const having = (wordsOf) => nodes.filter((node) => { const text = wordsOf(node); return terms.every((term) => text.includes(term)); });
  const closeness = (node) => (labelOf(node).toLowerCase() === phrase ? 0 : labelOf(node).toLowerCase().includes(phrase) ? 1 : 2);
  const found = having(ownWords).sort((a, b) => closeness(a) - closeness(b));
  if (found.length && nodes.length > 2000) return found;
  const recordWords = (node) => (node.isControl ? (recordOf(node.element)?.pieces.join(" ").toLowerCase() ?? "") : "");
  const inRecord = having((node) => `${ownWords(node)} ${recordWords(node)}`);
  return [...new Set([...found, ...inRecord.filter((node) => !found.length || (node.role !== "link" && recordOf(node.element)?.isRow))])];
}

// A control with nothing inside it stands for the row or section that it is in.
function regionAround(element) {
  if (!CONTROL_ROLES.has(roleOf(element)) || Element.prototype.querySelector.call(element, WIDGET)) return element;
  const isRegion = (above) => LANDMARK_ROLES.has(roleOf(above)) || matches(above, `${ROW}, section, body`);
  return [...upFrom(parentOf(element))].find(isRegion) ?? element;
}

function survey({ interactiveOnly, query }, screen, withinId) {
  const modal = [...document.querySelectorAll("dialog:modal")].find((dialog) => holds(dialog, focused()));
  const root = withinId ? regionAround(elementOf(withinId)) : (modal ?? document.documentElement);
  const nodes = root ? walk(root, overlap(screen ?? viewport(), viewport()), !interactiveOnly) : [];
  const frames = nodes.filter((node) => node.role === "iframe");
  const others = nodes.filter((node) => node.role !== "iframe");
  const first = query ? matching(others, query) : others.filter((node) => node.inView);
  const rest = query ? [] : [false, true].flatMap((above) => others.filter((node) => !node.inView && node.above === above));
  ranked = first.concat(rest);
  return {
    first: first.length,
    total: ranked.length,
    frames: frames.map((node) => {
      const [box, { left, top, right, bottom }] = [rectOf(node.element), node.clip];
      const screen = { left: left - box.x, top: top - box.y, right: right - box.x, bottom: bottom - box.y };
      return { id: enter(node.element, "iframe").id, screen, path: pathTo(node) };
    }),
  };
}

function lineOf(node) {
  const { element, role, isControl } = node;
  const name = role === "text" ? labelOf(node) : nameOf(element, role);
  const parts = [`[${role}]`];
  if (name || isControl) parts.push(quote(name, role === "text" ? MAX_TEXT : role === "alert" || role === "status" ? 300 : 120));
  if (!isControl) return { order: node.order, text: parts.join(" ") };
  const hint = !name && ["name", "id", "data-testid", "href", "class"].map((each) => attr(element, each)).find(Boolean);
  const { id, meaning } = enter(element, role);
  const text = [...parts, ...statesOf(element, role), ...(hint ? [`hint=${quote(hint, 40)}`] : [])].join(" ");
  return { order: node.order, text, id, label: parts.join(" "), near: meaning.record.length ? quote(meaning.record.join(" "), 60) : null };
}

// A node's line, after those of the nodes around it.
function pathTo(node, known = new Map()) {
  if (!known.has(node)) known.set(node, [...(node.parent ? pathTo(node.parent, known).slice(-20) : []), lineOf(node)]);
  return known.get(node);
}

function describe(from, to) {
  const known = new Map();
  return ranked.slice(from, to).map((node) => (node.element.isConnected ? pathTo(node, known) : []));
}
