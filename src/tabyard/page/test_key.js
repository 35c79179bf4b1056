// Evaluated in a world of ours. Notes when the test key reaches the document, and keeps it from the page.
// Answers the time, unless the tab is hidden. Where the prompts' relay.js runs, that hears the key first.
(testKey) => {
  globalThis.hearKey ??= (event) => {
    if (event.code !== testKey) return;
    globalThis.keyHeardAt = Date.now();
    event.stopImmediatePropagation();
  };
  addEventListener("keyup", hearKey, true);
  return document.visibilityState === "visible" && Date.now();
}
