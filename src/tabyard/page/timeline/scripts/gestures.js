// Turns a document's events into what was done to it. A gesture is reported as it begins, ahead of what it
// causes, and again under the same ID as it turns out to be more: a click that was a drag, or a longer text.
//
// A page can cause trusted `input`, `change`, `click` and `scroll` events, so none of those is enough alone.

const MAX_VALUE = 2000;
const MAX_VALUES = 100;
const DRAG_PIXELS = 8;
const SAME_GESTURE_MS = 2000;
const MAX_SCRIPTED_A_SECOND = 50;
const BUTTONS = ["left", "middle", "right"];
const MODIFIERS = { Alt: "altKey", Control: "ctrlKey", Meta: "metaKey", Shift: "shiftKey" };
const SILENT_KEYS = words("Alt AltGraph Control Meta Shift CapsLock NumLock Dead Process Unidentified");
const PICKED = "input:is([type=date], [type=time], [type=datetime-local], [type=month], [type=week], [type=color], [type=range])";
const TOGGLE = "input:is([type=checkbox], [type=radio])";

let [last, beforeLast, pressed, editing, vouched, ownKey] = [];
let [gestures, scripted] = [0, { since: 0, count: 0 }];

const hitBy = (event) => event.composedPath().find((node) => node instanceof Element);
const modifiersOf = (event) => Object.keys(MODIFIERS).filter((name) => event[MODIFIERS[name]]);
const isFresh = (gesture) => gesture && performance.now() - gesture.at < SAME_GESTURE_MS;
const takesText = (element) =>
  element.isContentEditable === true || element instanceof HTMLTextAreaElement || (element instanceof HTMLInputElement && TEXT_TYPE.test(element.type));

function send(gesture, input, notes = {}) {
  Object.assign(gesture, { input, at: performance.now() });
  const message = { id: gesture.id, target: gesture.target, input, ...notes };
  report("input", JSON.stringify(message, (_, value) => (typeof value === "string" ? value.toWellFormed() : value)));
}

function begin(element, surface) {
  const isPage = !element || element === document.body || element === document.documentElement;
  [beforeLast, last] = [last, { id: ++gestures, element, target: isPage ? undefined : targetOf(element, surface) }];
  return last;
}

// Takes back the last gesture, which was only a part of the one before.
function withdraw() {
  report("withdraw", `${last.id}`);
  [last, beforeLast] = [beforeLast, undefined];
}

const lastWas = (element, ...types) => last?.element === element && types.includes(last?.input.type);

function pointerdown(event) {
  const hit = hitBy(event);
  if (!hit || !BUTTONS[event.button]) return;
  const [x, y, modifiers] = [Math.round(event.clientX), Math.round(event.clientY), modifiersOf(event)];
  const input = { type: "click", x, y, button: BUTTONS[event.button], clickCount: 1, modifiers: modifiers.length ? modifiers : undefined };
  pressed = begin(controlAt(hit), hit);
  pressed.target ??= targetOf(hit);
  send(pressed, input, { open: "held" });
}

function mousedown({ detail }) {
  if (detail < 2 || last !== pressed || beforeLast?.element !== last?.element || beforeLast?.input.type !== "click") return;
  withdraw();
  send((pressed = last), { ...last.input, clickCount: detail }, { open: "held" });
}

function released(event) {
  const gesture = pressed;
  // The pointer is cancelled as the browser takes over a drag, which then ends with an event of its own.
  if (event.type === "pointercancel" && event.pointerType === "mouse") return;
  pressed = undefined;
  if (gesture?.input.type !== "click") return;
  if (event.type === "pointercancel") return send(gesture, { type: "scroll" });
  const { x, y, modifiers } = gesture.input;
  if (Math.hypot(event.clientX - x, event.clientY - y) < DRAG_PIXELS) return report("released");
  const under = [hitBy(event), ...document.elementsFromPoint(event.clientX, event.clientY)];
  const end = under.find((each) => each && !holds(gesture.element, each));
  const staysWithin = event.type === "pointerup" && holds(gesture.element, hitBy(event)) && matches(gesture.element, "a, button");
  if (staysWithin) report("released");
  else send(gesture, { type: "drag", x, y, modifiers, to: end && targetOf(controlAt(end)) });
}

function keydown(event) {
  const [element, { key }] = [hitBy(event), event];
  if (!element || SILENT_KEYS.has(key)) return;
  if (isFresh(ownKey)) return void (ownKey = undefined);
  const modifiers = modifiersOf(event);
  const isCharacter = [...key].length === 1 && !event.metaKey && (!event.ctrlKey || event.altKey);
  const isEdit = isCharacter || key === "Backspace" || key === "Delete";
  if (isEdit && (takesText(element) || matches(element, `select, ${PICKED}`))) return;
  // Characters in a row may be a password, typed into a canvas or a closed shadow root.
  if (isEdit && last?.element === element && last.isCharacters && isFresh(last)) {
    return send(last, { type: "type", secret: true }, { open: "typing" });
  }
  const held = modifiers.filter((name) => !(isCharacter && name === "Shift"));
  const gesture = Object.assign(begin(element), { isCharacters: isCharacter && key !== " " });
  const input = { type: "press", value: key === " " ? "Space" : key, modifiers: held.length ? held : undefined };
  send(gesture, input, { open: gesture.isCharacters ? "typing" : undefined });
}

function beforeinput(event) {
  editing = hitBy(event);
  // The key that broke the line or pasted is a part of the typing.
  const isByKey = /^insert(LineBreak|Paragraph|FromPaste)$/.test(event.inputType) && !(editing instanceof HTMLInputElement);
  if (isByKey && lastWas(editing, "press") && isFresh(last)) withdraw();
  // A rich editor makes the edit itself, and no `input` follows.
  setTimeout(() => {
    if (editing && event.defaultPrevented && takesText(editing)) typed(editing, { open: "typing" });
    editing = undefined;
  });
}

function typed(field, notes, text = typedValueOf(field)) {
  const secret = noticeSecret(field);
  const goesOn = lastWas(field, "type") || (lastWas(field, "press", "click") && matches(field, PICKED) && isFresh(last) && !notes.scripted);
  const value = secret ? undefined : cut(text ?? "", MAX_VALUE);
  send(goesOn ? last : begin(field), { type: "type", value, secret: secret || undefined }, notes);
}

// Nothing says what kind of field is inside a closed shadow root, so its text counts as a secret.
function typedUnseen(host, { data, inputType }) {
  const gesture = lastWas(host, "type", "press") ? last : begin(host);
  const before = gesture.text ?? "";
  gesture.text = inputType === "deleteContentBackward" ? before.slice(0, -1) : before + (data ?? "");
  noticeText(gesture, gesture.text);
  send(gesture, { type: "type", secret: true }, { open: "typing" });
}

function chose(field, notes) {
  const isFile = field.type === "file";
  const options = [...(isFile ? field.files : field.selectedOptions)].slice(0, MAX_VALUES);
  const values = options.map((each) => cut(isFile ? each.name : tidy(each.label), MAX_TARGET_NAME));
  if (notes.scripted) notes.scripted = isFile ? { field: "file", values } : { field: "select", values: [...values, ...options.map((each) => each.value)] };
  // The click or key that opened the list is a part of the choice. Escape closes it in the live view.
  while (!isFile && lastWas(field, "press") && beforeLast?.element === field) withdraw();
  const goesOn = !notes.scripted && lastWas(field, "click", "press");
  send(goesOn ? last : begin(field), { type: isFile ? "upload" : "select", values }, notes);
}

function toggled(box) {
  const isByArrow = box.type === "radio" && last?.element?.name === box.name && last.input.value?.startsWith("Arrow");
  if (!(lastWas(box, "click", "press") || isByArrow) || (isByArrow && !isFresh(last))) return;
  if (isByArrow) Object.assign(last, { element: box, target: targetOf(box) });
  send(last, { type: "check", checked: box.checked });
}

// A client's script runs as if a person had just acted. The server checks that a client did send one.
function mayBeClients() {
  if (performance.now() - scripted.since > 1000) scripted = { since: performance.now(), count: 0 };
  return navigator.userActivation.isActive && ++scripted.count <= MAX_SCRIPTED_A_SECOND;
}

function input(event) {
  const field = hitBy(event);
  if (!field) return;
  const [isOurs, isEdit] = [field === vouched, event.isTrusted && field === editing];
  if (isOurs) vouched = undefined;
  if (isEdit) editing = undefined;
  const [isList, isText] = [matches(field, "select, input[type=file]"), takesText(field)];
  if (matches(field, TOGGLE)) {
    if (event.isTrusted) toggled(field);
  } else if (isEdit && !isText) {
    typedUnseen(field, event);
  } else if (isList || isText || matches(field, PICKED)) {
    const isReal = isOurs || isEdit || (event.isTrusted && !isText);
    if (!isReal && (noticeSecret(field), !mayBeClients())) return;
    if (isList) chose(field, isReal ? {} : { scripted: true });
    else typed(field, isReal ? { open: "typing" } : { scripted: { field: isText ? "text" : "picked", values: [field.value ?? ""] } });
  }
}

function scrolled(pane, x, y) {
  const element = pane === document.scrollingElement || pane === document.body ? undefined : pane;
  const goesOn = lastWas(element, "scroll") && isFresh(last);
  const so = goesOn ? last.input : {};
  send(goesOn ? last : begin(element), { type: "scroll", x: Math.round((so.x ?? 0) + x), y: Math.round((so.y ?? 0) + y) }, { open: "typing" });
}

// The server's own scripts say what they are about to do.
function own(event) {
  const [element, [type, x, y]] = [hitBy(event), event.detail.split(" ")];
  if (type === "scroll") scrolled(element, Number(x), Number(y));
  else if (type === "click") send(begin(element), { type, button: "left", clickCount: 1 });
  else if (type === "key") ownKey = { at: performance.now() };
  else if (type === "filled") typed(element, { open: "typing" }, event.detail.slice("filled ".length));
  else vouched = element;
  if (type === "secret") secretFields.add(element);
}

// A password that a script put in its field, or that is about to be swapped for a text field.
function lookForPasswords(event) {
  for (const root of new Set([document, Node.prototype.getRootNode.call(hitBy(event) ?? document)])) noticePasswordsIn(root);
}

const TRUSTED = {
  pointerdown, mousedown, keydown, beforeinput,
  pointerup: released, pointercancel: released, drop: released, dragend: released,
  wheel: (event) => scrolled(paneAt(hitBy(event)), event.deltaX, event.deltaY),
};

return {
  selectorOf,
  hear(event) {
    if (/^(pointerdown|keydown|focusin|formdata|submit)$/.test(event.type)) lookForPasswords(event);
    if (event.type === "input") input(event);
    else if (event.type === signal) own(event);
    else if (event.isTrusted) TRUSTED[event.type]?.(event);
  },
};
