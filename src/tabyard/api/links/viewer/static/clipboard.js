// Carries text between the person's clipboard and the remote one, and only ever upon their own key or click.
import { MAX_TEXT, byId, toast } from "./shared.js";

const GESTURE_MS = 10_000;
const WITHHELD = {
  credential: "That holds a stored credential, so it was not copied.",
  length: `That is over ${MAX_TEXT.toLocaleString()} characters, so it can be pasted only within this browser.`,
};

// The newer way needs https, and a permission from whoever embeds the view. The older needs a recent gesture.
async function write(text) {
  try {
    await navigator.clipboard.writeText(text);
    return true;
  } catch {
    function put(event) {
      event.clipboardData.setData("text/plain", text);
      event.preventDefault();
    }
    addEventListener("copy", put);
    const isWritten = document.execCommand("copy");
    removeEventListener("copy", put);
    return isWritten;
  }
}

export function shareClipboard(send) {
  const keys = byId("keys");
  let actedAt = -Infinity, shift = false;
  // Until a remote copy has reached this clipboard, or the person may have copied elsewhere, it is what they mean to paste.
  let heardId = "", settledId = "";

  for (const type of ["pressed", "tapped"]) byId("screen").addEventListener(type, () => (actedAt = performance.now()));
  byId("veil").addEventListener("click", () => (actedAt = performance.now()));
  keys.addEventListener("keydown", (event) => {
    actedAt = performance.now();
    shift = event.shiftKey && event.key !== "Insert";
  });
  addEventListener("blur", () => {
    settledId = heardId;
    actedAt = -Infinity;
  });
  byId("address").addEventListener("copy", () => (settledId = heardId));

  keys.addEventListener("paste", (event) => {
    event.preventDefault();
    const text = event.clipboardData.getData("text/plain");
    if (text.length > MAX_TEXT) return toast(`At most ${MAX_TEXT.toLocaleString()} characters can be pasted at once.`);
    if (!text && event.clipboardData.files.length && settledId === heardId) return toast("Only text can be pasted.");
    send({ type: "paste", text: text.toWellFormed(), shift, copy_id: settledId });
  });

  async function take({ id, text }) {
    if (!(await write(text))) return toast("The page has copied some text.", { textContent: "Copy it", onclick: () => take({ id, text }) });
    settledId = id;
    toast("Copied to your clipboard.");
  }

  return function show({ copied }) {
    if (!copied || copied.id === heardId) return;
    heardId = copied.id;
    if (performance.now() - actedAt > GESTURE_MS) settledId = heardId; // It was someone else's.
    else if (copied.withheld) toast(WITHHELD[copied.withheld]);
    else if (copied.text) take(copied);
  };
}
