// What an element is, what it is called, and what state it is in.

const FIELD_ROLES = words("textbox searchbox combobox listbox slider spinbutton");
const CONTROL_ROLES = new Set([
  ...FIELD_ROLES,
  ...words("button link checkbox radio switch tab option treeitem menuitem menuitemcheckbox menuitemradio"),
]);
const LANDMARK_ROLES = words(
  "banner navigation main complementary contentinfo form search region dialog alertdialog " +
    "group radiogroup menu menubar tablist tabpanel toolbar tree",
);
const TAG_ROLES = new Map(Object.entries({
  button: "button", summary: "button", textarea: "textbox", nav: "navigation", main: "main", form: "form",
  aside: "complementary", search: "search", dialog: "dialog", fieldset: "group", iframe: "iframe", frame: "iframe",
  h1: "heading", h2: "heading", h3: "heading", h4: "heading", h5: "heading", h6: "heading", img: "img",
}));
const INPUT_ROLES = new Map(Object.entries({
  button: "button", submit: "button", reset: "button", image: "button", file: "button", checkbox: "checkbox",
  radio: "radio", range: "slider", number: "spinbutton", search: "searchbox", hidden: "",
}));
const MAX_NAME = 1000;
const everSecret = new WeakSet();

const isEditor = (element) => element.isContentEditable === true && parentOf(element)?.isContentEditable !== true;

function roleOf(element) {
  const [given, native] = [attr(element, "role")?.trim().split(/\s+/)[0], nativeRoleOf(element)];
  if (!given || (CONTROL_ROLES.has(native) && !CONTROL_ROLES.has(given))) return native;
  return /^[a-z]{1,20}$/.test(given) ? given : native;
}

function nativeRoleOf(element) {
  const tag = tagOf(element);
  if (tag === "a" || tag === "area") return attr(element, "href") === null && !element.href?.baseVal ? "" : "link";
  if (tag === "input") return INPUT_ROLES.get(element.type) ?? (element.list ? "combobox" : "textbox");
  if (tag === "select") return element.multiple || element.size > 1 ? "listbox" : "combobox";
  if (tag === "video" || tag === "audio") return element.controls ? "button" : "";
  if (tag === "section") return (attr(element, "aria-label") ?? attr(element, "aria-labelledby")) ? "region" : "";
  if ((tag === "header" || tag === "footer") && !element.closest("main, article, section, aside, dialog")) {
    return tag === "header" ? "banner" : "contentinfo";
  }
  const editable = attr(element, "contenteditable") !== null || tag === "body";
  return editable && isEditor(element) ? "textbox" : (TAG_ROLES.get(tag) ?? "");
}

// A field that was once seen to be a password stays one, even if the page reveals it.
function isSecret(element) {
  const marked = element.type === "password" || /-password\b/.test(attr(element, "autocomplete") ?? "");
  if (marked || getComputedStyle(element).webkitTextSecurity !== "none") everSecret.add(element);
  return everSecret.has(element);
}

function textIn(element, { skipping = null, limit = MAX_NAME, hidden = false } = {}) {
  let text = "";
  const gather = (parent, depth) => {
    for (const node of childrenOf(parent)) {
      if (text.length > limit) return;
      if (node instanceof Text) text += node.data.replace(/\s+/g, " ");
      if (!(node instanceof Element) || node === skipping || depth > 500) continue;
      const tag = tagOf(node);
      if (NEVER_SHOWN.has(tag) || tag === "select" || tag === "textarea" || tag === "input") continue;
      const { display, visibility } = getComputedStyle(node);
      if (!hidden && (display === "none" || visibility === "hidden")) continue;
      if (limit <= MAX_NAME && attr(node, "aria-hidden") === "true" && !hidden) continue;
      const gap = tag === "br" || !/^(inline|contents)$/.test(display) ? (limit > MAX_NAME ? "\n" : " ") : "";
      const label = attr(node, "aria-label") ?? attr(node, "alt") ?? (tag === "svg" ? svgTitleOf(node) : null);
      text += label ? ` ${label} ` : gap;
      if (!label) gather(node, depth + 1);
      text += gap;
    }
  };
  gather(element, 0);
  return limit > MAX_NAME ? text : tidy(text);
}

const svgTitleOf = (svg) => svg.querySelector(":scope > title")?.textContent;

function givenNameOf(element) {
  const root = Node.prototype.getRootNode.call(element);
  const labellers = attr(element, "aria-labelledby")?.split(/\s+/).map((id) => root.getElementById?.(id)) ?? [];
  const named = labellers.filter(Boolean).map((by) => attr(by, "aria-label") ?? (textIn(by) || textIn(by, { hidden: true })));
  return tidy(named.join(" ")) || tidy(attr(element, "aria-label"));
}

function nameOf(element, role) {
  const tag = tagOf(element);
  if (LANDMARK_ROLES.has(role) || role === "scrollarea" || role === "iframe") {
    const legend = tag === "fieldset" && element.querySelector(":scope > legend");
    return givenNameOf(element) || (legend ? textIn(legend) : tidy(attr(element, "title")));
  }
  const isField = FIELD_ROLES.has(role) || tag === "input";
  const labels = surfacesOf(element).slice(1);
  return (
    givenNameOf(element) ||
    tidy(labels.map((label) => textIn(label, { skipping: element })).join(" ")) ||
    (tag === "input" && role === "button" ? buttonTextOf(element) : "") ||
    (isField ? "" : tag === "svg" ? tidy(svgTitleOf(element)) || textIn(element) : textIn(element)) ||
    ["alt", "title", "placeholder", "aria-placeholder", "data-placeholder"].map((name) => tidy(attr(element, name))).find(Boolean) ||
    (isField ? captionOf(element, role) : textIn(element, { hidden: true }) || drawnTextOf(element))
  );
}

function buttonTextOf(input) {
  if (input.type === "file") return "";
  return tidy(attr(input, "alt") ?? attr(input, "value")) || ({ submit: "Submit", reset: "Reset" }[input.type] ?? "");
}

// Text that merely stands beside a field: before it, or after a box to tick.
function captionOf(element, role) {
  const side = role === "checkbox" || role === "radio" ? "nextSibling" : "previousSibling";
  for (const start of [element, parentOf(element)]) {
    for (let node = start?.[side], steps = 0; node && steps < 4; node = node[side], steps++) {
      if (node instanceof Element && (roleOf(node) || node.querySelector("input, select, textarea, button"))) return "";
      const text = node instanceof Element ? textIn(node) : node instanceof Text ? tidy(node.data) : "";
      if (text) return text.length <= 80 ? text : "";
    }
  }
  return "";
}

function drawnTextOf(element) {
  const contents = ["::before", "::after"].map((pseudo) => getComputedStyle(element, pseudo).content);
  return tidy(contents.map((content) => content.match(/^"(.*)"$/)?.[1] ?? "").join("").replace(/\p{Co}/gu, ""));
}

function isDisabled(element) {
  if (matches(element, ":disabled")) return true;
  return [...upFrom(element)].some((above) => attr(above, "aria-disabled") === "true");
}

function valueOf(element, role) {
  if (element instanceof HTMLSelectElement) return [...element.selectedOptions].map((option) => option.label).join(", ");
  if (element instanceof HTMLInputElement && element.type === "file") return [...element.files].map((file) => file.name).join(", ");
  if (!FIELD_ROLES.has(role) || role === "listbox") return null;
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return element.value;
  if (element.isContentEditable) return element.innerText.replace(/\n$/, "").replaceAll("\u00a0", " ");
  return attr(element, "aria-valuetext") ?? attr(element, "aria-valuenow") ?? textIn(element);
}

function checkedOf(element) {
  if (matches(element, "input:is([type=checkbox i], [type=radio i])")) return element.indeterminate ? "mixed" : element.checked;
  return { true: true, false: false, mixed: "mixed" }[attr(element, "aria-checked")];
}

function statesOf(element, role) {
  const [tag, value, checked] = [tagOf(element), valueOf(element, role), checkedOf(element)];
  const is = (name) => attr(element, `aria-${name}`) === "true";
  const expanded = tag === "summary" ? `${parentNodeOf(element).open === true}` : attr(element, "aria-expanded");
  const options = tag === "select" ? [...element.options].filter((option) => !option.hidden) : [];
  const listed = options.slice(0, 12).map((option) => quote(option.label, 30));
  if (options.length > listed.length) listed.push(`…${options.length - listed.length} more`);
  const secret = FIELD_ROLES.has(role) && isSecret(element);
  return [
    value && `value=${secret ? '"••••••••"' : quote(value, 200)}`,
    secret && "password",
    tag === "input" && /^(file|date|time|datetime-local|month|week|color)$/.test(element.type) && `type=${element.type}`,
    checked !== undefined && (checked === "mixed" ? "mixed" : checked ? "checked" : "unchecked"),
    { true: "expanded", false: "collapsed" }[expanded],
    ...["selected", "pressed", "invalid"].filter(is),
    (is("required") || element.required === true) && "required",
    (is("readonly") || element.readOnly === true) && "readonly",
    isDisabled(element) && "disabled",
    element === focused() && "focused",
    listed.length && `options=[${listed.join(", ")}]`,
  ].filter((state) => state && typeof state === "string");
}

// A few words for any element, such as one that covers a target.
function sketch(element) {
  const titled = [...upFrom(element)].slice(0, 4).find((above) => tagOf(above) !== "body" && nameOf(above, roleOf(above)));
  const [id, text] = [attr(element, "id"), titled && tagOf(titled) !== "html" ? nameOf(titled, roleOf(titled)) : ""];
  const label = id ? ` id=${quote(id, 40)}` : attr(element, "class") ? ` class=${quote(attr(element, "class"), 40)}` : "";
  return `<${cut(tagOf(element), 40)}${label}>${text ? ` ${quote(text, 80)}` : ""}`;
}
