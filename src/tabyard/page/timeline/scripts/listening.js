// All that runs as a document loads, in a world of its own. The rest is compiled at the first input.

// A new frame hands its window on to its first real document, and this then runs there a second time.
if (Object.hasOwn(globalThis, "retired")) retired.abort();
const { signal: untilRetired } = (globalThis.retired = new AbortController());

const EVENTS = "pointerdown mousedown pointerup pointercancel drop dragend wheel keydown beforeinput input focusin submit formdata";
const report = (kind, text = "") => typeof tabyardInput === "function" && tabyardInput(`${kind} ${text}`);
let loaded;
const gestures = () => (loaded ??= loadGestures());

function hear(event) {
  try {
    gestures().hear(event);
  } catch {
    // A client would take it for an error of the page's.
  }
}

// A click may remove its frame, so the frame's element is found beforehand.
function placeFrame() {
  if (window !== top && document.body?.firstChild) report("framed");
}

// Ours are the first listeners on the window, so a page cannot stop an event short of them.
function listen() {
  const options = { capture: true, passive: true, signal: untilRetired };
  for (const type of [...EVENTS.split(" "), signal]) addEventListener(type, hear, options);
  addEventListener("DOMContentLoaded", placeFrame, options);
}

listen();
new MutationObserver(listen).observe(document, { childList: true }); // document.open() drops every listener.
globalThis.selectorOf = (element) => gestures().selectorOf(element);
