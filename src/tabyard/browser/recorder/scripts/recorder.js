// Records one document while its tab is the one that the recording shows.
const [FULL_SNAPSHOT, INCREMENTAL, META] = [2, 3, 4];
const [MUTATION, STYLE_RULE, FONT] = [0, 8, 10];
const MAX_MESSAGE_LENGTH = 16_000_000;
const BATCH_LENGTH = 500_000;
const SLOW_LOAD_MS = 700;
const STALE_MS = 250;
const USES = ["pointerdown", "keydown", "input", "wheel"];
const OPTIONS = {
  emit,
  recordCrossOriginIframes: true,
  maskInputOptions: MASKED_TYPES,
  maskInputFn: maskInput,
  slimDOMOptions: { script: true, comment: true, headFavicon: true, headMetaVerification: true },
  sampling: { mousemove: 50, mousemoveCallback: 200 },
  errorHandler: () => true,
};

let record, stop, root, staleTimer, blankWatcher;
let [announced, retired, snapshotMs] = [false, false, 0];
let batch = { kind: "events", lines: [], length: 0 };

// Events leave before the task ends, because a navigation gives no later chance.
function emit({ timestamp, ...event }) {
  if (event.type === META) {
    flush();
    batch.kind = "snapshot";
    Object.assign(event.data, { tabId, scrollbars: !navigator.maxTouchPoints });
  }
  const line = JSON.stringify(event);
  if (line.length > MAX_MESSAGE_LENGTH) return tooLarge(event);
  if (line.includes('"tagName":"canvas"')) queueMicrotask(() => canvasesWritten(line));
  if (batch.lines.push(line) === 1) queueMicrotask(flush);
  if ((batch.length += line.length) > BATCH_LENGTH) flush();
}

function tooLarge({ type }) {
  if (type !== FULL_SNAPSHOT) return;
  const text = { type: 3, id: 4, textContent: "This page is too large to record." };
  const element = (id, tagName, child) => ({ type: 2, id, tagName, attributes: {}, childNodes: [child] });
  const node = { type: 0, id: 1, childNodes: [element(2, "html", element(3, "body", text))] };
  emit({ type, data: { node, initialOffset: { left: 0, top: 0 } } });
  queueMicrotask(retire);
}

function flush() {
  const { kind, lines } = batch;
  batch = { kind: "events", lines: [], length: 0 };
  if (lines.length) report(kind, lines.join("\n"));
}

const change = (source, data) => emit({ type: INCREMENTAL, data: { source, ...data } });
const isBlank = () => location.href === "about:blank" && !document.body?.hasChildNodes();

function snapshot() {
  if (retired || !document.documentElement || location.pathname.endsWith(unseenPath)) return;
  const began = performance.now();
  staleTimer = clearTimeout(staleTimer);
  blankWatcher?.disconnect();
  noticePasswordsIn(document);
  announced = true;
  if (stop) {
    record.takeFullSnapshot();
  } else {
    if (!record) {
      shapeWorld(emit);
      shapeSheets();
      record = loadRrweb({}, {}).record;
    }
    // rrweb would wait for a page that never finishes loading.
    Object.defineProperty(document, "readyState", { value: "complete", configurable: true });
    stop = record(OPTIONS);
    delete document.readyState;
  }
  document.querySelectorAll("link").forEach(inlineSheet);
  fonts.forEach(sendFont);
  snapshotMs = performance.now() - began;
}

function hide() {
  staleTimer = clearTimeout(staleTimer);
  stop?.();
  stop = null;
}

function retire() {
  retired = true;
  stopPictures();
  hide();
}

// A tab that has just loaded takes over the recording. A frame waits until its parent can place it.
function announce() {
  if (announced) return;
  if (isBlank()) {
    blankWatcher ??= new MutationObserver(announce);
    return blankWatcher.observe(document, { childList: true, subtree: true });
  }
  blankWatcher?.disconnect();
  announced = true;
  if (isTop) snapshot();
  else report("ready");
}

function used(event) {
  if (event.type === "pointerdown" || event.type === "keydown") noticePasswordsIn(document);
  if (event.type === "input") noticeSecret(event.composedPath()[0]);
  if (stop || retired || !event.isTrusted) return;
  if (isTop) return snapshot();
  announce();
  report("used");
}

function signalled(event) {
  const node = event.composedPath()[0];
  const [, kind, index, rule] = /^(\w+) (\d*) ?(.*)$/s.exec(event.detail);
  if (kind === "value") noticeSecret(node);
  if (kind === "font") return noticeFont(rule);
  if (node.sheet && kind !== "switched") editedSheets.add(node.sheet);
  // A node that rrweb has not seen yet will be read whole.
  const id = stop ? record.mirror.getId(node) : -1;
  if (id <= 0) return;
  if (kind === "value") queueMicrotask(() => stop && heard.input({ target: node, isTrusted: false }));
  else if (kind === "insert") change(STYLE_RULE, { id, adds: [{ rule, index: Number(index) }] });
  else if (kind === "delete") change(STYLE_RULE, { id, removes: [{ index: Number(index) }] });
  else staleTimer ??= setTimeout(snapshot, STALE_MS + 20 * snapshotMs);
}

function loadedPart(event) {
  loaded(event);
  inlineSheet(event.target);
  if (event.target.currentSrc && event.target.closest(".rr-block")) report("blocked", event.target.currentSrc);
}

function becameVisible() {
  if (isTop && announced && !stop && !document.hidden) snapshot();
}

// After the load event, so that a client which waits for it does not wait for the snapshot too.
const announceSoon = () => setTimeout(announce);

function watch() {
  for (const type of USES) listen.call(window, type, used, { capture: true, passive: true });
  listen.call(window, signal, signalled, true);
  listen.call(window, "load", announceSoon);
  listen.call(window, "pageshow", restored);
  listen.call(document, "load", loadedPart, true);
  listen.call(document, "visibilitychange", becameVisible);
  if (document.readyState === "complete") announceSoon();
  else setTimeout(announce, SLOW_LOAD_MS);
}

function restart() {
  hide();
  announced = false;
  watch();
}

function restored({ persisted }) {
  if (persisted) restart();
}

// document.open() drops every listener, and a document with no root cannot be recorded yet.
new MutationObserver(() => {
  if (root === document.documentElement) return;
  if (root || announced) restart();
  root = document.documentElement;
}).observe(document, { childList: true });
root = document.documentElement;
watch();

globalThis.tabyardRecorder = {
  snapshot,
  hide,
  retire,
  stopPictures,
  show() {
    if (!stop && announced) snapshot();
  },
  finish(evenIfBlank) {
    if (staleTimer || (!stop && (evenIfBlank || !isBlank()))) snapshot();
    flush();
    return sendPictures();
  },
  relay(lines, frame) {
    if (!stop) return;
    for (const line of lines.split("\n")) {
      const data = { type: "rrweb", origin: "", event: JSON.parse(line) };
      heard.message({ data, origin: "", source: standInFor(frame) });
    }
  },
  sheet: takeSheet,
};
report("hello");
