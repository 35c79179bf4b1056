// Carries questions from hooks.js to the server, and answers back. It runs in a world of ours, which alone has the binding.

if (Object.hasOwn(globalThis, "answerPrompt")) return; // A new frame hands its window on to its first real document.
globalThis.answerPrompt = (number, isClaimed) => performance.dispatchEvent(new CustomEvent(`${signal}-${number}`, { detail: isClaimed }));

function send(question, triesLeft = 100) {
  if (typeof tabyardPrompt === "function") tabyardPrompt(question);
  else if (triesLeft) setTimeout(send, 20, question, triesLeft - 1);
}

// Both worlds see `performance`, and document.open() leaves its listeners alone.
performance.addEventListener(signal, (event) => send(event.detail));

// No listener of the page's comes before this one, so the key that tests input stays unseen.
addEventListener("keyup", (event) => {
  if (event.code !== testKey) return;
  globalThis.keyHeardAt = Date.now();
  event.stopImmediatePropagation();
}, true);
