// Shapes our isolated world so that the unchanged rrweb talks only to us. The page sees none of this.
const report = (kind, text = "") => tabyardReport(`${kind} ${text}`);
const isTop = window === window.top;
const listen = EventTarget.prototype.addEventListener;
const heard = { message: null, input: null };
const standIns = new WeakMap();

// To rrweb, every frame is of another origin, and so has a recorder of its own.
function foreignWindow(postMessage) {
  return {
    postMessage,
    get document() {
      throw new Error("cross-origin");
    },
  };
}

function standInFor(frame) {
  if (!standIns.has(frame)) standIns.set(frame, foreignWindow());
  return standIns.get(frame);
}

function shapeWorld(emit) {
  if (!isTop) Object.defineProperty(window, "parent", { value: foreignWindow(({ event }) => emit(event)) });
  Object.defineProperties(HTMLIFrameElement.prototype, {
    contentDocument: { get: () => null },
    contentWindow: {
      get() {
        return standInFor(this);
      },
    },
  });

  // rrweb would add frames to the page to get clean prototypes. Refused, it uses this world's, which are.
  document.createElement = (name) => {
    if (name === "iframe") throw new Error("no frames");
    return Document.prototype.createElement.call(document, name);
  };

  // This world has no registry, and rrweb would throw and catch an error for every element.
  const get = (name) => name.includes("-") && !/^(annotation-xml|color-profile|font-face|missing-glyph)/.test(name);
  Object.defineProperty(window, "customElements", { value: { get } });

  EventTarget.prototype.addEventListener = function (type, listener, options) {
    const target = this ?? window;
    // Any page can post a message, so rrweb hears only those that the server relays.
    if (type === "message") return void (heard.message = listener);
    if (type === "input" && target === document) heard.input = listener;
    if (type === "load" && target instanceof Element) return void awaited.set(target, listener);
    if (target instanceof ShadowRoot) target.dispatchEvent(new Event(`${signal}-hold`, { composed: true }));
    listen.call(target, type, listener, options);
  };

  // rrweb would mark a revealed password field with an attribute, in the page's own DOM.
  Element.prototype.setAttribute = new Proxy(Element.prototype.setAttribute, {
    apply: (set, element, given) => (given[0] === "data-rr-is-password" ? undefined : set.apply(element, given)),
  });
}

// Chrome's debugger damages an element that has a listener from this world alone, so the document listens.
const awaited = new WeakMap();

function loaded({ target }) {
  awaited.get(target)?.();
  awaited.delete(target);
}
