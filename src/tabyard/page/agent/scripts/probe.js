// What the server may call. Arguments and answers are JSON text; elements are known by an entry's ID.

function where() {
  const status = performance.getEntriesByType("navigation")[0]?.responseStatus;
  const loaded = performance.getEntriesByType("navigation")[0]?.loadEventEnd;
  const age = document.readyState === "complete" ? performance.now() - (loaded ?? 0) : 0;
  return { title: cut(tidy(document.title), 300), status: status || null, parsed: document.readyState !== "loading", age };
}

function find(selector) {
  try {
    const found = selectEverywhere(selector);
    const shown = found.filter(shownSurfaceOf);
    return { shown: shown.length, all: found.length, id: found.length ? enter(shown[0] ?? found[0]).id : null };
  } catch {
    return null;
  }
}

function frames() {
  const found = selectEverywhere("iframe, frame");
  return found.filter(isShown).map((frame) => enter(frame, "iframe").id);
}

function condition(id) {
  const element = elementOf(id);
  return staleness(id) ?? { visible: Boolean(shownSurfaceOf(element)), enabled: !isDisabled(element), box: cornersOf(id) };
}

function census() {
  for (const host of closedRoots.keys()) if (!host.isConnected) closedRoots.delete(host);
  return { closedRoots: closedRoots.size, elements: document.getElementsByTagName("*").length };
}

const calls = {
  where, find, frames, condition, census, shows, comparedTexts, staleness, survey, finishSurvey, describe, readValue,
  aim, through, guard, unguard, scrollPane, scrollToElement, scrollPosition, cornersOf, frameOffset,
  kindOf, focusOn, beginTyping, stillTyping, fieldState, toggleState, setPicked, findOptions, chooseNeighbour, choose, chosen,
  atFocus, fieldOf, beginFilling, paste, copied, filledState, hideNextKey, noteFilled,
  pointedAt, inView, watchPane, planDrop, showDrop, dropPoint, isSelecting, planSelection, isSliding, missedPlace, beginDrag, dragEffect,
  hasFocus: (id) => focused() === elementOf(id),
  isMac: () => navigator.platform === "MacIntel",
  size: () => [[innerWidth, innerHeight], [visualViewport.width, visualViewport.height].map((side) => Math.round(side * visualViewport.scale))],
  sliderLevel, planSlide, approachLevel,
  expectChange, acceptChange,
  findDescribed, findNearest, findOver, findOwn, findSelected, findUnfilled,
  beginTable, stepTable, tableHasScrolled, tableLags, tableRead, endTable,
  watch, unwatch, activity, ignoreRestless, debouncing,
  unfitFor, enterSecret, enterDigit, veilAll, newLoginFields, blurField, submitLogin,
  // The scrollbars are in a picture too. Zoomed, as on a phone, they lie over the page.
  viewportSize,
  seenBoxes,
  viewportOffset: () => [visualViewport.offsetLeft, visualViewport.offsetTop],
  origin: () => self.origin,
  adoptRoots: (...roots) => roots.forEach((root) => closedRoots.set(root.host, root)),
  adoptListened: (...elements) => elements.forEach((element) => listened.add(element)),
  adoptListenedForDrops: (...elements) => elements.forEach((element) => listenedForDrops.add(element)),
  adoptListenedForTyping: (...elements) => elements.forEach((element) => listenedForTyping.add(element)),
  mutations: () => watched?.mutations,
  nextFrame: () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => resolve()))),
  hasScripts: () => document.scripts.length > 0 || document.body?.hasAttribute("onload") === true,
  isSeen: (id) => isSeen(elementOf(id)),
  images: () => [...document.images].slice(0, 1000).filter((image) => /^https?:/.test(image.src)).map((image) => ({ src: cut(image.src, 4096), alt: cut(tidy(image.alt), 300) })),
  textsOf(selector) {
    if (!find(selector)) return null;
    const found = selectEverywhere(selector);
    return found.slice(0, 1000).map(matchedTextOf);
  },
};

const lent = {
  attr, childrenOf, elementOf, enter, everyRoot, focused, isSecret, isTextField, matches, nameOf, parentOf, rectOf, roleOf, tagOf, tidy,
  generatedText, hasArea, hasWords, isOutOfSight, makesRoom, outOfFlow, placing, shareALine, showsText, sightInside, textContentOf,
};
const asJson = (answer) => JSON.stringify(answer ?? null, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));

return {
  call: async (name, json, ...nodes) => asJson(await calls[name](...JSON.parse(json), ...nodes)),
  run: async (script, json) => asJson(await script(lent, JSON.parse(json))),
  node: (id) => (id ? controlOf(id) : document),
};
