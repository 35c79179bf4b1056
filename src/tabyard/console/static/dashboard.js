// What HTML and htmx leave undone: dialogs, copying, refusals, local times and thumbnails.
"use strict";

const THUMBNAIL_MS = 3000;
const TOAST_MS = 6000;
const TOAST_MS_PER_CHARACTER = 70;
const COPIED_MS = 2000;
const toast = document.getElementById("toast");
const CLOCK = { hour: "2-digit", minute: "2-digit", second: "2-digit", hourCycle: "h23" };
const timeOfDay = new Intl.DateTimeFormat(undefined, CLOCK);
const localTime = new Intl.DateTimeFormat(undefined, { month: "short", day: "numeric", ...CLOCK });
let toastTimer;

function say(text) {
  toast.textContent = text;
  clearTimeout(toastTimer);
  toastTimer = setTimeout(() => toast.replaceChildren(), Math.max(TOAST_MS, text.length * TOAST_MS_PER_CHARACTER));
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
  setTimeout(() => (button.lastChild.textContent = "Copy"), COPIED_MS);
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

// What was typed and then cancelled must not be sent by the next use.
function clearForm(dialog) {
  dialog.querySelector("form")?.reset();
  dialog.querySelector(".problem")?.replaceChildren();
  showFieldsThatApply();
}

// A profile brings its own credential, and takes it away again. One that was chosen by hand stays otherwise.
function preselectCredential({ target }) {
  const credentials = target.form?.elements.credential_ids;
  if (!credentials) return;
  if (target === credentials) delete credentials.dataset.preselected;
  if (target.name !== "profile_id") return;
  const bound = target.selectedOptions[0].dataset.credential ?? "";
  if (bound || credentials.dataset.preselected) credentials.value = credentials.dataset.preselected = bound;
}

document.addEventListener("change", showFieldsThatApply);
document.addEventListener("change", preselectCredential);
document.addEventListener("click", ({ target }) => {
  const button = target.closest("button");
  if (button?.dataset.open) {
    const dialog = document.getElementById(button.dataset.open);
    clearForm(dialog); // A browser may have filled it, or put back what it held before a reload.
    dialog.showModal();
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
  else if (!target.open) clearForm(target);
}, true);

function refuse(source, message, fieldName) {
  if (source.hasAttribute("data-refresh")) return; // It asks again soon.
  const problem = source.querySelector(".problem");
  if (!problem || source.closest("dialog:not([open])")) return say(message);
  problem.textContent = message;
  const field = fieldName && source.querySelector(`[name="${CSS.escape(fieldName)}"]`);
  field?.closest("[hidden]")?.removeAttribute("hidden");
  field?.focus();
  problem.scrollIntoView({ block: "nearest" });
}

document.addEventListener("htmx:responseError", ({ detail: { elt, xhr } }) => {
  const ours = xhr.getResponseHeader("content-type")?.startsWith("text/plain");
  const message = ours ? xhr.responseText : `The server failed with status ${xhr.status}. Try again.`;
  refuse(elt, message, xhr.getResponseHeader("tabyard-field"));
});
document.addEventListener("htmx:sendError", ({ detail }) => refuse(detail.elt, "The server did not answer."));

document.addEventListener("htmx:beforeRequest", ({ detail }) => detail.elt.querySelector(".problem")?.replaceChildren());

document.addEventListener("htmx:configRequest", ({ detail: { elt, formData } }) => {
  if (!elt.matches("form")) return;
  // The server never saw the fragment of the link that led to signing in.
  if (formData.get("next")) formData.set("next", formData.get("next") + location.hash);
  // The server takes far more in a file than in a field.
  for (const { name, value } of elt.querySelectorAll("[data-as-file]")) formData.set(name, new File([value], name));
});

function showLocalTimes(within = document) {
  for (const time of within.querySelectorAll("time[data-local]:not([title])")) {
    time.title = time.textContent;
    time.textContent = (time.dataset.local === "time" ? timeOfDay : localTime).format(new Date(time.dateTime));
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

document.addEventListener("htmx:afterSwap", () => {
  showLocalTimes();
  // A secret is shown only once, so it must be seen even if its dialog was closed while it was being made.
  document.querySelector("dialog:not([open]):has([data-reload-on-close])")?.showModal();
});
showLocalTimes();
renewThumbnails();
if (toast.textContent) say(toast.textContent);
