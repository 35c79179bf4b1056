// What the server may call. Arguments and answers are JSON text; elements are known by an entry's ID.

let mutations = 0;
const observer = new MutationObserver(() => mutations++);

function where() {
  const status = performance.getEntriesByType("navigation")[0]?.responseStatus;
  const loaded = performance.getEntriesByType("navigation")[0]?.loadEventEnd;
  const age = document.readyState === "complete" ? performance.now() - (loaded ?? 0) : 0;
  return { title: cut(tidy(document.title), 300), status: status || null, parsed: document.readyState !== "loading", age };
}

function find(selector) {
  try {
    const found = [...everyRoot()].flatMap((root) => [...root.querySelectorAll(selector)]);
    const shown = found.filter(shownSurfaceOf);
    return { shown: shown.length, all: found.length, id: found.length ? enter(shown[0] ?? found[0]).id : null };
  } catch {
    return null;
  }
}

function frames() {
  const found = [...everyRoot()].flatMap((root) => [...root.querySelectorAll("iframe, frame")]);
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

function readableText(limit) {
  const text = textIn(document.body ?? document.documentElement, { limit });
  return text.slice(0, limit).replace(/ *\n[ \n]*/g, "\n").replace(/ +/g, " ").trim();
}

const calls = {
  where, find, frames, condition, census, readableText, staleness, survey, describe,
  aim, through, guard, unguard, scrollPane, scrollToElement, scrollPosition, cornersOf, frameOffset,
  kindOf, focusOn, beginTyping, stillTyping, fieldState, toggleState, setPicked, findOptions, chooseNeighbour, choose, chosen,
  expectChange, acceptChange,
  unfitFor, enterSecret, enterDigit, veilAll, newLoginFields, blurField, submitLogin,
  origin: () => self.origin,
  adoptRoots: (...roots) => roots.forEach((root) => closedRoots.set(root.host, root)),
  adoptListened: (...elements) => elements.forEach((element) => listened.add(element)),
  nextFrame: () => new Promise((resolve) => requestAnimationFrame(() => requestAnimationFrame(() => resolve()))),
  watch: () => observer.observe(document, { subtree: true, childList: true, attributes: true, characterData: true }),
  unwatch: () => observer.disconnect(),
  mutations: () => mutations,
  shows: (text) => tidy(readableText(4_000_000)).includes(tidy(text)),
  images: () => [...document.images].slice(0, 1000).filter((image) => /^https?:/.test(image.src)).map((image) => ({ src: cut(image.src, 4096), alt: cut(tidy(image.alt), 300) })),
  textsOf(selector) {
    if (!find(selector)) return null;
    const found = [...everyRoot()].flatMap((root) => [...root.querySelectorAll(selector)]);
    return found.slice(0, 1000).map((element) => tidy(textIn(element, { limit: 10_000 })));
  },
};

return {
  async call(name, json, ...nodes) {
    const answer = await calls[name](...JSON.parse(json), ...nodes);
    return JSON.stringify(answer ?? null, (_, value) => (typeof value === "string" ? value.toWellFormed() : value));
  },
  node: (id) => (id ? controlOf(id) : document),
};
