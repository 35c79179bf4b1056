// Walks a document as it is drawn, and finds what a person could use or read.
// The walk is cheap. Names and meanings are worked out only for what is then described.

const MAX_ELEMENTS = 500_000;
const MAX_WALK_DEPTH = 600;
const WORDS = words("span code em b i strong small sub sup");
const INVITING = /^(pointer|grab|grabbing|move|all-scroll|crosshair|cell|zoom-in|zoom-out|\w+-resize)$/;
const MARKED = "[role], [tabindex], [inert], [draggable], [contenteditable]";
const MAX_LISTED_CELLS = 40;
const HEADER = "th[aria-sort], [role=columnheader]";
// Something that is only clickable is still shown under one of these roles, if it has it.
const TELLING_ROLES = words("columnheader rowheader gridcell row separator");
const OPENS = "[aria-expanded], [aria-haspopup]:not([aria-haspopup=false])";
// Adding a layer's worth to a node's order puts it before the whole of the layer below.
const LAYER = -10 * MAX_ELEMENTS;
const PROSE_TAGS = words("p pre dl dt dd ul ol li table tr blockquote");
const COUNTED = `a[href], button, input, select, textarea, summary, ${HEADING}`;
const NOT_PROSE = "iframe, dialog, [role], [popover]";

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

// Open menus lie over dialogs, which lie over the page.
function layerOf(element, role, style) {
  if (role === "dialog" || role === "alertdialog") return 1;
  if (role !== "menu" && role !== "listbox") return style.position === "fixed" && matches(element, ":popover-open") ? 2 : 0;
  const floats = (each) => /^(fixed|absolute)$/.test(getComputedStyle(each).position) && rectOf(each).height < rectOf(element).height + 100;
  return [...upFrom(element)].slice(0, 8).some(floats) ? 2 : 0;
}

// A small box that floats over the page and has the focus is a dialog in all but its role.
const isPopup = (element, style) => /^(fixed|absolute)$/.test(style.position) && style.boxShadow !== "none" && rectOf(element).width < innerWidth / 2;

// `inDetail` adds what there is too much of for an overview: a grid's cells, and each text area's grip.
// Once `skim.after` nodes lie below the view, prose further down is only counted, in `skim`.
function walk(root, screen, withText, inDetail = withText, skim = { after: Infinity }) {
  const [nodes, boxes] = [[], []];
  const [listItems, aroundFocus] = [new Set(), new Set(upFrom(focused()))];
  let [run, elementsLeft, count, below, between] = [null, MAX_ELEMENTS, 0, 0, []];

  function add(element, role, around, box, more) {
    const { clip, parent, holder, layer } = around;
    const inView = Boolean(box) && !isEmpty(overlap(box, clip));
    run = null;
    if (box?.top >= screen.bottom) below++;
    nodes.push({ element, role, inView, above: box?.bottom <= 0, clip, order: count++ + layer * LAYER, layer, parent, holder, ...more });
    return nodes.at(-1);
  }

  function addText(node, around) {
    if (!run && !node.data.trim()) return;
    if (run && standApart(run.run[1], node, between)) run.text += " ";
    between = [];
    const text = node.data.replace(/\s+/g, " ");
    for (const [index, part] of (text.length > MAX_TEXT ? text.match(/.{1,999}(?: |$)|.{1,1000}/gsu) : [text]).entries()) {
      if (!run || run.text.length + part.length > MAX_TEXT) {
        run = add(parentOf(node), "text", around, textRange(node, node).getBoundingClientRect(), { text: "", run: [node, node], hasRef: !index });
      }
      run.text += part;
      run.run[1] = node;
      while (!Node.prototype.contains.call(run.element, node) && !holds(run.element, node)) run.element = parentOf(run.element);
    }
  }

  function isClickable(element, tag, cursor, around) {
    if (tag === "body" || tag === "html" || (tag === "label" && element.control) || around.inLabel) return false;
    const scripted = listened.has(element) || (attr(element, "draggable") !== null && element.draggable === true);
    const styled = cursor !== around.cursor && INVITING.test(cursor);
    const focusable = tag !== "iframe" && attr(element, "tabindex") !== null && element.tabIndex >= 0;
    if (!(scripted || styled || focusable || listItems.has(element))) return false;
    // Such as the thumb of a scroll bar that is not in use.
    if (!focusable && !firstChildOf(element) && !rootOf(element) && getComputedStyle(element).pointerEvents === "none") return false;
    if (around.control && !scripted && !listItems.has(element) && !(styled && cursor !== "pointer")) return false;
    const items = listItems.has(element) || !(scripted || styled) ? [] : itemsOf(element);
    for (const item of items) if (styled || !item.querySelector(WIDGET)) listItems.add(item);
    if (items.length) return false;
    if (styled || (listItems.has(element) && around.cursor)) return true;
    // A large container listens on behalf of what is in it.
    const inner = Element.prototype.querySelectorAll.call(element, "*");
    return matches(element, ROW) || (inner.length <= 30 && !rootOf(element) && ![...inner].some((each) => listened.has(each) || matches(each, WIDGET) || getComputedStyle(each).cursor !== cursor));
  }

  // A closed dropdown may be all that there is of a menu.
  function mayBeTrigger(element, role, cursor, around) {
    if (around.control) return false;
    if (cursor === "pointer" && around.cursor !== cursor) return true;
    return /^(menu|menubar|group)$/.test(role) && (matches(element, OPENS) || (listened.has(element) && element.tabIndex >= 0));
  }

  const saysMore = (element, role) => hasGivenName(element) && !FIELD_ROLES.has(role) && textBesideName(element, nameOf(element, role));
  const isMarked = (element) => matches(element, MARKED) || listened.has(element) || listItems.has(element);

  // Adds the element's node, if it has one, and answers what that changes for those inside it.
  function classify(element, tag, role, style, around) {
    const { cursor } = style;
    const addControl = (role, more) => {
      const box = style.visibility === "visible" && rectOf(element);
      const plainlyShown = box && box.width > 1 && box.height > 1 && box.right > 0;
      if (plainlyShown || (box && isShown(element))) return add(element, role, around, plainlyShown ? box : boxesOf(element)[0], { isControl: true, cursor, ...more });
    };
    const standIn = (tag === "input" || role === "textbox") && standInOf(element);
    if (standIn && (!around.folded || holds(standIn, around.folded))) add(element, role, around, rectOf(standIn), { isControl: true, standIn });
    // Nothing in a collapsed box can be seen, unless it is positioned out of it.
    if (standIn || around.folded) return null;

    if (tag === "label" && element.control) {
      if (shownSurfaceOf(element.control) === element) add(element.control, roleOf(element.control), around, rectOf(element), { isControl: true });
      return { inLabel: true, named: true };
    }
    if (CONTROL_ROLES.has(role)) {
      // A custom select keeps such a field for its form's sake.
      if (tag === "input" && attr(element, "aria-hidden") === "true" && element.tabIndex < 0 && style.opacity === "0" && !matches(element, TOGGLE)) return null;
      const node = addControl(role);
      return node && (role === "listbox" && tag !== "select" ? { parent: node } : { parent: node, holder: node, control: true, named: !(withText && saysMore(element, role)) });
    }
    if (LANDMARK_ROLES.has(role)) {
      const isTrigger = mayBeTrigger(element, role, cursor, around) && isShown(element);
      const node = add(element, role, around, isTrigger ? rectOf(element) : null, { isContext: true, isTrigger, cursor });
      return isTrigger ? { parent: node, holder: node } : { parent: node };
    }
    const clickable = isClickable(element, tag, cursor, around);
    const isGrid = role === "grid" || role === "treegrid";
    if (isGrid || role === "scrollarea" || ((tag === "table" || role === "table") && attr(element, "aria-rowcount"))) {
      const byRows = isGrid && !inDetail && attr(element, "aria-rowcount") !== null && element.querySelectorAll(CELL).length > MAX_LISTED_CELLS;
      const node = addControl("scrollarea", { shownAs: role || "table", byRows });
      return node && { parent: node, inGrid: isGrid || around.inGrid, byRows: byRows || around.byRows };
    }
    if ((tag === "tr" || role === "row") && (around.inGrid || attr(element, "aria-selected") === "true")) {
      const node = addControl("clickable", { shownAs: "row", isBrief: withText, inDetail });
      return node && { parent: node, holder: node };
    }
    const isHeader = (tag === "th" || role === "columnheader") && matches(element, HEADER) && (around.inGrid || matches(element, "[aria-sort]"));
    const isCell = around.inGrid && matches(element, `${CELL}, [role=rowheader]`);
    const isLeftOut = around.byRows && (isCell || cursor.endsWith("-resize"));
    if ((clickable && !isLeftOut) || isHeader || (isCell && (inDetail || attr(element, "aria-selected") === "true"))) {
      const node = addControl("clickable", { shownAs: isHeader ? "columnheader" : TELLING_ROLES.has(role) ? role : isCell ? "gridcell" : undefined });
      return node && { parent: node, holder: node, control: true, named: withText && textIn(element).length <= 120 && !saysMore(element, role) };
    }
    if (role === "heading" || role === "alert" || role === "status" || role === "iframe" || (role === "img" && withText && !around.named && nameOf(element, role))) {
      const isWanted = role === "iframe" || (!around.control && (textIn(element, { limit: 1 }) || nameOf(element, role)));
      if (isWanted && isShown(element) && (role === "iframe" || (role === "heading" && !withText) || isSeen(element))) add(element, role, around, rectOf(element), { hasRef: withText && role !== "iframe" });
      return { named: true };
    }
    if (withText && !around.control && !around.named && isSymbol(element, style) && isShown(element)) {
      add(element, "img", around, rectOf(element), { hasRef: true });
      return { named: true };
    }
    return null;
  }

  function skims(element) {
    if (rectOf(element).top < screen.bottom || matches(element, NOT_PROSE) || element.querySelector(NOT_PROSE)) return false;
    const counted = [...element.querySelectorAll(COUNTED)].filter((each) => each.checkVisibility({ visibilityProperty: true }));
    if (counted.some((each) => rectOf(each).top < screen.bottom)) return false;
    skim.isUsed = true;
    skim.count += counted.length;
    return true;
  }

  function visit(element, around, depth) {
    const tag = tagOf(element);
    if (NEVER_SHOWN.has(tag) || depth > MAX_WALK_DEPTH || elementsLeft-- < 0) return;
    if (below > skim.after && PROSE_TAGS.has(tag) && !around.holder && !around.layer && !around.folded && skims(element)) return;
    const style = getComputedStyle(element);
    const { display, cursor } = style;
    // Most of a large page is styled words, which need none of what follows.
    if (!withText && WORDS.has(tag) && display === "inline" && (around.cursor || "auto") === cursor && !isMarked(element)) {
      for (const child of elementsIn(element)) visit(child, around, depth + 1);
      return;
    }
    if (display === "none" || attr(element, "inert") !== null) return;
    const isBlock = display !== "inline" && display !== "contents";
    let [role, changes, isResizable] = [roleOf(element), null, false];
    if (isBlock) {
      run = null;
      if (around.clip !== screen && /^(fixed|absolute)$/.test(style.position)) {
        if (style.position === "fixed" || around.folded) around = { ...around, clip: screen, folded: null };
      }
      const layer = ((role || attr(element, "popover") !== null) && layerOf(element, role, style)) || Number(aroundFocus.has(element) && isPopup(element, style));
      if (layer > around.layer) around = { ...around, layer, parent: null, holder: null };
      if (style.overflow !== "visible" && tag !== "body" && tag !== "html") {
        const box = rectOf(element);
        changes = { clip: overlap(box, around.clip), folded: around.folded ?? (box.width < 2 || box.height < 2 ? element : null) };
        const scrolls = /auto|scroll/.test(style.overflowY) && element.scrollHeight > element.clientHeight + 20;
        if (scrolls && !CONTROL_ROLES.has(role) && !LANDMARK_ROLES.has(role) && !/^(grid|treegrid|iframe|alert|status)$/.test(role)) role = "scrollarea";
        isResizable = style.resize !== "none" && !changes.folded && (inDetail || tag !== "textarea");
      }
    } else if (tag === "br") run = null;

    const before = nodes.length;
    const opened = classify(element, tag, role, style, around);
    if (isResizable && isShown(element) && !standInOf(element)) add(element, "grip", around, rectOf(element), { isControl: true, holder: null });
    if (nodes.length === before && !around.control && !around.folded && (isBlock || SVG_SHAPES.has(tag))) boxes.push({ element, around, order: count++ });
    if (tag === "img" && element.useMap) {
      for (const area of document.querySelectorAll(`map[name="${CSS.escape(element.useMap.slice(1))}"] area[href]`)) {
        add(area, "link", around, rectOf(element), { isControl: true });
      }
    }

    if (tag === "select" || tag === "textarea" || role === "iframe" || tag === "video" || tag === "audio" || tag === "map") return;
    if (isBlock && style.contentVisibility === "hidden") return;
    const inherited = cursor !== "auto" && INVITING.test(cursor) ? cursor : "";
    const sight = around.sight && (tag === "canvas" || isOutOfSight(element, style, around.sight) ? null : !isBlock ? around.sight : sightInside(element, style, around.sight));
    const inside = changes || opened || sight !== around.sight || inherited !== around.cursor ? { ...around, ...changes, ...opened, sight, cursor: inherited } : around;
    let hasText;
    if (run) between.push(element);
    const isClosed = tag === "details" && !element.open;
    const children = withText ? childrenOf(element) : elementsIn(element);
    for (const node of inside.inGrid ? inDrawnOrder(children) : children) {
      if (node instanceof Element) {
        if (!isClosed || tagOf(node) === "summary") visit(node, inside, depth + 1);
      } else if (sight && node instanceof Text && !(inside.named || inside.folded || isClosed) && (!node.data.trim() || (hasText ??= showsText(element, style)))) {
        addText(node, inside);
      }
    }
    if (run) between.push(element);
    if (isBlock) run = null;
  }

  const inGrid = [...upFrom(root)].some((above) => /^(tree)?grid$/.test(roleOf(above)));
  visit(root, { clip: screen, parent: null, holder: null, folded: null, layer: 0, cursor: "", inGrid, sight: withText ? { scrolled: isScrolled(root) } : null }, 0);
  for (const { element, around, order } of zonesAmong(boxes, nodes).filter((box) => isShown(box.element))) {
    add(element, "dropzone", around, rectOf(element), { isControl: true, holder: null, order: order + around.layer * LAYER });
  }
  dropDuplicates(nodes);
  return nodes.filter((node) => !node.isContext && !node.isDropped).sort((a, b) => a.order - b.order);
}
