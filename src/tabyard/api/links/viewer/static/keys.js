// Turns the person's keys, input method and on-screen keyboard into messages.
import { ALT, MAX_TEXT, byId, modifiersOf, toast } from "./shared.js";

const V = 86, COMPOSING = 229;
// An on-screen keyboard names no keys, only their effects.
const EFFECTS = {
  deleteContentBackward: ["Backspace", 8],
  deleteWordBackward: ["Backspace", 8],
  deleteContentForward: ["Delete", 46],
  insertLineBreak: ["Enter", 13],
  insertParagraph: ["Enter", 13],
};

export function takeKeys(send) {
  const keys = byId("keys"), down = new Map();
  let isComposing = false;

  function stroke(type, event) {
    let modifiers = modifiersOf(event);
    if (event.key.length === 1 && event.key > "~") modifiers &= ~ALT; // A Mac's Option key makes characters.
    const { key, code, location, repeat } = event;
    return { type, key, code, key_code: event.keyCode & 255, location, repeat, modifiers };
  }
  keys.addEventListener("keydown", (event) => {
    if (event.isComposing || event.keyCode === COMPOSING || ["Dead", "Process", "Unidentified"].includes(event.key)) return;
    const shortcut = (event.ctrlKey || event.metaKey) && !event.altKey;
    // Left alone, these become a paste event that holds the person's own clipboard.
    if ((shortcut && event.keyCode === V) || (event.shiftKey && event.key === "Insert")) return;
    event.preventDefault();
    if (event.shiftKey && event.key === "Escape") return keys.blur();
    down.set(event.code, stroke("keyUp", event));
    send(stroke("keyDown", event));
  });
  keys.addEventListener("keyup", (event) => {
    if (down.delete(event.code)) send(stroke("keyUp", event));
  });
  keys.addEventListener("blur", () => {
    for (const release of down.values()) send({ ...release, modifiers: 0 });
    down.clear();
  });

  function press(key, code, key_code) {
    for (const type of ["keyDown", "keyUp"]) send({ type, key, code, key_code });
  }
  function sendText(type, text) {
    if (text.length > MAX_TEXT) return toast(`At most ${MAX_TEXT.toLocaleString()} characters can be entered at once.`);
    send({ type, text: text.toWellFormed() });
  }
  keys.addEventListener("compositionstart", () => (isComposing = true));
  keys.addEventListener("compositionupdate", (event) => sendText("compose", event.data));
  keys.addEventListener("compositionend", (event) => {
    isComposing = false;
    sendText(event.data ? "text" : "compose", event.data);
    keys.value = "";
  });
  // A word that was still being composed would be finished in the field that the press leads to.
  byId("screen").addEventListener("pressed", () => {
    if (!isComposing) return;
    keys.blur();
    keys.focus({ preventScroll: true });
  });
  keys.addEventListener("beforeinput", (event) => {
    if (event.isComposing || event.inputType.includes("Composition")) return;
    event.preventDefault();
    const [key, keyCode] = EFFECTS[event.inputType] ?? [];
    if (key) press(key, key, keyCode);
    // The boxes of a code, a date and a select all listen for keys, and not for text.
    else if (/^[a-z\d ]$/i.test(event.data ?? "")) press(event.data, "", event.data.toUpperCase().charCodeAt(0));
    else if (event.data) sendText("text", event.data);
  });
}
