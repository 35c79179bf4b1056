// Builds a document of plain HTML from what the browser drew, so that its markup says what a person sees.

const SKIPPED = words("head script style noscript template link meta base title desc defs symbol metadata datalist rp map");
const INLINE_TAGS = words("b code del em i ins kbd mark q rt ruby samp strong sub sup time");
const SAME_AS = { s: "del", strike: "del", tt: "code", menu: "ul", dir: "ul" };
const ROLE_TAGS = { main: "main", article: "article", navigation: "nav", complementary: "aside", banner: "header", contentinfo: "footer" };
const MAX_DEPTH = 600;
const MAX_ITEM = 120;
const MAX_RAISED = 8;

function render(body, maxCharacters) {
  const frames = [];
  let room = maxCharacters;
  let before = null; // The text that was drawn last.
  let mayBeApart = false; // A margin or a box has come since.

  function addText(node, style, within, out) {
    const collapse = style.whiteSpaceCollapse;
    let text = node.data.replace(/[\u00ad\u200b]/g, "");
    room -= text.length;
    if (style.webkitTextSecurity !== "none") text = text.replace(/\S/g, "•");
    if (collapse === "collapse") text = text.replace(/[ \t\n\r\f]+/g, " ");
    if (within.code) {
      const isLineNumber = style.userSelect === "none" && /^\s*\d+\s*$/.test(text);
      return isLineNumber || out.push(text.replaceAll("\u00a0", " "));
    }
    if (!text.trim()) {
      if (text && !within.isContainer) before = null;
      return addLines(text, out);
    }
    const fontSize = parseFloat(style.fontSize);
    const touches = before && !/^\s/.test(text) && !/\s$/.test(before.node.data);
    const mayBeRaised = touches && !within.raised && fontSize < before.fontSize && text.length <= MAX_RAISED;
    const placed = (mayBeRaised || (touches && mayBeApart)) && placing(before, node, fontSize);
    const isApart = mayBeApart && placed === "apart";
    [before, mayBeApart] = [{ node, fontSize }, false];
    if (placed === "raised" && mayBeRaised) return out.push(make("sup", [text]));
    if (isApart && !/^[.,;:!?)\]]/.test(text)) out.push(" ");
    addLines(text, out);
  }

  function addLines(text, out) {
    text.split("\n").forEach((line, number) => (number ? out.push(make("br"), line) : out.push(line)));
  }

  function contentOf(element, style, within) {
    const pieces = [];
    const addGenerated = (pseudo) => {
      const text = within.clipped ? "" : generatedText(element, pseudo);
      if (text) pieces.push(within.code ? text : text.replace(/\s+/g, " "));
    };
    const nodes = childrenOf(element);
    const hasText = !within.clipped && showsText(element, style);
    addGenerated("::before");
    for (const node of /flex|grid|table$/.test(style.display) ? inDrawnOrder(nodes, style) : nodes) {
      if (room < 0) break;
      if (node instanceof Text && hasText) addText(node, style, within, pieces);
      else if (node instanceof Element) addElement(node, within, pieces);
    }
    addGenerated("::after");
    return pieces;
  }

  function addElement(element, around, out) {
    const tag = tagOf(element);
    if (SKIPPED.has(tag)) return;
    const style = getComputedStyle(element);
    // A tick box is often hidden, and its label drawn in its place.
    const standsIn = isTickBox(element) && !around.clipped && [...element.labels].some((label) => label.checkVisibility() && hasWords(label.innerText));
    if (!standsIn && (style.display === "none" || isOutOfSight(element, style, around))) return;
    if (around.depth > MAX_DEPTH) return out.push(` ${textContentOf(element).slice(0, Math.max(room, 0))} `);
    const within = { ...sightInside(element, style, around), depth: around.depth + 1, isContainer: false };
    const isShown = standsIn || (!within.clipped && style.visibility === "visible");
    const isBlockLevel = !/^(inline|contents|ruby|math|none)/.test(style.display) && !(standsIn && outOfFlow(style)) && !(around.code && around.isRow);
    const hasRoom = !isBlockLevel && makesRoom(tag, style);
    mayBeApart = hasRoom || (mayBeApart && !isBlockLevel);
    const alone = selfContained(element, tag, style, within);
    const pieces = alone ? (isShown ? alone() : []) : container(element, tag, style, within, isShown);
    mayBeApart ||= hasRoom || Boolean(alone);

    const needsBlock = isBlockLevel && !(pieces.length === 1 && isBlock(pieces[0])) && tag !== "br";
    const isBlankLine = around.code && isBlockLevel && isShown && !outOfFlow(style) && rectOf(element).height > 1;
    if (needsBlock && !sum(pieces) && !isBlankLine) return isShown && !outOfFlow(style) && out.push(" ");
    for (const piece of needsBlock ? [make("div", pieces, keptAttributes(element))] : pieces) {
      const isShort = /^(div|p)$/.test(piece.tag) && piece.size <= MAX_ITEM && !piece.children.some(isBlock);
      if (isBlock(piece)) piece.box = isShort && around.isContainer && style.display !== "contents" ? rectOf(element) : null;
      out.push(piece);
    }
  }

  // For an element whose children are not drawn as such, the function that makes its pieces.
  function selfContained(element, tag, style, within) {
    const spaced = (text) => (text ? [" ", text, " "] : []);
    const field = fieldText(element);
    if (field !== undefined) {
      return () => {
        const pieces = [" "];
        room -= field.length;
        if (!within.code) addLines(`${field} `, pieces);
        return pieces;
      };
    }
    if (tag === "br" || tag === "hr") return () => [make(tag)];
    if (tag === "button" && within.code) return () => [];
    if (/^(canvas|video|audio)$/.test(tag)) return () => spaced(iconLabel(element, tag, ""));
    if (tag === "iframe" || tag === "frame" || (tag === "object" && element.contentWindow)) {
      return () => (hasArea(rectOf(element)) ? [{ ...make("iframe"), id: frames[frames.push(enter(element, "iframe").id) - 1] }] : []);
    }
    if (tag === "img") {
      return () => {
        const [box, src, alt] = [rectOf(element), imageAddress(element), tidy(attr(element, "alt") || attr(element, "aria-label") || attr(element, "title"))];
        room -= (src ?? "").length + alt.length;
        if (element.naturalWidth && element.naturalWidth <= 2 && box.width <= 2) return [];
        return src && !within.code ? [make("img", [], { src, alt })] : spaced(alt);
      };
    }
    const formula = matches(element, FORMULAS) && formulaText(element);
    if (formula) return () => [formula];
    const skipsContent = style.contentVisibility === "hidden" && attr(element, "hidden") !== "until-found";
    return skipsContent ? () => [] : null;
  }

  function container(element, tag, style, within, isShown) {
    const { display } = style;
    const role = attr(element, "role") ?? "";
    const { table, row } = within;
    const isTable = tag === "table" || /^(table|grid|treegrid)$/.test(role) || /^(inline-)?table$/.test(display);
    const isRow = !isTable && table && !row && (tag === "tr" || role === "row" || display === "table-row");
    const isCell = !isTable && row && (/^t[dh]$/.test(tag) || /(cell|header)$/.test(role) || display === "table-cell");
    const isCode = !within.code && (tag === "pre" || looksLikeCode(element, style));
    const lowered = within.raised ? null : { sub: "sub", super: "sup" }[style.verticalAlign];
    if (isTable) [within.table, within.row] = [{ rows: [], caption: [] }, null];
    if (isRow) table.rows.push((within.row = []));
    if (isCell) within.table = within.row = null;
    within.code ||= isCode;
    within.raised ||= Boolean(lowered) || tag === "sup" || tag === "sub";
    within.isRow = display === "table-row" || (display.endsWith("flex") && style.flexDirection.startsWith("row"));
    within.isContainer = /flex|grid|^table-row$/.test(display);

    let children = contentOf(element, style, within);
    if (within.code && !isCode) return children;
    if (isCode) return codeBlock(element, children);
    const state = isShown && role && drawnState(element, role);
    if (state) children.unshift(` ${state} `);
    if (isShown && !sum(children) && !Object.hasOwn(ROLE_TAGS, role) && !/^(nav|section|aside|main|ul|ol|form)$/.test(tag)) {
      const label = iconLabel(element, tag, role);
      if (label) children = [" ", label, " "];
    }
    if (within.isContainer) children = inLines(children, within.isRow);
    if (tag === "caption" && table) table.caption = children;
    if (isCell && !within.clipped) {
      const spans = { colspan: attr(element, "colspan"), rowspan: attr(element, "rowspan") };
      row.push({ ...make("td", children), spans, isHeader: tag === "th" || role.endsWith("header") });
    }
    if (!sum(children)) return children;
    const data = isTable && !/^(presentation|none)$/.test(role) && dataTable(within.table, children);
    if (data) return [{ ...data, attributes: keptAttributes(element) }];

    if (style.textDecorationLine.includes("line-through") && !/^(del|s|strike)$/.test(tag)) children = wrapped("del", children);
    if (lowered && tag !== "sub" && tag !== "sup") children = wrapped(lowered, children);
    return shaped(element, tag, role, style, children);
  }

  function shaped(element, tag, role, style, children) {
    const attributes = keptAttributes(element);
    const level = Math.min(Math.max(parseInt(attr(element, "aria-level")) || 2, 1), 6);
    const given = role === "heading" ? `h${level}` : Object.hasOwn(ROLE_TAGS, role) && ROLE_TAGS[role];
    const name = given || (Object.hasOwn(SAME_AS, tag) ? SAME_AS[tag] : tag);
    const href = tag === "a" && absolute(attr(element, "href"));
    if (href) {
      room -= href.length;
      return linked(children, { ...attributes, href });
    }
    if (INLINE_TAGS.has(name)) return wrapped(name, children, { ...attributes, datetime: attr(element, "datetime") });
    // What is left of a table by now only lays things out.
    if (!BLOCK_TAGS.has(name) || /^(div|table|tr|td|th|caption)$/.test(name)) return children;
    if (/^h[1-6]$/.test(name)) return [make(name, flattened(children), attributes)];
    if (name === "ol") return [numbered(children, element, style)];
    const filled = children.filter(sizeOf);
    if (filled.length === 1 && filled[0].tag === "div") children = filled[0].children;
    const piece = make(/^(p|summary)$/.test(name) && children.some(isBlock) ? "div" : name, children, attributes);
    return [name === "li" ? { ...piece, value: element.value } : piece];
  }

  const pieces = [];
  if (body) addElement(body, { depth: 0, patient: true }, pieces);
  const html = room < 0 ? "" : pieces.map((piece) => markupOf(piece)).join("");
  return room < 0 || html.length > maxCharacters ? null : { html, frames };
}

// Flex and grid items are drawn in the order that the style sheet gives, and a table's foot comes last.
function inDrawnOrder(nodes, style) {
  const orderOf = ({ display, order }) => ({ "table-caption": -2, "table-header-group": -1, "table-footer-group": 1 })[display] ?? Number(order);
  const orders = new Map(nodes.map((node) => [node, node instanceof Element ? orderOf(getComputedStyle(node)) : 0]));
  nodes.sort((one, other) => orders.get(one) - orders.get(other));
  return style.display.endsWith("flex") && style.flexDirection.endsWith("reverse") ? nodes.reverse() : nodes;
}

const keptAttributes = (element) => ({ id: attr(element, "id"), lang: attr(element, "lang"), dir: attr(element, "dir") });

// Markdown has no emphasis that spans paragraphs.
const wrapped = (tag, children, attributes) => (children.some(isBlock) ? children : [make(tag, children, attributes)]);

function looksLikeCode(element, style) {
  if (!/^(preserve|break-spaces)$/.test(style.whiteSpaceCollapse) || style.display.startsWith("inline")) return false;
  return /mono|courier|consol|menlo/i.test(style.fontFamily) && !query(element, "h1, h2, h3, p, pre, ul");
}

function codeBlock(element, children) {
  const text = codeText(children);
  const around = [query(element, "code"), element, element.parentElement, element.parentElement?.parentElement].filter(Boolean);
  const named = (each) => attr(each, "data-lang") ?? attr(each, "data-language") ?? attr(each, "class")?.match(/\b(?:language|lang|highlight(?:-source)?)-([\w+#-]+)/)?.[1];
  const language = around.map(named).find((name) => /^[\w+#-]{1,30}$/.test(name ?? "") && !/^(default|none|text)$/.test(name));
  return text ? [make("pre", [make("code", [text], { class: language && `language-${language}` })])] : [];
}
