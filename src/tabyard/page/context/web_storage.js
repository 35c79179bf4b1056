// `area` is "localStorage" or "sessionStorage". Items travel as [key, value] pairs.

function readItems(area) {
  const storage = globalThis[area];
  // Object.entries would miss keys such as "length" and "getItem".
  const keys = Array.from({ length: storage.length }, (_, index) => storage.key(index));
  return keys.sort().map((key) => [key, storage.getItem(key)]);
}

// Returns whether everything fitted.
function writeItems(area, items) {
  try {
    for (const [key, value] of items) globalThis[area].setItem(key, value);
    return true;
  } catch (error) {
    if (error.name === "QuotaExceededError") return false;
    throw error;
  }
}

function replaceItems(area, items) {
  globalThis[area].clear();
  for (const [key, value] of items) globalThis[area].setItem(key, value);
}

// A frame's storage is partitioned by the sites around it.
function embed(src) {
  const frame = Object.assign(document.createElement("iframe"), { src });
  document.body.append(frame);
  return new Promise((resolve) => frame.addEventListener("load", () => resolve()));
}
