// Brings up a phone's keyboard for a field of the remote page, and keeps that field large enough and in view.
import { byId, clamp, isWithin, onStage, root } from "./shared.js";

const TAP_MS = 10_000;
const KEYBOARD_PIXELS = 100;
const LEAST_SCALE = 0.6;
const MARGIN = 12;

export function suitPhones() {
  const screen = byId("screen"), keys = byId("keys"), stage = byId("stage");
  let field = null, pressed = { x: 0, y: 0 }, tappedAt = -Infinity, isTouch = false, restingHeight = visualViewport.height;

  // A keyboard that was put away, or is of another kind, changes only when the focus arrives.
  function openKeyboard() {
    keys.blur();
    keys.inputMode = field?.input_mode ?? "text";
    keys.focus({ preventScroll: !frameElement }); // The page around a frame must scroll to it.
  }

  function zoomTo([left, top, right, bottom]) {
    const { clientWidth: room, clientHeight: height } = stage;
    const width = Math.max(room, clamp((room - 2 * MARGIN) / (right - left), LEAST_SCALE * screen.width, screen.width));
    const pictureHeight = (width * screen.height) / screen.width;
    const x = Math.max((room - (right - left) * width) / 2, MARGIN) - left * width;
    // Of a field that is too tall, the part that was tapped is shown.
    const middle = (bottom - top) * pictureHeight < height ? (top + bottom) / 2 : clamp(pressed.y, top, bottom);
    const y = height / 2 - middle * pictureHeight;
    root.style.setProperty("--typing-width", `${width}px`);
    root.style.setProperty("--typing-shift", `${clamp(x, room - width, 0)}px ${clamp(y, height - pictureHeight, 0)}px`);
  }

  function arrange() {
    const height = visualViewport.height * visualViewport.scale, hasKeys = document.activeElement === keys;
    const isCovered = isTouch && hasKeys && height < restingHeight - KEYBOARD_PIXELS;
    // Safari lays its keyboard over the page, where others shrink the page.
    root.style.setProperty("--visible-height", isCovered ? `${height}px` : "");
    if (root.toggleAttribute("data-typing", isCovered && Boolean(field))) zoomTo(field.box);
    if (isCovered) scrollTo(0, 0);
    // An input method shows its candidates beside the element that has the focus.
    const isAtPress = !field || isWithin(pressed, field.box);
    const { x, bottom } = onStage(isAtPress ? [pressed.x, pressed.y, pressed.x, pressed.y] : field.box);
    Object.assign(keys.style, { left: `${clamp(x, 0, stage.clientWidth - 1)}px`, top: `${clamp(bottom, 0, stage.clientHeight - 1)}px` });
  }

  visualViewport.addEventListener("resize", () => {
    const height = visualViewport.height * visualViewport.scale;
    restingHeight = document.activeElement === keys ? Math.max(restingHeight, height) : height;
    arrange();
  });
  screen.addEventListener("pointerdown", (event) => (isTouch = event.pointerType !== "mouse"));
  screen.addEventListener("pressed", ({ detail }) => {
    [pressed, tappedAt] = [detail, -Infinity];
    if (!isTouch) arrange();
  });
  screen.addEventListener("tapped", ({ detail }) => {
    tappedAt = performance.now();
    if (field && isWithin(detail, field.box)) openKeyboard();
  });
  byId("keyboard").addEventListener("click", () => {
    isTouch = true;
    openKeyboard();
  });
  // A desktop page is too small to work in on a phone, where every drag belongs to the page.
  byId("zoom").addEventListener("click", () => (byId("zoom").ariaPressed = root.toggleAttribute("data-zoomed")));
  byId("pan").addEventListener("input", () => screen.style.setProperty("--pan", byId("pan").value));

  return function show(state) {
    const before = field;
    field = state.field ?? null;
    if (JSON.stringify(field) === JSON.stringify(before)) return;
    const hasKeys = document.activeElement === keys, isWanted = hasKeys || performance.now() - tappedAt < TAP_MS;
    if (isTouch && !field) keys.blur();
    else if (isTouch && isWanted && (!hasKeys || field.input_mode !== keys.inputMode)) openKeyboard();
    arrange();
  };
}
