// Keeps the socket open, paints its frames, and says what state the session is in.
import { shareClipboard } from "./clipboard.js";
import { listDownloads } from "./downloads.js";
import { offerEnlarging } from "./enlarging.js";
import { takeKeys } from "./keys.js";
import { suitPhones } from "./phones.js";
import { takePointer } from "./pointer.js";
import { askQuestions } from "./questions.js";
import { byId, linkPath, root, toast } from "./shared.js";
import { offerSuggestions } from "./suggestions.js";
import { runToolbar } from "./toolbar.js";

const NORMAL_CLOSURE = 1000, POLICY_VIOLATION = 1008, TRY_AGAIN_LATER = 1013;
const NOTICES = {
  asleep: ["moon", "This browser is asleep", "Its pages are kept as they were. The view goes on when it wakes.", "Wake it"],
  hibernated: ["moon", "This browser is hibernated", "Its logins and tabs are saved. The view goes on when it resumes.", "Resume it"],
  crashed: ["alert", "This tab has crashed", "Its page is gone, perhaps for lack of memory. Other tabs may still work.", "Reload the tab"],
  reconnecting: ["reload", "Reconnecting…", "The connection to the server was lost."],
  ended: ["window", "This session has ended", "Its browser is gone, so there is nothing more to show."],
  invalid: ["window", "This link no longer works", "It has expired or was replaced, or its session has ended."],
  done: ["check", "All done", "The agent has the browser again. You can close this page."],
};
const BADGES = { asleep: "Asleep", hibernated: "Hibernated", crashed: "Crashed", reconnecting: "Offline" };
const FINAL = ["ended", "invalid", "done"];

const screen = byId("screen");
const painter = screen.getContext("bitmaprenderer");
let socket, state = { interactive: false }, handoffEndsAt = 0, failures = 0;

function send(message) {
  if (socket?.readyState === WebSocket.OPEN) socket.send(JSON.stringify(message));
}
// A pointer that strays over a sleeping browser must not wake it.
const sendInput = takePointer((message) => state.interactive && root.dataset.state === "awake" && send(message));
const showQuestion = askQuestions(send);
const parts = [runToolbar(send), listDownloads(), suitPhones(), shareClipboard(sendInput), offerSuggestions(sendInput)];
takeKeys(sendInput); // After those, since it takes whatever keys they leave.
offerEnlarging();
byId("wake").addEventListener("click", () => send({ type: root.dataset.state === "crashed" ? "reload" : "wake" }));
byId("done").addEventListener("click", () => send({ type: "done", id: state.handoff.id }));

function showCondition(condition, detail) {
  const [icon, title, text, action] = NOTICES[condition] ?? [];
  root.dataset.state = condition;
  byId("badge").textContent = BADGES[condition] ?? (state.interactive ? "In control" : "Watching");
  byId("notice").hidden = !title;
  if (!title) return;
  byId("notice-icon").setAttribute("href", `#i-${icon}`);
  byId("notice-title").textContent = title;
  byId("notice-text").textContent = detail || text;
  Object.assign(byId("wake"), { textContent: action ?? "", hidden: !(action && state.interactive) });
  if (FINAL.includes(condition)) {
    root.toggleAttribute("data-over", true);
    root.removeAttribute("data-interactive");
    byId("handoff").hidden = byId("downloads").hidden = screen.hidden = true;
    root.dispatchEvent(new Event("over"));
    showQuestion(null);
  }
}

function showHandoff({ handoff, interactive }) {
  byId("handoff").hidden = !handoff;
  if (!handoff) return;
  byId("handoff-title").textContent = interactive ? "An agent needs your help" : "Handed over";
  byId("handoff-reason").textContent = handoff.reason ?? "The agent is waiting for a person to finish.";
  byId("done").hidden = !interactive;
  handoffEndsAt = Date.now() + handoff.seconds * 1000;
  showClock();
}

function showClock() {
  const left = Math.max(Math.round((handoffEndsAt - Date.now()) / 1000), 0);
  byId("handoff-clock").textContent = `${Math.floor(left / 60)}:${String(left % 60).padStart(2, "0")} left`;
}
setInterval(showClock, 1000);

function hear(message) {
  if (message.type === "error") return toast(message.message);
  state = message;
  root.toggleAttribute("data-interactive", state.interactive);
  showCondition(state.state === "awake" && state.crashed ? "crashed" : state.state);
  showHandoff(state);
  for (const show of parts) show(state);
  showQuestion(state.question, state.interactive);
}

async function paint(jpeg, from) {
  try {
    const picture = await createImageBitmap(jpeg);
    if (root.hasAttribute("data-over")) return;
    if (screen.hidden || screen.width !== picture.width || screen.height !== picture.height) {
      Object.assign(screen, { width: picture.width, height: picture.height, hidden: false });
      screen.style.setProperty("--ratio", picture.width / picture.height);
    }
    painter.transferFromImageBitmap(picture);
    screen.dispatchEvent(new Event("painted"));
  } finally {
    // A hidden page gets no animation frames, so it acknowledges nothing and is sent nothing more.
    requestAnimationFrame(() => from === socket && send({ type: "ack" }));
  }
}

function connect() {
  const own = new WebSocket(`${location.protocol.replace("http", "ws")}//${location.host}${linkPath}${location.search}`);
  let painting = Promise.resolve();
  socket = own;
  own.onmessage = ({ data }) => {
    if (typeof data === "string") return hear(JSON.parse(data));
    failures = 0;
    painting = painting.then(() => paint(data, own)).catch(console.error);
  };
  own.onclose = async ({ code, reason }) => {
    if (code === NORMAL_CLOSURE && FINAL.includes(reason)) return showCondition(reason);
    if (code === POLICY_VIOLATION) return showCondition("invalid");
    showCondition("reconnecting", code === TRY_AGAIN_LATER && reason);
    await new Promise((resolve) => setTimeout(resolve, Math.min(500 * 2 ** failures++, 10_000)));
    // A refused socket does not say why, and the page does.
    const reply = await fetch(linkPath, { headers: { Accept: "text/html" } }).catch(() => null);
    if (reply?.status === 401) showCondition("invalid");
    else connect();
  };
}

if (root.dataset.state === "invalid") showCondition("invalid");
else connect();
