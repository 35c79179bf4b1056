// Plays a recording in rrweb's player, whose frame is sandboxed against scripts.
const META = 4;
const LONGEST_PAUSE_MS = 3000;
const KEY_STEP_MS = 2000;
// A content policy does not stop the connections that these open ahead of a request.
const REACHES_OUT = /^(rel|srcdoc|http-equiv|ping|action|data|src)$/i;
const [stage, notice, play, seek, speed, position, address, clock] = [
  "stage", "notice", "play", "seek", "speed", "position", "address", "clock",
].map((id) => document.getElementById(id));

function disarm(events) {
  const waiting = [events];
  while (waiting.length) {
    const value = waiting.pop();
    if (value.attributes && !Array.isArray(value.attributes)) {
      for (const [name, text] of Object.entries(value.attributes)) {
        if (REACHES_OUT.test(name) && !String(text).startsWith("data:image/")) delete value.attributes[name];
      }
    }
    for (const part of Object.values(value)) if (part && typeof part === "object") waiting.push(part);
  }
}

// Shortens pauses, such as a night of hibernation. Answers the true time and address at each event.
function tighten(events) {
  let [previous, offset, href] = [events[0].timestamp, 0, ""];
  const start = previous;
  return events.map((event) => {
    offset += Math.min(event.timestamp - previous, LONGEST_PAUSE_MS);
    previous = event.timestamp;
    event.timestamp = start + offset;
    if (event.type === META) href = event.data.href;
    return { offset, href, time: previous };
  });
}

function minutes(ms) {
  const seconds = Math.round(ms / 1000);
  return `${Math.floor(seconds / 60)}:${String(seconds % 60).padStart(2, "0")}`;
}

function show(events) {
  disarm(events);
  const moments = tighten(events);
  const length = moments.at(-1).offset;
  for (const bar of document.querySelectorAll("header, footer")) bar.hidden = false;
  notice.remove();

  const size = () => ({ width: stage.clientWidth, height: stage.clientHeight });
  const Player = rrwebPlayer.default ?? rrwebPlayer;
  const options = { autoPlay: false, showController: false, skipInactive: false, triggerFocus: false };
  const player = new Player({ target: stage, props: { events, ...size(), ...options, mouseTail: false } });
  const replayer = player.getReplayer();
  let [playing, at] = [false, 0];

  function draw() {
    const moment = moments.findLast(({ offset }) => offset <= at) ?? moments[0];
    seek.value = at;
    position.textContent = `${minutes(at)} / ${minutes(length)}`;
    seek.setAttribute("aria-valuetext", position.textContent);
    address.textContent = address.title = moment.href;
    clock.textContent = new Date(moment.time + at - moment.offset).toLocaleString();
    play.textContent = playing ? "Pause" : "Play";
  }

  function go(offset, keepPlaying) {
    // Just past an event's time, since the player applies only those that come before.
    at = Math.max(1, Math.min(offset, length));
    playing = keepPlaying && at < length;
    if (playing) replayer.play(at);
    else replayer.pause(at);
    draw();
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
  setTimeout(() => go(0, false), 10);
}

async function load() {
  const answer = await fetch(`${location.pathname.replace(/\/$/, "")}/events`);
  const body = await answer.json();
  if (answer.ok) show(body);
  else notice.textContent = body.message;
}

load().catch((error) => {
  notice.textContent = "The recording could not be played.";
  stage.replaceChildren(notice);
  throw error;
});
