// Turns the person's mouse, wheel and touch into messages.
import { byId, clamp, modifiersOf } from "./shared.js";

const BUTTONS = ["left", "middle", "right"];
const TAP_PIXELS = 10;

/**
 * Answers a `send` that keeps other input in order with the pointer's. The picture gets two events of its own,
 * whose detail is a point: `pressed` before any press is sent, and `tapped` after a finger's short one.
 */
export function takePointer(send) {
  const screen = byId("screen"), keys = byId("keys");
  let pendingMove = null, touched = null;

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
  const announce = (type, at) => screen.dispatchEvent(new CustomEvent(type, { detail: point(at) }));

  let held = "none";
  const mouse = (type, event, button, clicks = 0) => ({
    type, ...point(event), button, buttons: event.buttons & 31, clicks: Math.min(clicks, 3), modifiers: modifiersOf(event),
  });
  screen.addEventListener("mousedown", (event) => {
    event.preventDefault();
    announce("pressed", event);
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
        touched = down.length === 1 ? { clientX: down[0].clientX, clientY: down[0].clientY } : null;
        announce("pressed", event.changedTouches[0]);
        return sendInOrder({ type, points: down.map(finger) });
      }
      const some = down.length && type === "touchEnd";
      sendInOrder({ type, points: some ? [...event.changedTouches].map(finger) : [] });
      for (const touch of event.changedTouches) fingers.delete(touch.identifier);
      const [last] = event.changedTouches;
      const stayed = touched && Math.hypot(last.clientX - touched.clientX, last.clientY - touched.clientY) < TAP_PIXELS;
      if (type === "touchEnd" && stayed) announce("tapped", last);
    }, { passive: false });
  }
  return sendInOrder;
}
