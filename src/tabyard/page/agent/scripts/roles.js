// What an element is, by the rules of ARIA and HTML-AAM.

const FIELD_ROLES = words("textbox searchbox combobox listbox slider spinbutton");
const CONTROL_ROLES = new Set([
  ...FIELD_ROLES,
  ...words("button link checkbox radio switch tab option treeitem menuitem menuitemcheckbox menuitemradio"),
]);
const LANDMARK_ROLES = words(
  "banner navigation main complementary contentinfo form search region dialog alertdialog " +
    "group radiogroup menu menubar tablist tabpanel toolbar tree",
);
const OTHER_ROLES = words(
  "alert application article blockquote caption cell code columnheader definition deletion document emphasis feed figure generic " +
    "grid gridcell heading img insertion list listitem log mark marquee math meter none note paragraph progressbar row rowgroup " +
    "rowheader scrollbar separator status strong subscript superscript table term time timer tooltip treegrid",
);
const pairs = (text) => new Map(text.split(" ").map((pair) => [pair.split(":")[0], pair.split(":").at(-1)]));
const ROLE_SYNONYMS = pairs("image:img presentation:none directory:list");
const TAG_ROLES = pairs(
  "article blockquote button caption code dd:definition del:deletion dfn:term dialog dt:term em:emphasis fieldset:group figure form " +
    "frame:iframe h1:heading h2:heading h3:heading h4:heading h5:heading h6:heading hr:separator iframe ins:insertion main mark math " +
    "menu:list meter nav:navigation ol:list output:status p:paragraph progress:progressbar s:deletion search strong sub:subscript " +
    "summary:button sup:superscript table textarea:textbox time ul:list",
);
const INPUT_ROLES = pairs("button submit:button reset:button image:button file:button checkbox radio range:slider number:spinbutton hidden:");
const GLOBAL_ARIA = /^aria-(atomic|busy|controls|current|describedby|description|details|flowto|keyshortcuts|label|labelledby|live|owns|relevant|roledescription)$/;
const SECTIONING = "article, aside, nav, section, [role=article], [role=complementary], [role=navigation], [role=region]";
const everSecret = new WeakSet();

const isEditor = (element) => element.isContentEditable === true && parentOf(element)?.isContentEditable !== true;
const isWithin = (element, selector) => Boolean(parentNodeOf(element) instanceof Element && Element.prototype.closest.call(parentNodeOf(element), selector));
const isTitled = (element) => Boolean(hasGivenName(element) || tidy(attr(element, "title")));

// What can be focused or carries ARIA's attributes keeps its role, even if it is marked as decoration.
const mayBeDecoration = (element) =>
  attr(element, "tabindex") === null &&
  !matches(element, ":any-link, :enabled:not(fieldset)") &&
  !Element.prototype.getAttributeNames.call(element).some((name) => GLOBAL_ARIA.test(name) && (!name.includes("label") || hasGivenName(element)));

// The first word of the attribute that is a role, and that the element qualifies for.
function givenRoleOf(element) {
  for (const word of attr(element, "role")?.toLowerCase().split(/\s+/) ?? []) {
    const role = ROLE_SYNONYMS.get(word) ?? word;
    if (role === "none") return mayBeDecoration(element) ? role : null;
    if ((role === "region" || role === "form") && !isTitled(element)) continue;
    if (CONTROL_ROLES.has(role) || LANDMARK_ROLES.has(role) || OTHER_ROLES.has(role)) return role;
  }
  return null;
}

// Empty for an element that means nothing. A native control stays one under a role that is not, since it can still be used.
function roleOf(element) {
  const [given, native] = [attr(element, "role") && givenRoleOf(element), nativeRoleOf(element)];
  if (!given || (CONTROL_ROLES.has(native) && !CONTROL_ROLES.has(given))) return native;
  return given === "none" || given === "generic" ? "" : given;
}

function nativeRoleOf(element) {
  const tag = tagOf(element);
  if ((attr(element, "contenteditable") !== null || tag === "body") && !matches(element, "input, select, a[href]") && isEditor(element)) return "textbox";
  switch (tag) {
    case "a": case "area": return attr(element, "href") === null && !element.href?.baseVal ? "" : "link";
    case "input": return INPUT_ROLES.get(element.type) ?? (element.list ? "combobox" : element.type === "search" ? "searchbox" : "textbox");
    case "select": return element.multiple || element.size > 1 ? "listbox" : "combobox";
    case "video": case "audio": return element.controls ? "button" : "";
    case "img": return attr(element, "alt") === "" && mayBeDecoration(element) ? "" : "img";
    case "svg": return (hasGivenName(element) || svgTitleOf(element)) && !element.querySelector("text, a, foreignObject") ? "img" : "";
    case "section": return isTitled(element) ? "region" : "";
    case "details": case "address": case "hgroup": return isTitled(element) ? "group" : "";
    case "aside": return !isWithin(element, SECTIONING) || isTitled(element) ? "complementary" : "";
    case "header": case "footer": return isWithin(element, `${SECTIONING}, main, dialog, [role=main]`) ? "" : tag === "header" ? "banner" : "contentinfo";
    case "li": return parentNodeOf(element) instanceof Element && givenRoleOf(parentNodeOf(element)) === "none" ? "" : "listitem";
    case "thead": case "tbody": case "tfoot": case "tr": case "td": case "th": return tablePartRoleOf(element, tag);
    default: return TAG_ROLES.get(tag) ?? "";
  }
}

function tablePartRoleOf(part, tag) {
  const table = part.closest("table");
  const kind = table && (givenRoleOf(table) ?? "table");
  if (kind !== "table" && kind !== "grid" && kind !== "treegrid") return "";
  if (tag === "td") return kind === "table" ? "cell" : "gridcell";
  if (tag !== "th") return tag === "tr" ? "row" : "rowgroup";
  const besideData = () => !part.closest("thead") && [part.previousElementSibling, part.nextElementSibling].some((cell) => cell?.localName === "td");
  return (part.scope ? part.scope.startsWith("row") : besideData()) ? "rowheader" : "columnheader";
}

// A field that was once seen to be a password stays one, even if the page reveals it.
function isSecret(element) {
  const marked = element.type === "password" || /-password\b/.test(attr(element, "autocomplete") ?? "");
  if (marked || getComputedStyle(element).webkitTextSecurity !== "none") everSecret.add(element);
  return everSecret.has(element);
}

// Null for an element that takes no typing.
function typedValueOf(element) {
  if (element instanceof HTMLInputElement || element instanceof HTMLTextAreaElement) return element.value;
  return element.isContentEditable ? element.innerText.replace(/\n$/, "").replaceAll("\u00a0", " ") : null;
}
