// Tells copies.js what a page writes through navigator.clipboard, which fires no event. It runs in the page's world.

// Both worlds see `performance`. A document is wrapped once, however many viewers come and go.
if (!window.Clipboard || !performance.dispatchEvent(new Event(`${signal}-wrapped`, { cancelable: true }))) return;
performance.addEventListener(`${signal}-wrapped`, (event) => event.preventDefault());

const READERS = {
  writeText: String,
  write: async ([item]) => (item.types.includes("text/plain") ? (await item.getType("text/plain")).text() : ""),
};
for (const [name, textOf] of Object.entries(READERS)) {
  Clipboard.prototype[name] = new Proxy(Clipboard.prototype[name], {
    apply: (own, receiver, given) =>
      Reflect.apply(own, receiver, given).then(async () => {
        performance.dispatchEvent(new CustomEvent(signal, { detail: await textOf(given[0]) }));
      }),
  });
}
