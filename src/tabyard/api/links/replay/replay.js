// Plays a recording in rrweb's player, whose frame is sandboxed against scripts.
import { Assets } from "./assets.js";
import { rewrite } from "./rewrite.js";

const [FULL_SNAPSHOT, INCREMENTAL, META] = [2, 3, 4];
const SCROLL = 3;
const LONGEST_PAUSE_MS = 3000;
const KEY_STEP_MS = 2000;
const TAB_SWITCH_MS = 2000;
// Where scripts may not run, every video gets controls, which would cover its poster.
const UNASKED_CONTROLS = "video:not([controls])::-webkit-media-controls { display: none }";
const [stage, notice, play, seek, speed, position, address, remark, clock] = [
  "stage", "notice", "play", "seek", "speed", "position", "address", "remark", "clock",
].map((id) => document.getElementById(id));
let wanted = timeInAddress();
let goToWanted = () => {};

function timeInAddress() {
  const time = /^#t=(\d+(\.\d+)?)$/.exec(location.hash)?.[1];
  return time && { time: Number(time) };
}

// It may come before the recording has loaded.
function want(moment) {
  wanted = moment;
  goToWanted();
}

// Shortens pauses, such as a night of hibernation. Answers the true time, and the page's state, at each event.
function tighten(events) {
  let [previous, offset, page] = [events[0].timestamp, 0, { href: "" }];
  const start = previous;
  return events.map((event) => {
    offset += Math.min(event.timestamp - previous, LONGEST_PAUSE_MS);
    previous = event.timestamp;
    event.timestamp = start + offset;
    const { type, data } = event;
    if (type === META) page = data;
    else if (type === FULL_SNAPSHOT) page = { ...page, id: data.node.id, scroll: data.initialOffset };
    else if (type === INCREMENTAL && data.source === SCROLL && data.id === page.id) {
      page = { ...page, scroll: { left: data.x, top: data.y } };
    }
    return { ...page, offset, time: previous };
  });
}

// Where a true time falls in the shortened recording, and what to say if the picture there is not of it.
function locate(moments, { time, tabId }) {
  const index = moments.findLastIndex((moment) => moment.time <= time);
  const [before, after] = [moments[index], moments[index + 1]];
  if (!before || (tabId && before.tabId && before.tabId !== tabId)) {
    // The recording moves to a tab just after something happens there.
    const soon = moments.slice(index + 1).find((moment) => !tabId || (moment.tabId ?? tabId) === tabId);
    if (soon?.time - time <= TAB_SWITCH_MS) return { offset: soon.offset + 0.5 };
    if (!before) return { offset: 0, words: "That was before the recording began." };
  }
  // Between two events: sent to the very time of a snapshot, the player draws nothing new.
  const offset = Math.min(before.offset + Math.floor(time) - before.time + 1, after?.offset ?? Infinity) - 0.5;
  if (!after && time - before.time > TAB_SWITCH_MS) return { offset, words: "That was after the recording ended." };
  if (tabId && before.tabId && before.tabId !== tabId) return { offset, words: "That was in another tab." };
  return { offset, time };
}

function minutes(ms) {
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

function show(events, assets) {
  rewrite(events, assets);
  const moments = tighten(events);
  const length = moments.at(-1).offset;
  for (const bar of document.querySelectorAll("header, footer")) bar.hidden = false;
  notice.remove();

  const size = () => ({ width: stage.clientWidth, height: stage.clientHeight });
  const Player = rrwebPlayer.default ?? rrwebPlayer;
  const options = { autoPlay: false, showController: false, skipInactive: false, triggerFocus: false };
  options.insertStyleRules = [UNASKED_CONTROLS];
  const player = new Player({ target: stage, props: { events, ...size(), ...options, mouseTail: false } });
  const replayer = player.getReplayer();
  replayer.iframe.title = "The recorded page";
  let [playing, at] = [false, 0];

  const momentAt = (wanted) => moments.findLast(({ offset }) => offset <= wanted) ?? moments[0];

  // The player scrolls at once, but images and fonts move things as they arrive. So does a scrollbar.
  async function settle() {
    const now = () => momentAt(playing ? replayer.getCurrentTime() : at);
    const { contentDocument, contentWindow } = replayer.iframe;
    replayer.iframe.scrolling = now().scrollbars ? "auto" : "no";
    await Promise.allSettled([...contentDocument.images].map((image) => image.decode()));
    await contentDocument.fonts.ready;
    contentWindow.scrollTo({ ...now().scroll, behavior: "instant" });
  }

  function draw(time) {
    const moment = momentAt(at);
    seek.value = at;
    position.textContent = `${minutes(at)} / ${minutes(length)}`;
    seek.setAttribute("aria-valuetext", position.textContent);
    address.textContent = address.title = moment.href;
    clock.textContent = new Date(time ?? moment.time + at - moment.offset).toLocaleString();
    play.textContent = playing ? "Pause" : "Play";
  }

  function go(offset, keepPlaying, { time, words = "" } = {}) {
    // Just past an event's time, since the player applies only those that come before.
    at = Math.max(0.5, Math.min(offset, length));
    playing = keepPlaying && at < length;
    if (playing) replayer.play(at);
    else replayer.pause(at);
    remark.textContent = words || (assets.incomplete ? "Some images were not kept." : "");
    draw(time);
  }

  seek.max = length;
  seek.addEventListener("input", () => go(Number(seek.value), playing));
  seek.addEventListener("keydown", (event) => {
    const direction = { ArrowLeft: -1, ArrowRight: 1 }[event.key];
    if (!direction) return;
    event.preventDefault();
    go(at + direction * KEY_STEP_MS, playing);
  });
  play.addEventListener("click", () => go(at >= length ? 0 : at, !playing));
  speed.addEventListener("change", () => replayer.setConfig({ speed: Number(speed.value) }));
  setInterval(() => {
    if (!playing) return;
    at = Math.max(at, Math.min(replayer.getCurrentTime(), length));
    draw();
  }, 100);
  replayer.on("fullsnapshot-rebuilded", () => setTimeout(settle));
  replayer.on("finish", () => {
    if (!playing) return;
    [playing, at] = [false, length];
    draw();
  });
  new ResizeObserver(() => {
    player.$set(size());
    requestAnimationFrame(() => player.triggerResize());
  }).observe(stage);
  // The player draws its first snapshot on a timer, which would undo an earlier seek.
  setTimeout(() => {
    goToWanted = () => {
      const place = wanted ? locate(moments, wanted) : { offset: 0 };
      go(place.offset, false, place);
    };
    goToWanted();
  }, 10);
}

async function load() {
  const read = async (part) => (await fetch(`${location.pathname.replace(/\/$/, "")}/${part}`)).json();
  // The events are worth playing even if the files cannot be read.
  const [events, files] = await Promise.all([read("events"), read("assets").catch(() => null)]);
  if (Array.isArray(events)) show(events, new Assets(Array.isArray(files) ? files : [{ incomplete: true }]));
  else notice.textContent = events.message;
}

addEventListener("hashchange", () => want(timeInAddress()));
addEventListener("message", ({ source, origin, data }) => {
  if (source === parent && origin === location.origin && data?.type === "seek" && Number.isFinite(data.time)) want(data);
});
load().catch((error) => {
  notice.textContent = "The recording could not be played.";
  stage.replaceChildren(notice);
  throw error;
});
