// Describes an element so that a person can tell which it is, and Playwright can find it again.

const MAX_TARGET_NAME = 300;
const MAX_OWN_TEXT = 80;
const MAX_SELECTOR = 2000;
const MAY_HAVE_ROLE = "a, area, button, input, select, textarea, img, h1, h2, h3, h4, h5, h6, [role]";
const GENERATED = /\d{3}|[:«]|_r_|^(ember|radix|headlessui|mui|mat-)/;
const childElementsOf = getter(Element, "children");

// Narrower than a snapshot's role, which also says what is merely used like a control.
const ariaRoleOf = (element) => (givenRoleOf(element) ?? (matches(element, MAY_HAVE_ROLE) ? nativeRoleOf(element) : "")).replace(/^(none|generic)$/, "");
const locatorNameOf = (element, role, options) => accessibleName(element, role, { forLocator: true, ...options });

// What a pointer on `hit` works: the control around it, or that of the label around it.
function controlAt(hit) {
  for (const above of upFrom(hit)) {
    if (above instanceof HTMLLabelElement && above.control) return above.control;
    if (above instanceof HTMLOptionElement) return above.closest("select") ?? above;
    if (CONTROL_ROLES.has(roleOf(above)) || attr(above, "draggable") === "true") return above;
  }
  return hit.closest?.("svg") ?? hit;
}

function paneAt(hit) {
  const overflows = (each) => each.scrollHeight > each.clientHeight + 1 || each.scrollWidth > each.clientWidth + 1;
  return [...upFrom(hit)].find((each) => overflows(each) && /auto|scroll/.test(getComputedStyle(each).overflow));
}

const findAll = (roots, selector) => roots.flatMap((root) => [...root.querySelectorAll(selector)]);

// Like Playwright's CSS, a path goes from a shadow root's host straight to its children.
function selectorOf(element, roots = [...everyRoot()]) {
  const tag = CSS.escape(tagOf(element));
  if (tag === "html" || tag === "body") return tag;
  const by = (name) => attr(element, name)?.length <= MAX_OWN_TEXT && `${tag}[${name}="${attr(element, name).replace(/["\\\n]/g, CSS.escape)}"]`;
  const id = attr(element, "id");
  const marks = [by("data-testid"), id && id.length <= MAX_OWN_TEXT && !GENERATED.test(id) && `#${CSS.escape(id)}`, by("name"), by("title")];
  const mark = marks.find((each) => each && findAll(roots, each).length === 1);
  const parent = parentNodeOf(element);
  if (mark || !parent || parent === document) return mark ?? tag;
  const like = [...(parent instanceof ShadowRoot ? parent.children : childElementsOf(parent))].filter((each) => tagOf(each) === tagOf(element));
  const step = like.length > 1 ? `${tag}:nth-of-type(${like.indexOf(element) + 1})` : tag;
  return `${selectorOf(parent instanceof ShadowRoot ? parent.host : parent, roots)} > ${step}`;
}

// Working out a name is slow, and most of a page's links can be ruled out by their own words.
function mayBeNamed(element, name) {
  if (!matches(element, "a:not([aria-label], [aria-labelledby], [role])")) return true;
  return childrenOf(element).every((node) => !(node instanceof Text) || name.includes(tidy(node.data)));
}

function placeAmongNamesakes(element, role, name, roots) {
  const namesakes = findAll(roots, MAY_HAVE_ROLE).filter(
    (each) => each === element || (ariaRoleOf(each) === role && mayBeNamed(each, name) && locatorNameOf(each, role) === name && isPerceivable(each)),
  );
  return namesakes.length > 1 ? namesakes.indexOf(element) : undefined;
}

// `surface` is what was pointed at. It stands for a control that is itself hidden behind its label.
function describeTarget(element, surface) {
  const roots = [...everyRoot()];
  const role = isPerceivable(element) ? ariaRoleOf(element) : "";
  const shown = role || !element.labels?.length ? element : ([...element.labels].find((label) => holds(label, surface)) ?? element);
  const isField = isEditor(element) || element instanceof HTMLTextAreaElement;
  const [kind, options] = role || isField ? [role || "textbox", {}] : [roleOf(element), { byContent: true, forLocator: false }];
  const words = locatorNameOf(element, kind, { ...options, shown: () => "" });
  // A name that holds a field's value would give that away, and would not find the element another time.
  const isSteady = !role || words === locatorNameOf(element, kind);
  const name = isSteady && words.length <= (role ? MAX_TARGET_NAME : MAX_OWN_TEXT) ? words : "";
  const selector = selectorOf(shown, roots);
  return {
    role: role || undefined,
    name: name || undefined,
    tag: cut(tagOf(shown), MAX_OWN_TEXT),
    selector: selector.length <= MAX_SELECTOR ? selector : undefined,
    nth: role && isSteady ? placeAmongNamesakes(element, role, words, roots) : undefined,
  };
}

// However oddly a page is built, the input itself is still noted.
function targetOf(element, surface = element) {
  try {
    return describeTarget(element, surface);
  } catch {
    return { tag: cut(tagOf(element), MAX_OWN_TEXT) };
  }
}
