// What HTML and htmx leave undone: dialogs, copying, refusals, local times and thumbnails.
"use strict";

const THUMBNAIL_MS = 3000;
const TOAST_MS = 6000;
const toast = document.getElementById("toast");
const localTime = new Intl.DateTimeFormat(undefined, {
  month: "short", day: "numeric", hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23",
});
let toastTimer;

function say(text) {
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), TOAST_MS);
}

async function copy(button) {
  const source = document.getElementById(button.dataset.copy);
  try {
    await navigator.clipboard.writeText(source.textContent);
    button.lastChild.textContent = "Copied";
  } catch {
    // Browsers offer no clipboard over plain HTTP, so leave the text ready for the keyboard.
    getSelection().selectAllChildren(source);
    button.lastChild.textContent = "Selected";
  }
}

function closeMenus(except) {
  for (const menu of document.querySelectorAll(".menu[open]")) menu.open = menu.contains(except);
}

function showFieldsThatApply() {
  for (const group of document.querySelectorAll("fieldset[data-when]")) {
    const { value } = group.form.elements[group.dataset.when];
    group.hidden = group.disabled = !group.dataset.is.trim().split(" ").includes(value);
  }
}

document.addEventListener("change", showFieldsThatApply);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.open) {
    showFieldsThatApply();
    document.getElementById(button.dataset.open).showModal();
  }
  if (button?.dataset.copy) copy(button);
  if (button?.hasAttribute("data-close")) button.closest("dialog").close();
  closeMenus(target);
});
document.addEventListener("keydown", ({ key }) => {
  if (key !== "Escape") return;
  document.querySelector(".menu[open] summary")?.focus();
  closeMenus(null);
});
document.addEventListener("close", ({ target }) => {
  if (target.querySelector("[data-reload-on-close]")) location.reload();
}, true);

function refuse(source, message, fieldName) {
  if (source.hasAttribute("data-refresh")) return; // It asks again soon.
  const problem = source.querySelector(".problem");
  if (!problem) return say(message);
  problem.textContent = message;
  const field = fieldName && source.querySelector(`[name="${CSS.escape(fieldName)}"]`);
  field?.closest("[hidden]")?.removeAttribute("hidden");
  field?.focus();
}

document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  const ours = xhr.getResponseHeader("content-type")?.startsWith("text/plain");
  const message = ours ? xhr.responseText : `The server failed with status ${xhr.status}. Try again.`;
  refuse(elt, message, xhr.getResponseHeader("tabyard-field"));
});
document.addEventListener("htmx:sendError", ({ detail }) => refuse(detail.elt, "The server did not answer."));

// A refresh would take away what the person is selecting, typing or scrolling through.
function isOccupied() {
  const inUse = document.querySelector("dialog[open], [data-refresh] :is(input, .scroller, pre, button):focus-visible");
  const scrolled = [...document.querySelectorAll(".scroller, .timeline, .steps")].some((list) => list.scrollTop);
  return document.hidden || inUse || scrolled || !getSelection().isCollapsed;
}

document.addEventListener("htmx:beforeRequest", (event) => {
  const source = event.detail.elt;
  if (source.hasAttribute("data-refresh") && isOccupied()) event.preventDefault();
  source.querySelector(".problem")?.replaceChildren();
});

// Replacing a part with its equal could lose a click or the focus.
document.addEventListener("htmx:oobBeforeSwap", ({ detail }) => {
  if (detail.fragment.firstElementChild?.innerHTML === detail.target.innerHTML) detail.shouldSwap = false;
});

function showLocalTimes() {
  for (const time of document.querySelectorAll("time[data-local]")) {
    time.title ||= time.textContent;
    time.textContent = localTime.format(new Date(time.dateTime));
  }
}

// One at a time and only those in sight, so that a wall of browsers does not slow them down.
async function renewThumbnails() {
  for (const shown of document.querySelectorAll("img[data-thumbnail]")) {
    const { top, bottom } = shown.parentElement.getBoundingClientRect();
    if (document.hidden || !shown.isConnected || bottom < 0 || top > innerHeight) continue;
    const next = new Image();
    next.src = `${shown.dataset.thumbnail}?at=${Date.now()}`;
    try {
      await next.decode();
      Object.assign(shown, { src: next.src, hidden: false });
    } catch {
      // The browser has no picture just now, so the last one stays.
    }
  }
  setTimeout(renewThumbnails, THUMBNAIL_MS);
}

document.addEventListener("htmx:afterSwap", showLocalTimes);
showLocalTimes();
renewThumbnails();
if (toast.textContent) say(toast.textContent);
