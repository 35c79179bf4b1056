// What a snapshot calls an element: its accessible name, or a guess where the rules leave it none.

// These have no name from their content by the rules, but it is their content that a person knows them by.
const isKnownByText = (role) => !role || role === "clickable" || role === "alert" || role === "status";

const steadyNameOf = remembered((element, role) => {
  const steady = { role, holdsValue: false };
  steady.name = nameOrGuess(element, role, () => ((steady.holdsValue = true), ""));
  return steady;
});

// Without `values`, the fields within a label add nothing to it, so that typing does not change the name.
function nameOf(element, role, { values = true } = {}) {
  const steady = steadyNameOf(element, role);
  return steady.role === role && !(values && steady.holdsValue) ? steady.name : nameOrGuess(element, role, (value) => (values ? value : ""));
}

function nameOrGuess(element, role, shown) {
  const byText = isKnownByText(role);
  const text = byText && !hasGivenName(element) && !element.labels?.length && textIn(element);
  const name = text || accessibleName(element, role, { shown, ...(byText && { byContent: true }) });
  if (name || LANDMARK_ROLES.has(role) || role === "scrollarea" || role === "iframe") return name;
  if (FIELD_ROLES.has(role) || tagOf(element) === "input") {
    return tidy(attr(element, "aria-placeholder")) || tidy(attr(element, "data-placeholder")) || captionOf(element, role);
  }
  if (!byText && !CONTROL_ROLES.has(role) && role !== "heading") return "";
  return textIn(element, { styled: true }) || (role === "alert" || role === "status" ? "" : tuckedTextOf(element));
}

// The words of an icon button may be hidden until it is pointed at, or on a narrow screen.
function tuckedTextOf(element) {
  const parts = [element, ...[...Element.prototype.querySelectorAll.call(element, "*")].slice(0, 30)].filter((part) => !matches(part, "script, style, textarea, option"));
  const wordsOf = (part) => attr(part, "aria-label") ?? attr(part, "alt") ?? childrenOf(part).map((node) => (node instanceof Text ? node.data : "")).join("");
  return cut(tidy(parts.map(wordsOf).join(" ")), MAX_NAME);
}

// What an element says that its label does not, such as the message in a labelled alert.
function textBesideName(element, name) {
  const text = hasGivenName(element) ? textIn(element, { labels: false }) : "";
  return hasWords(text) && !name.toLowerCase().includes(text.toLowerCase()) ? text : "";
}

// Text that merely stands beside a field: before it, or after a box to tick.
function captionOf(element, role) {
  const side = role === "checkbox" || role === "radio" ? "nextSibling" : "previousSibling";
  for (const start of [element, parentOf(element)]) {
    for (let node = start?.[side], steps = 0; node && steps < 4; node = node[side], steps++) {
      if (node instanceof Element && (CONTROL_ROLES.has(roleOf(node)) || LANDMARK_ROLES.has(roleOf(node)) || /^(heading|img|alert|status)$/.test(roleOf(node)) || node.querySelector("input, select, textarea, button"))) return "";
      if (node instanceof Element && element.isContentEditable && attr(node, "aria-hidden") === "true") continue; // Such as line numbers.
      const text = node instanceof Element ? isSeen(node) && textIn(node) : node instanceof Text ? tidy(node.data) : "";
      if (text) return text.length <= 80 ? text : "";
    }
  }
  return "";
}

// A few words for any element, such as one that covers a target.
function sketch(element) {
  const titled = [...upFrom(element)].slice(0, 4).find((above) => tagOf(above) !== "body" && nameOf(above, roleOf(above)));
  const [id, text] = [attr(element, "id"), titled && tagOf(titled) !== "html" ? nameOf(titled, roleOf(titled)) : ""];
  const label = id ? ` id=${quote(id, 40)}` : attr(element, "class") ? ` class=${quote(attr(element, "class"), 40)}` : "";
  return `<${cut(tagOf(element), 40)}${label}>${text ? ` ${quote(text, 80)}` : ""}`;
}
