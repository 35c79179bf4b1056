// The only part that runs in the page's own world. It tells the recorder of changes that leave no trace in
// the DOM, by an event named `signal`, and can learn nothing from it.
const { apply, getOwnPropertyDescriptor, defineProperty } = Reflect;
const { dispatchEvent } = EventTarget.prototype;
const { CustomEvent, Proxy } = window;
const adopted = new WeakSet();

function tell(node, kind, text = "") {
  apply(dispatchEvent, node, [new CustomEvent(signal, { detail: `${kind} ${text}`, composed: true })]);
}

function after(type, name, hook) {
  const descriptor = getOwnPropertyDescriptor(type.prototype, name);
  const part = descriptor.set ? "set" : "value";
  descriptor[part] = new Proxy(descriptor[part], {
    apply(original, self, given) {
      const result = apply(original, self, given);
      try {
        hook(self, given, result);
      } catch {
        // The page's call must succeed whatever becomes of the recording.
      }
      return result;
    },
  });
  defineProperty(type.prototype, name, descriptor);
}

function sheetChanged(sheet, kind = "stale", text = "") {
  if (sheet?.ownerNode) tell(sheet.ownerNode, kind, text);
  else if (adopted.has(sheet)) tell(document, "stale");
}

after(CSSStyleSheet, "insertRule", (sheet, [rule], index) => sheetChanged(sheet, "insert", `${index} ${rule}`));
after(CSSStyleSheet, "deleteRule", (sheet, [index]) => sheetChanged(sheet, "delete", `${index}`));
for (const name of ["addRule", "removeRule", "replace", "replaceSync"]) {
  after(CSSStyleSheet, name, (sheet) => sheetChanged(sheet));
}
for (const name of ["insertRule", "deleteRule"]) {
  after(CSSGroupingRule, name, (rule) => sheetChanged(rule.parentStyleSheet));
}
for (const name of ["setProperty", "removeProperty"]) {
  after(CSSStyleDeclaration, name, (style) => style.parentRule && sheetChanged(style.parentRule.parentStyleSheet));
}
after(StyleSheet, "disabled", (sheet) => sheetChanged(sheet, "switched"));
after(HTMLStyleElement, "disabled", (style) => sheetChanged(style.sheet, "switched"));
for (const type of [Document, ShadowRoot]) {
  after(type, "adoptedStyleSheets", (root) => {
    for (const sheet of root.adoptedStyleSheets) adopted.add(sheet);
    tell(root.host ?? root, "stale");
  });
}

// Chrome's debugger damages a shadow root that the recorder listens to, unless this world holds it too.
// A private field keeps its wrapper alive, and the page cannot see one.
class Held extends (function (root) {
  return root;
}) {
  #held;
  static hold(root) {
    if (!(#held in root)) new Held(root);
  }
}
const { composedPath } = Event.prototype;
addEventListener(`${signal}-hold`, (event) => Held.hold(apply(composedPath, event, [])[0]), true);

// A font that a script makes is in no style sheet, and does not tell its source afterwards.
const { construct } = Reflect;
const { stringify } = JSON;
window.FontFace = FontFace.prototype.constructor = new Proxy(FontFace, {
  construct(original, given, type) {
    const font = construct(original, given, type);
    const { family, style, weight, stretch, unicodeRange } = font;
    const descriptors = { style, weight, stretch, unicodeRange };
    if (typeof given[1] === "string") tell(document, "font", stringify({ family, fontSource: given[1], descriptors }));
    return font;
  },
});

after(Element, "attachShadow", (host) => tell(host, "stale"));
for (const [type, name] of [
  [HTMLInputElement, "value"],
  [HTMLInputElement, "checked"],
  [HTMLTextAreaElement, "value"],
  [HTMLSelectElement, "value"],
  [HTMLSelectElement, "selectedIndex"],
  [HTMLOptionElement, "selected"],
]) {
  after(type, name, (field) => tell(field, "value"));
}
