// Fields that hold a credential. The server sends a secret only to a document of that secret's own origin.

const TYPED_TYPES = words("text email tel number password search url");
const veiled = new Set();
const knownSecrets = new Set();
let veilWatcher = null;

function unfitFor(id, part) {
  const field = controlOf(id);
  if (!(field instanceof HTMLInputElement) || !field.isConnected || !TYPED_TYPES.has(field.type)) return "it is not a text input";
  if (part === "password" && field.type !== "password") return "it is not a password field";
  return field.readOnly || field.disabled ? "it is read-only" : null;
}

// The checks and the insertion share one task, so the page can change nothing between them.
function enterSecret(id, part, text) {
  const field = controlOf(id);
  field?.focus?.({ preventScroll: true });
  field?.select?.();
  const problem = unfitFor(id, part);
  if (problem) return problem;
  if (focused() !== field) return "it does not take the keyboard's focus";
  if (field.maxLength >= 0 && field.maxLength < text.length) return "its maxlength is too short";
  typingInto = field;
  if (part === "password") knownSecrets.add(text);
  if (part !== "username") veil(field);
  return insert(text);
}

function enterDigit(digit) {
  const box = typingInto;
  if (!stillTyping() || !(typingInto instanceof HTMLInputElement)) return "the page moved the focus away";
  if (typingInto !== box) typingInto.select();
  veil(typingInto);
  return insert(digit);
}

function insert(text) {
  const field = typingInto;
  vouch(field, veiled.has(field) ? "secret" : "input");
  if (!Document.prototype.execCommand.call(document, "insertText", false, text)) return "the page refused the text";
  // Some forms enable their button, or move to a code's next box, only as a key comes up.
  field.dispatchEvent(new KeyboardEvent("keyup", { key: text.length === 1 ? text : "Unidentified", bubbles: true, composed: true }));
}

function veil(element) {
  veiled.add(element);
  everSecret.add(element);
  if (element.style?.getPropertyValue("-webkit-text-security") !== "disc") {
    element.style?.setProperty("-webkit-text-security", "disc", "important");
  }
  if (veilWatcher) return;
  // A page reveals a password by changing the field's type, or by putting a new field in its place.
  veilWatcher = new MutationObserver(() => veilCopies(document.querySelectorAll("input, textarea")));
  veilWatcher.observe(document, { subtree: true, childList: true, attributeFilter: ["type", "style", "class", "hidden"] });
  for (const type of ["copy", "cut", "dragstart"]) {
    addEventListener(type, (event) => veiled.has(focused()) && (event.preventDefault(), event.stopImmediatePropagation()), true);
  }
  // An edit replaces the whole password. Otherwise the page could echo a near copy, which no mask would match.
  addEventListener("beforeinput", () => veiled.has(focused()) && holdsSecret(focused().value) && focused().select(), true);
}

const holdsSecret = (text) => typeof text === "string" && [...knownSecrets].some((secret) => text.includes(secret));

function veilCopies(fields) {
  for (const element of veiled) element.isConnected ? veil(element) : veiled.delete(element);
  for (const field of fields) if (holdsSecret(field.value)) veil(field);
}

function veilAll(secrets) {
  for (const secret of secrets) knownSecrets.add(secret).add(encodeURIComponent(secret));
  for (const root of everyRoot()) {
    veilCopies(root.querySelectorAll("input, textarea"));
    const texts = Document.prototype.createTreeWalker.call(document, root, NodeFilter.SHOW_TEXT);
    while (texts.nextNode()) {
      const around = holdsSecret(texts.currentNode.data) && parentOf(texts.currentNode);
      if (around) around.style?.setProperty("-webkit-text-security", "disc", "important");
    }
  }
}
