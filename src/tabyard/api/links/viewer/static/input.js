// Turns the person's mouse, touch, keys, paste and input method into messages.
import { byId, toast } from "./shared.js";

const MAX_TEXT = 100_000;
const BUTTONS = ["left", "middle", "right"];
const ALT = 1, CONTROL = 2, META = 4, SHIFT = 8;
const clamp = (value, least, most) => Math.min(Math.max(value, least), most);

/** Where the person last pressed, measured from the stage's corner. */
export const lastPress = { x: 24, y: 24 };

function modifiersOf(event) {
  // Windows reports AltGr as Control and Alt, and the character that it makes is no shortcut.
  const chord = event.getModifierState?.("AltGraph") ? 0 : event.altKey * ALT + event.ctrlKey * CONTROL;
  return chord + event.metaKey * META + event.shiftKey * SHIFT;
}

export function takeInput(send) {
  const screen = byId("screen"), keys = byId("keys");
  let pendingMove = null;

  function flush() {
    if (pendingMove) send(pendingMove);
    pendingMove = null;
  }
  function sendInOrder(message) {
    flush();
    send(message);
  }
  function move(message) {
    if (!pendingMove) requestAnimationFrame(flush);
    pendingMove = message;
  }
  function point(event) {
    const box = screen.getBoundingClientRect();
    return {
      x: clamp((event.clientX - box.left) / box.width, 0, 1),
      y: clamp((event.clientY - box.top) / box.height, 0, 1),
    };
  }
  function notePress(event) {
    const stage = screen.parentElement.getBoundingClientRect();
    Object.assign(lastPress, { x: event.clientX - stage.left, y: event.clientY - stage.top });
    // An input method shows its candidates beside the field that has the focus.
    Object.assign(keys.style, { left: `${lastPress.x}px`, top: `${lastPress.y}px` });
  }

  let held = "none";
  const mouse = (type, event, button, clicks = 0) => ({
    type, ...point(event), button, buttons: event.buttons & 31, clicks: Math.min(clicks, 3), modifiers: modifiersOf(event),
  });
  screen.addEventListener("mousedown", (event) => {
    event.preventDefault();
    notePress(event);
    keys.focus({ preventScroll: true });
    held = BUTTONS[event.button] ?? "none";
    if (held !== "none") sendInOrder(mouse("mousePressed", event, held, event.detail));
  });
  addEventListener("mouseup", (event) => {
    if (held !== "none") sendInOrder(mouse("mouseReleased", event, BUTTONS[event.button] ?? held, event.detail));
    if (!event.buttons) held = "none";
  });
  addEventListener("mousemove", (event) => {
    if (event.target === screen || held !== "none") move(mouse("mouseMoved", event, held));
  });
  screen.addEventListener("contextmenu", (event) => event.preventDefault());
  screen.addEventListener("wheel", (event) => {
    event.preventDefault();
    const unit = [1, 40, screen.height][event.deltaMode];
    const [dx, dy] = [event.deltaX, event.deltaY].map((delta) => clamp(delta * unit, -100_000, 100_000));
    sendInOrder({ type: "mouseWheel", ...point(event), dx, dy, modifiers: modifiersOf(event) });
  }, { passive: false });

  // Some phones number their touches in the millions.
  const fingers = new Map();
  function finger(touch) {
    if (!fingers.has(touch.identifier)) {
      let id = 0;
      while ([...fingers.values()].includes(id)) id++;
      fingers.set(touch.identifier, id);
    }
    return { id: fingers.get(touch.identifier), ...point(touch) };
  }
  for (const type of ["touchStart", "touchMove", "touchEnd", "touchCancel"]) {
    screen.addEventListener(type.toLowerCase(), (event) => {
      event.preventDefault();
      const down = [...event.targetTouches].slice(0, 10);
      if (type === "touchMove") return move({ type, points: down.map(finger) });
      if (type === "touchStart") {
        notePress(event.changedTouches[0]);
        return sendInOrder({ type, points: down.map(finger) });
      }
      const some = down.length && type === "touchEnd";
      sendInOrder({ type, points: some ? [...event.changedTouches].map(finger) : [] });
      for (const touch of event.changedTouches) fingers.delete(touch.identifier);
    }, { passive: false });
  }

  const down = new Map();
  function stroke(type, event) {
    let modifiers = modifiersOf(event);
    if (event.key.length === 1 && event.key > "~") modifiers &= ~ALT; // A Mac's Option key makes characters.
    const { key, code, location, repeat } = event;
    return { type, key, code, key_code: event.keyCode & 255, location, repeat, modifiers };
  }
  keys.addEventListener("keydown", (event) => {
    if (event.isComposing || event.keyCode === 229 || ["Dead", "Process", "Unidentified"].includes(event.key)) return;
    const shortcut = (event.ctrlKey || event.metaKey) && !event.altKey;
    // Left alone, these become a paste event that holds the person's own clipboard.
    if ((shortcut && event.keyCode === 86) || (event.shiftKey && event.key === "Insert")) return;
    event.preventDefault();
    if (event.shiftKey && event.key === "Escape") return keys.blur();
    down.set(event.code, stroke("keyUp", event));
    sendInOrder(stroke("keyDown", event));
  });
  keys.addEventListener("keyup", (event) => {
    if (down.delete(event.code)) sendInOrder(stroke("keyUp", event));
  });
  keys.addEventListener("blur", () => {
    for (const release of down.values()) sendInOrder({ ...release, modifiers: 0 });
    down.clear();
  });

  function sendText(type, text) {
    if (text.length > MAX_TEXT) return toast(`At most ${MAX_TEXT.toLocaleString()} characters can be pasted at once.`);
    sendInOrder({ type, text: text.toWellFormed() });
  }
  keys.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    if (text) sendText("text", text);
  });
  keys.addEventListener("compositionupdate", (event) => sendText("compose", event.data));
  keys.addEventListener("compositionend", (event) => {
    sendText(event.data ? "text" : "compose", event.data);
    keys.value = "";
  });
  // An on-screen keyboard names no keys, only their effects.
  const EFFECTS = { deleteContentBackward: ["Backspace", 8], insertLineBreak: ["Enter", 13] };
  keys.addEventListener("beforeinput", (event) => {
    if (event.isComposing || event.inputType.includes("Composition")) return;
    event.preventDefault();
    const [key, key_code] = EFFECTS[event.inputType] ?? [];
    if (key) for (const type of ["keyDown", "keyUp"]) sendInOrder({ type, key, code: key, key_code });
    else if (event.data) sendText("text", event.data);
  });
  byId("keyboard").addEventListener("click", () => keys.focus({ preventScroll: true }));
}
