// Focus, text and choices.

const PICKED_TYPES = words("date time datetime-local month week color range");
const isTextField = (element) =>
  element instanceof HTMLTextAreaElement ||
  element?.isContentEditable === true ||
  Boolean(element?.editContext) ||
  (element instanceof HTMLInputElement && FIELD_ROLES.has(nativeRoleOf(element)));

// A code editor takes keys through a field that is out of sight, and keeps its text elsewhere.
const relaysKeys = (field) => Boolean(field.editContext || (field instanceof HTMLTextAreaElement && standInOf(field)));

let typingInto = null;

// The element with the focus, which may be a frame.
function atFocus() {
  const element = focused() ?? document.documentElement;
  const takesText = isTextField(element) || FIELD_ROLES.has(roleOf(element)) || (matches(element, "input") && PICKED_TYPES.has(element.type));
  const mayHide = !takesText && !matches(element, "html, body"); // The focus may be in its closed shadow root.
  return { id: enter(element).id, sketch: sketch(element), isFrame: matches(element, "iframe, frame"), takesText, mayHide };
}

// The field that an element is, or is a part of, or wraps. Null if only a click can tell which that is.
function fieldOf(id) {
  const element = controlOf(id);
  const editor = element.isContentEditable ? [...upFrom(element)].find((above) => !parentOf(above)?.isContentEditable) : element;
  const isUsable = (each) => isTextField(each) && !each.readOnly && !parentOf(each)?.isContentEditable && shownSurfaceOf(each);
  const fields = (isTextField(editor) ? [editor] : descendantsOf(editor)).filter(isUsable);
  if (fields.length !== 1) return null;
  return fields[0] === element ? id : enter(fields[0]).id;
}

function kindOf(id) {
  const element = controlOf(id);
  if (element instanceof HTMLSelectElement) return "select";
  if (element instanceof HTMLInputElement && element.type === "file") return element.multiple ? "files" : "file";
  if (element instanceof HTMLInputElement && PICKED_TYPES.has(element.type)) return "picked";
  if (isTextField(element) || FIELD_ROLES.has(roleOf(element))) return "text";
  const wrapsField = Element.prototype.querySelector.call(element, "input, textarea, [contenteditable]") || rootOf(element);
  return wrapsField && !CONTROL_ROLES.has(roleOf(element)) ? "text" : "other";
}

const controlOf = (id) => (elementOf(id) instanceof HTMLLabelElement && elementOf(id).control) || elementOf(id);

function focusOn(id) {
  const element = controlOf(id);
  // A frame that lacks the focus still calls its body the active element, and an editor may be that body.
  if (element === document.body || !holds(element, focused())) element.focus?.({ preventScroll: true });
  return holds(element, focused());
}

// After a click on the field, or at the focus. Answers what is wrong, or else whether there is old text.
// `caret` is "all" to select that text, "end" to go after it, or "stay".
function beginTyping(id, caret) {
  const element = controlOf(id);
  // Some fields are stand-ins, which a click replaces with the real one.
  const standIn = isTextField(focused()) && (holds(focused(), element) || !(element?.isConnected && isShown(element) && isTextField(element)));
  if (!standIn && !(element?.isConnected && focusOn(id))) return { problem: "it does not take the keyboard's focus" };
  const field = (typingInto = focused());
  if (field.readOnly === true) return { problem: "it is read-only" };
  isSecret(field);
  if (!isTextField(field)) return { hasText: false };
  if (relaysKeys(field)) return { hasText: true, relaysKeys: true };
  if (caret === "stay") return {};
  const selection = getSelection();
  if (field.isContentEditable) selection.selectAllChildren(field);
  else field.select();
  if (caret === "end") selection.modify("move", "forward", "documentboundary");
  return { hasText: Boolean(valueOf(field, "textbox")) };
}

// Keys go wherever the focus is. It may pass to a copy that the page drew, or on to the next box of a code.
function stillTyping() {
  const now = focused();
  if (now === typingInto) return true;
  if (!isTextField(now) || now.type !== typingInto.type) return false;
  const redrawn = !typingInto.isConnected && ["id", "name"].every((name) => attr(now, name) === attr(typingInto, name));
  const full = typingInto.value?.length === typingInto.maxLength;
  const sameCode = typingInto.value?.length === 1 && holds(parentOf(parentOf(typingInto)), now) && rectOf(now).width < 100;
  if (redrawn && isSecret(typingInto)) everSecret.add(now);
  if (redrawn || full || sameCode) typingInto = now;
  return typingInto === now;
}

function fieldState(id) {
  const own = controlOf(id);
  const element = own?.isConnected && (isTextField(own) || !typingInto || !isTextField(typingInto)) ? own : typingInto;
  if (!element?.isConnected) return {};
  const [value, checked] = [shownValueOf(element, roleOf(element) || "textbox"), checkedOf(element)];
  const secret = value !== null && isSecret(element);
  return { checked, secret, relaysKeys: relaysKeys(element), value: value ?? undefined, maxLength: element.maxLength > 0 ? element.maxLength : undefined, movedOn: element !== typingInto };
}

function toggleState(id) {
  const element = controlOf(id);
  return element?.isConnected ? (checkedOf(element) ?? null) : null;
}

// The timeline takes no script's events for input, except where this says that they are the server's own.
function vouch(element, detail) {
  EventTarget.prototype.dispatchEvent.call(element, new CustomEvent(ownInput, { detail, composed: true }));
}

function announce(element) {
  vouch(element, "input");
  element.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
  element.dispatchEvent(new Event("change", { bubbles: true }));
}

// The keys that a date takes differ by locale, and a colour takes none.
function setPicked(id, text) {
  const input = (typingInto = controlOf(id));
  if (input.readOnly) return "it is read-only";
  const before = input.value;
  input.value = text;
  if (input.value.toLowerCase() === text.toLowerCase()) return void announce(input);
  input.value = before;
  const forms = { date: "2026-12-31", time: "23:59", "datetime-local": "2026-12-31T23:59", month: "2026-12", week: "2026-W52", color: "#ff8800" };
  return `it takes ${forms[input.type] ? `text like ${forms[input.type]}` : "a number within its range and step"}`;
}

function findOptions(id, wanted) {
  const select = controlOf(id);
  if (wanted.length !== 1 && !select.multiple) return { problem: "it takes exactly one option" };
  const options = [...select.options];
  const tests = [(o, text) => tidy(o.label) === tidy(text), (o, text) => o.value === text, (o, text) => tidy(o.label).toLowerCase() === tidy(text).toLowerCase()];
  const found = wanted.map((text) => tests.map((test) => options.find((option) => test(option, text))).find(Boolean));
  const missing = wanted.find((_, index) => !found[index]);
  if (missing !== undefined) return { problem: `it has no option ${quote(missing)}. It has ${cut(options.map((option) => quote(option.label, 40)).join(", "), 1500)}` };
  const disabled = found.find((option) => option.matches(":disabled"));
  return disabled ? { problem: `the option ${quote(disabled.label)} is disabled` } : { indexes: found.map((option) => option.index) };
}

// Silently choosing a neighbour lets one real arrow key make the change, which the page hears once.
function chooseNeighbour(id, index) {
  const select = controlOf(id);
  if (select.selectedIndex === index && !select.multiple) return "";
  if (select.multiple || !focusOn(id) || navigator.platform === "MacIntel" || getComputedStyle(select).appearance === "base-select") return null;
  const usable = (option) => option && !option.matches(":disabled") && getComputedStyle(option).display !== "none";
  if (!usable(select.options[index]) || select.options.length < 2) return null;
  select.selectedIndex = index ? index - 1 : 1;
  return index ? "ArrowDown" : "ArrowUp";
}

function choose(id, indexes) {
  const select = controlOf(id);
  for (const option of select.options) option.selected = indexes.includes(option.index);
  announce(select);
}

const chosen = (id) => [...(controlOf(id)?.selectedOptions ?? [])].map((option) => ({ index: option.index, label: tidy(option.label), value: option.value }));
