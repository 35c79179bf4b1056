// An element's accessible name, by the rules of the W3C's accname, HTML-AAM and SVG-AAM.

const MAX_NAME = 1000;
const MAX_NAME_ELEMENTS = 1000;
const NAMED_BY_CONTENT = words(
  "button cell checkbox columnheader gridcell heading link menuitem menuitemcheckbox menuitemradio option radio row rowheader " +
    "switch tab tooltip treeitem",
);
const RANGE_ROLES = words("slider spinbutton scrollbar progressbar meter");
// What a control opens is no part of its name. Playwright leaves out every container.
const POPUP_ROLES = words("menu menubar tree dialog alertdialog");
const CONTAINER_ROLES = words(
  "alert application article banner blockquote complementary document feed figure form grid group img log main navigation note " +
    "radiogroup search status tablist tabpanel timer toolbar treegrid",
);
const CAPTIONS = pairs("fieldset:legend table:caption figure:figcaption");

const svgTitleOf = (element) => element.querySelector(":scope > title")?.textContent;
const unlessBlank = (text) => (/[^ \t\n\r\f]/.test(text ?? "") ? text : "");

function referredTo(element, name) {
  const ids = attr(element, name);
  // A script that sets the elements themselves leaves the attribute empty.
  if (!ids) return (ids === "" && name === "aria-labelledby" && element.ariaLabelledByElements) || [];
  const root = Node.prototype.getRootNode.call(element);
  return ids.split(/\s+/).map((id) => root.getElementById?.(id)).filter(Boolean);
}

const isPerceivable = (element) =>
  (Element.prototype.checkVisibility.call(element, { visibilityProperty: true }) || getComputedStyle(element).display === "contents") &&
  ![...upFrom(element)].some((above) => attr(above, "aria-hidden") === "true");

function buttonTextOf(input) {
  if (input.type === "image") return unlessBlank(attr(input, "alt")) || unlessBlank(attr(input, "value")) || unlessBlank(attr(input, "title")) || "Submit";
  return attr(input, "value") ?? { submit: "Submit", reset: "Reset" }[input.type] ?? "";
}

// What a field within a label adds to it. Null for anything else.
function embeddedValueOf(element, role) {
  if (RANGE_ROLES.has(role)) return attr(element, "aria-valuetext") ?? attr(element, "aria-valuenow") ?? (isSecret(element) ? "" : `${element.value ?? ""}`);
  if (!FIELD_ROLES.has(role)) return null;
  if (isSecret(element)) return "";
  if (element instanceof HTMLSelectElement) return [...element.selectedOptions].map((option) => option.label).join(" ");
  const chosen = [...element.querySelectorAll("[role=option][aria-selected=true]")];
  return typedValueOf(element) ?? (chosen.length || role === "listbox" ? chosen : [element]).map((each) => each.innerText).join(" ");
}

function pseudoTextOf(element, pseudo, forLocator) {
  const style = getComputedStyle(element, pseudo);
  if (!style.content.includes('"') || style.display === "none" || style.visibility !== "visible") return "";
  const { drawn, alternative } = stringsIn(style.content);
  const text = alternative ?? (forLocator ? drawn : drawn.replace(/\p{Co}/gu, ""));
  return style.display !== "inline" || (alternative && !forLocator) ? ` ${text} ` : text;
}

// `byContent` overrides the role's say on that. `shown` turns the value of a field within a label into what the name has of it.
// `forLocator` follows Playwright where it differs from Chrome, and keeps the characters of icon fonts.
function accessibleName(target, role, { byContent = NAMED_BY_CONTENT.has(role), shown = (value) => value, forLocator = false } = {}) {
  let [elementsLeft, room] = [MAX_NAME_ELEMENTS, MAX_NAME];

  // `path` says how an element was reached: through a reference or a label, which may itself be hidden, and past which others.
  function fromReferences(element, path) {
    if (path.isReferred) return "";
    return referredTo(element, "aria-labelledby").map((by) => {
      const visited = new Set();
      const text = textOf(by, { visited, earlier: path.visited, isReferred: true, inLabel: true, withHidden: !isPerceivable(by) });
      for (const each of visited) path.visited.add(each);
      return text;
    }).join(" ");
  }

  function fromMarkup(element, path) {
    const tag = tagOf(element);
    const fromLabel = (label) => (label && !path.visited.has(label) && !path.earlier?.has(label) ? textOf(label, { ...path, inLabel: true, withHidden: !isPerceivable(label) }) : "");
    if (element instanceof SVGElement) return unlessBlank(svgTitleOf(element)) || attr(element, "xlink:title");
    if (CAPTIONS.has(tag)) return fromLabel(elementsIn(element).find((child) => tagOf(child) === CAPTIONS.get(tag)));
    if (tag === "img" || tag === "area") return attr(element, "alt");
    const labelled = unlessBlank(surfacesOf(element).slice(1).map(fromLabel).join(" "));
    if (labelled || tag !== "input") return labelled;
    if (element.type === "file") return forLocator ? "Choose File" : "";
    return INPUT_ROLES.get(element.type) === "button" ? buttonTextOf(element) : "";
  }

  function fromContent(element, path, style = getComputedStyle(element)) {
    const tag = tagOf(element);
    if (/^(input|select|textarea|img|iframe|video|audio)$/.test(tag) || (style.contentVisibility === "hidden" && !path.withHidden)) return "";
    const isVisible = path.withHidden || style.visibility === "visible";
    const isClosed = tag === "details" && !element.open && !path.withHidden;
    const pseudo = (which) => (element instanceof SVGElement || path.withHidden ? "" : pseudoTextOf(element, which, forLocator));
    let text = "";
    for (const node of [...childrenOf(element), ...referredTo(element, "aria-owns")]) {
      if (room < 0 || elementsLeft < 0) break;
      if (isClosed && node.localName !== "summary") continue;
      if (node instanceof Element) text += fromChild(node, path);
      else if (node instanceof Text && isVisible) {
        const own = style.webkitTextSecurity === "none" ? node.data.replace(/\s+/g, " ") : "";
        room -= own.trim().length;
        text += own;
      }
    }
    return pseudo("::before") + text + pseudo("::after");
  }

  function fromChild(element, path) {
    const tag = tagOf(element);
    if (NEVER_SHOWN.has(tag) || path.visited.has(element)) return "";
    const style = getComputedStyle(element);
    const { display } = style;
    if (display === "none" && !path.withHidden) return "";
    const gap = tag === "br" || (display !== "inline" && (forLocator || display !== "contents")) ? " " : "";
    if (attr(element, "aria-hidden") === "true" && !path.withHidden) return gap;
    return gap + textOf(element, path, style) + gap;
  }

  function textOf(element, path, style) {
    elementsLeft--;
    path.visited.add(element);
    if (element instanceof HTMLSlotElement || (style && style.visibility !== "visible" && !path.withHidden)) return fromContent(element, path, style);
    const apart = (text) => (forLocator ? text : ` ${text} `);
    const referred = unlessBlank(fromReferences(element, path));
    if (referred) return apart(referred);
    const isTarget = element === target;
    const kind = isTarget ? role : roleOf(element);
    const value = isTarget ? null : embeddedValueOf(element, kind);
    if (value !== null) return ` ${shown(cut(value, MAX_NAME))} `;
    const isDecoration = !kind && (tagOf(element) === "img" || givenRoleOf(element) === "none");
    const given = unlessBlank(attr(element, "aria-label")) || (!isDecoration && unlessBlank(fromMarkup(element, path)));
    if (given) return apart(given);
    const isLeftOut = POPUP_ROLES.has(kind) || (forLocator ? CONTAINER_ROLES.has(kind) : kind === "group" && role === "treeitem");
    const hasContent = !(isTarget && FIELD_ROLES.has(kind)) && (path.inLabel || (isTarget ? byContent : !isLeftOut));
    const content = hasContent ? fromContent(element, path, style) : "";
    if (content.trim() || isDecoration) return content;
    const tip = unlessBlank(attr(element, "title")) || (matches(element, "input, textarea") && unlessBlank(attr(element, "placeholder")));
    return tip ? apart(tip) : content;
  }

  return tidy(textOf(target, { visited: new Set() }));
}

// Roles depend on this and names on roles, so it works out no name.
const hasGivenName = (element) =>
  Boolean(tidy(attr(element, "aria-label"))) || referredTo(element, "aria-labelledby").some((by) => elementCountOf(by) || attr(by, "aria-label") || by.textContent.trim());
