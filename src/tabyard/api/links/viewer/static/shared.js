// What the viewer's modules have in common.
export const root = document.documentElement;
export const byId = (id) => document.getElementById(id);
export const clamp = (value, least, most) => Math.min(Math.max(value, least), most);
export const ALT = 1, CONTROL = 2, META = 4, SHIFT = 8;
export const MAX_TEXT = 100_000;
const GAP = 4;

export function element(tag, properties) {
  return Object.assign(document.createElement(tag), properties);
}

export function iconButton(icon, label, onclick) {
  const button = element("button", { className: "icon", ariaLabel: label, onclick });
  button.append(byId("new-tab").firstElementChild.cloneNode(true));
  button.querySelector("use").setAttribute("href", `#i-${icon}`);
  return button;
}

let toastTimer;
/** With `onclick`, it has a button. */
export function toast(message, button = {}) {
  byId("toast-text").textContent = message;
  Object.assign(byId("toast-button"), { hidden: !button.onclick }, button);
  byId("toast").hidden = false;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => (byId("toast").hidden = true), button.onclick ? 20_000 : 6000);
}

export function modifiersOf(event) {
  // Windows reports AltGr as Control and Alt, and the character that it makes is no shortcut.
  const chord = event.getModifierState?.("AltGraph") ? 0 : event.altKey * ALT + event.ctrlKey * CONTROL;
  return chord + event.metaKey * META + event.shiftKey * SHIFT;
}

/** Gives the keys back to the remote page, unless that would bring up a phone's keyboard. */
export function focusPage() {
  if (!matchMedia("(pointer: coarse)").matches) byId("keys").focus({ preventScroll: true });
}

export const isWithin = ({ x, y }, [left, top, right, bottom]) => x >= left && x <= right && y >= top && y <= bottom;

/** Where a box of the remote page is, in pixels from the stage's corner. */
export function onStage([left, top, right, bottom]) {
  const picture = byId("screen").getBoundingClientRect(), stage = byId("stage").getBoundingClientRect();
  const [x, y] = [picture.x - stage.x + left * picture.width, picture.y - stage.y + top * picture.height];
  return new DOMRect(x, y, (right - left) * picture.width, (bottom - top) * picture.height);
}

/** Puts a list or a card under a box of the remote page, or over it if there is more room there. */
export function placeBeside(panel, box) {
  const field = onStage(box), { clientWidth, clientHeight } = byId("stage");
  const isAbove = field.bottom + panel.offsetHeight + GAP > clientHeight && field.top > clientHeight - field.bottom;
  const top = isAbove ? field.top - panel.offsetHeight - GAP : field.bottom + GAP;
  panel.style.left = `${clamp(field.left, GAP, clientWidth - panel.offsetWidth - GAP)}px`;
  panel.style.top = `${clamp(top, GAP, clientHeight - panel.offsetHeight - GAP)}px`;
}

export const linkPath = location.pathname.replace(/\/$/, "");
