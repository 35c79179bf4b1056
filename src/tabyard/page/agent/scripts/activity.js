// Tells whether a document is still at work. It only observes, from a world that the page cannot see.

const CHANGES = { subtree: true, childList: true, attributes: true, attributeOldValue: true, characterData: true };
const INPUTS = ["pointerdown", "keydown", "input", "wheel"];
const DECLARED_BUSY = "[aria-busy=true], progress:not([value]), [role=progressbar]:not([aria-valuenow])";
const STATE_ATTRIBUTE = /^data-(.+-)?(state|status)$/;
const BUSY_STATE = /^(busy|running|loading|fetching|saving|submitting)$/i;
const BUSY_CLASS = /(^|[\s_-])(loading|spinner|skeleton|busy)(\s|$)/i;
const BUSY_LABEL = /^loading\b/i;
const LIKELY_BUSY = "[aria-label^=loading i], [class*=loading i], [class*=spinner i], [class*=skeleton i], [class*=busy i]";
const BUSY_TEXT = /^\s*(\p{L}+ing( \p{L}+){0,2}|please wait) ?(…|\.\.\.)\s*$/iu;
const SEARCH_WORDS = /search|filter|query|find|look ?up|suggest|autocomplete|typeahead|(^| )q( |$)/i;
const ONLY_PAINT = /color|shadow|outline|fill|stroke|background|^(offset|computedOffset|easing|composite)$/i;
const LONGEST_TRANSITION = 1000;
const MAX_NOTED = 2000;

const listenedForTyping = new WeakSet();
// What was still changing when a wait gave up, such as a clock.
let restless = new WeakSet();
let watched = null;

// "declared" where a page says in so many words that it is busy, and "likely" where it only looks so.
function busySignOf(element) {
  const saysBusy = (name) => STATE_ATTRIBUTE.test(name) && BUSY_STATE.test(attr(element, name));
  if (matches(element, DECLARED_BUSY) || Element.prototype.getAttributeNames.call(element).some(saysBusy)) return "declared";
  const isNamedSo = BUSY_CLASS.test(attr(element, "class") ?? "") || BUSY_LABEL.test(attr(element, "aria-label") ?? "");
  return isNamedSo || (!elementCountOf(element) && BUSY_TEXT.test(element.textContent)) ? "likely" : null;
}

const lookOf = (element) => `${tagOf(element)} ${attr(element, "id")} ${attr(element, "class")}`;

function watch() {
  unwatch();
  const state = (watched = {
    mutations: 0, changes: 0, lateChange: false, changed: new Set(), ignored: new Set(), suspects: new Set(), roots: new Set(),
    typedInto: null, inputAt: 0, listening: new AbortController(), observer: new MutationObserver((records) => noteChanges(state, records)),
  });
  for (const root of everyRoot()) observeRoot(state, root);
  // A spinner that was there before, even one that is drawn again and again, says nothing of this action.
  const signs = [...state.roots].flatMap((root) => [...root.querySelectorAll(`${DECLARED_BUSY}, ${LIKELY_BUSY}`)]);
  state.standing = new Set(signs.slice(0, MAX_NOTED).filter((each) => busySignOf(each) && isShown(each)).map(lookOf));
  state.moving = new Set(animationsIn(state));
  for (const type of INPUTS) addEventListener(type, (event) => noteInput(state, event), { capture: true, passive: true, signal: state.listening.signal });
  return [...state.roots].some((root) => root.querySelector("iframe, frame"));
}

function unwatch() {
  watched?.observer.disconnect();
  watched?.listening.abort();
  watched = null;
}

function observeRoot(state, root) {
  state.roots.add(root);
  state.observer.observe(root, CHANGES);
}

function noteInput(state, event) {
  // What changed before the first input goes on by itself.
  if (!state.inputAt) [state.ignored, state.changed] = [state.changed, new Set()];
  [state.inputAt, state.lateChange] = [performance.now(), false];
  if (event.type === "input") state.typedInto = focused();
}

function noteChanges(state, records) {
  state.mutations++;
  let elementsLeft = MAX_NOTED;
  const suspect = (element) => element instanceof Element && state.suspects.size < MAX_NOTED && busySignOf(element) && state.suspects.add(element);
  for (const { type, target, addedNodes, attributeName, oldValue } of records.slice(0, MAX_NOTED)) {
    if (type === "attributes" && oldValue === attr(target, attributeName)) continue;
    const element = target instanceof CharacterData ? parentNodeOf(target) : target;
    if (attributeName !== "style") suspect(element);
    for (const added of addedNodes) {
      if (!(added instanceof Element) || elementsLeft <= 0) continue;
      for (const each of [added, ...descendantsOf(added)].slice(0, elementsLeft)) {
        elementsLeft--;
        suspect(each);
        if (rootOf(each)) for (const root of everyRoot(rootOf(each))) observeRoot(state, root);
      }
    }
    if (state.ignored.has(element) || restless.has(element)) continue;
    state.changes++;
    state.lateChange ||= type !== "attributes" && performance.now() - state.inputAt > 150;
    if (state.changed.size < MAX_NOTED) state.changed.add(element);
  }
}

const animationsIn = (state) => [...state.roots].flatMap((root) => root.getAnimations());

// One that ends soon, and that moves or reveals something. A change of colour is not worth waiting for.
function isTransition(animation) {
  const { playState, effect } = animation;
  if (playState !== "running" || !(effect.getComputedTiming().endTime <= LONGEST_TRANSITION)) return false;
  return effect.getKeyframes().some((frame) => Object.keys(frame).some((property) => !ONLY_PAINT.test(property)));
}

function activity() {
  const state = watched;
  if (!state) return null;
  const isOnScreen = (element) => isShown(element) && getComputedStyle(element).opacity !== "0";
  const signs = [...state.suspects].filter((each) => each.isConnected && !state.standing.has(lookOf(each)) && busySignOf(each) && isOnScreen(each)).map(busySignOf);
  return {
    changes: state.changes,
    isMoving: animationsIn(state).some((each) => !state.moving.has(each) && isTransition(each)),
    busy: signs.includes("declared") ? "declared" : (signs[0] ?? null),
    awaitsPause: Boolean(state.typedInto) && !state.lateChange,
  };
}

function ignoreRestless() {
  restless = new WeakSet(watched?.changed);
}

// A timer cannot be seen. So the field is judged: "search" or "listened" if it may act once typing has paused.
function debouncing() {
  const field = watched?.typedInto;
  if (!(field instanceof HTMLInputElement) || !/^(text|search|number)$/.test(field.type) || isSecret(field)) return null;
  const around = [...upFrom(field), document];
  if (!around.some((each) => listenedForTyping.has(each))) return null;
  const said = [roleOf(field), nameOf(field, "textbox"), ...["id", "name", "class", "placeholder"].map((name) => attr(field, name))].join(" ");
  if (SEARCH_WORDS.test(said) || matches(field, "[role=combobox], [aria-autocomplete], [aria-controls], :is(search, [role=search]) *")) return "search";
  return listenedForTyping.has(field) || !field.form ? "listened" : null;
}
