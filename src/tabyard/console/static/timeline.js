// A session's timeline: filters it, turns its pages, follows it while it is live, and seeks the replay.
const FOLLOW_MS = 1500;
const PROBLEMS_MS = 5000;
const TYPING_MS = 250;
const MAX_ROWS = 600;
const START = "0.0";
const card = document.getElementById("timeline");
const [filters, scroller, pager] = ["form", ".rows", "footer"].map((part) => card.querySelector(part));
const problems = document.getElementById("problems");
const replay = document.querySelector('iframe[title="Recording"]');
const video = document.querySelector("video");
let list = scroller.querySelector("ol");
let loading = null;
let typingTimer, problemsTimer;

// Rows stand in the order in which they began, and IDs in the order in which they were noted.
const ids = () => [...list.children].map((row) => row.dataset.id).sort(new Intl.Collator("en", { numeric: true }).compare);
const rowOf = (id) => list.querySelector(`[data-id="${id}"]`);
const isAtEnd = () => scroller.scrollHeight - scroller.scrollTop - scroller.clientHeight < 8;

async function fetchPart(path, signal) {
  const answer = await fetch(card.dataset.source + path, { signal, headers: { "hx-request": "true" } });
  if (answer.headers.has("hx-redirect")) location.reload(); // The sign-in has lapsed.
  if (answer.status !== 200) throw new Error(await answer.text());
  const part = document.createElement("template");
  part.innerHTML = await answer.text();
  return part.content;
}

async function fetchRows(where, signal) {
  const query = new URLSearchParams({ ...Object.fromEntries(new FormData(filters)), ...where });
  return (await fetchPart(`?${query}`, signal)).querySelector("ol");
}

// The list is one stop for the Tab key, and the arrow keys move within it.
function makeTabStop(summary) {
  list.querySelector('[tabindex="0"]')?.setAttribute("tabindex", -1);
  summary?.setAttribute("tabindex", 0);
}

function tidy() {
  const { earlier, later } = list.dataset;
  for (const button of pager.children) {
    button.ariaDisabled = (["first", "earlier"].includes(button.dataset.turn) ? earlier : later) === undefined;
  }
  pager.hidden = earlier === undefined && later === undefined;
  if (!list.querySelector('[tabindex="0"]')) makeTabStop(list.querySelector("summary"));
  showLocalTimes();
}

async function load(where = {}) {
  loading?.abort();
  const { signal } = (loading = new AbortController());
  try {
    const next = await fetchRows(where, signal);
    list.replaceWith(next);
    list = next;
    tidy();
    rest(where.after);
  } catch (error) {
    if (!signal.aborted) say(error.message);
  }
  if (!signal.aborted) loading = null;
}

// At the start of what can be read from the start, and else at the newest event.
function rest(isGoingOn) {
  const isWhole = !("earlier" in list.dataset || "later" in list.dataset || "live" in card.dataset);
  scroller.scrollTop = isGoingOn || isWhole ? 0 : scroller.scrollHeight;
}

async function addNews() {
  const shown = list;
  const news = await fetchRows({ after: list.dataset.cursor || START });
  if (loading || list !== shown) return;
  const follows = isAtEnd() && !list.querySelector("[open]");
  const isFull = "later" in news.dataset || list.children.length + news.children.length > MAX_ROWS;
  if (news.querySelector(".error") || isFull) renewProblemsSoon();
  if (isFull && follows && !list.contains(document.activeElement)) return load();
  if (isFull) list.dataset.later = "";
  else {
    list.dataset.cursor = news.dataset.cursor;
    list.append(...news.children);
  }
  tidy();
  if (follows) scroller.scrollTop = scroller.scrollHeight;
}

async function follow() {
  // After a failure it asks again soon.
  if (!document.hidden && !loading && !("later" in list.dataset)) await addNews().catch(() => {});
  setTimeout(follow, FOLLOW_MS);
}

// This reads the whole timeline, so it is done only after a new error, and seldom.
function renewProblemsSoon() {
  problemsTimer ??= setTimeout(async () => {
    const part = await fetchPart("/problems").catch(() => null);
    problemsTimer = null;
    if (part) renew(problems, part, "innerHTML");
  }, PROBLEMS_MS);
}

// A video leaves out the time in which its session was not awake.
function seekVideo(time) {
  const periods = JSON.parse(video.dataset.periods);
  const [began, start, length] = periods.findLast(([began]) => began <= time) ?? periods[0];
  video.currentTime = (start + Math.max(0, Math.min(time - began, length - 1))) / 1000;
}

function seek(row) {
  if (video) return seekVideo(Number(row.dataset.time));
  const message = { type: "seek", time: Number(row.dataset.time), tabId: row.dataset.tab || undefined };
  const send = () => replay.contentWindow.postMessage(message, location.origin);
  if (!replay) return;
  replay.onload = send; // In case it is still on its way.
  send();
}

async function reveal(id) {
  for (const view of ["main", "all"]) {
    if (rowOf(id)) break;
    filters.reset();
    filters.elements.view.value = view;
    await load({ around: id });
  }
  const row = rowOf(id);
  if (!row) return say("That event is no longer in the timeline.");
  row.firstElementChild.open = true;
  scroller.scrollTop = row.offsetTop - scroller.clientHeight / 3;
  card.scrollIntoView({ block: "nearest" });
  row.querySelector("summary").focus();
  seek(row);
}

problems.addEventListener("click", ({ target }) => {
  const line = target.closest("[data-event]");
  if (line) reveal(line.dataset.event);
});
scroller.addEventListener("click", ({ target }) => target.closest("summary") && seek(target.closest("li")));
scroller.addEventListener("focusin", ({ target }) => target.matches("summary") && makeTabStop(target));
scroller.addEventListener("keydown", (event) => {
  const row = event.target.closest("li");
  const next = {
    ArrowUp: row?.previousElementSibling, ArrowDown: row?.nextElementSibling,
    Home: list.firstElementChild, End: list.lastElementChild,
  }[event.key];
  if (!next) return;
  event.preventDefault();
  next.querySelector("summary").focus();
});
pager.addEventListener("click", ({ target }) => {
  if (target.ariaDisabled !== "false") return;
  const turns = { first: { after: START }, earlier: { before: ids()[0] }, later: { after: list.dataset.cursor } };
  load(turns[target.dataset.turn]);
});
filters.addEventListener("submit", (event) => event.preventDefault());
filters.addEventListener("input", () => {
  clearTimeout(typingTimer);
  typingTimer = setTimeout(load, TYPING_MS);
});

filters.reset(); // The browser may have restored what the rows do not show.
tidy();
rest();
if ("live" in card.dataset) setTimeout(follow, FOLLOW_MS);
