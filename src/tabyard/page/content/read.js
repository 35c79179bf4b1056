// Reads a document in an isolated world, where the page's scripts have changed no built-in.
// Answers JSON, or null if the markup passes `maxCharacters`.
function read({ wantSource, wantVisible, maxCharacters }) {
  const MAX_FIELD = 8192;
  const MAX_LINKS = 10_000;
  const MAX_LINK_TEXT = 500;
  const MAX_LINK_CHARACTERS = 4_000_000;
  const MAX_JSON_LD_CHARACTERS = 1_000_000;
  const MAX_JSON_DEPTH = 32;
  const MAX_DEPTH = 100;
  const words = (text) => new Set(text.split(" "));
  const SKIPPED = words("script style noscript template link meta base svg canvas iframe object embed input");
  const VOID = words("area br col hr img source track wbr");
  const KEPT = words("alt class colspan datetime dir id lang open rowspan start title");
  const LINK_SCHEMES = words("http: https: mailto: tel:");

  // Chrome's own error page stands in for an HTTP error without a body.
  const page = location.protocol === "chrome-error:" ? document.implementation.createHTMLDocument() : document;

  // A form's fields shadow its properties, so <input name="childNodes"> would hide the real ones.
  const getter = (type, name) => {
    const { get } = Object.getOwnPropertyDescriptor(type.prototype, name);
    return (node) => get.call(node);
  };
  const nameOf = getter(Element, "localName");
  const attributesOf = getter(Element, "attributes");
  const shadowOf = getter(Element, "shadowRoot");
  const childrenOf = getter(Node, "childNodes");

  const tidy = (text, limit = MAX_FIELD) =>
    text?.slice(0, limit * 8).replace(/\s+/g, " ").trim().slice(0, limit).toWellFormed() || undefined;
  const escaped = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

  function absolute(address) {
    if (address == null || address.length > MAX_FIELD) return undefined;
    try {
      const url = new URL(address, page.baseURI);
      return LINK_SCHEMES.has(url.protocol) && url.href.length <= MAX_FIELD ? url.href : undefined;
    } catch {
      return undefined;
    }
  }

  function shownChildren(element) {
    const assigned = element instanceof HTMLSlotElement ? element.assignedNodes() : [];
    return assigned.length ? assigned : childrenOf(shadowOf(element) ?? element);
  }

  function openingTag(element, name) {
    let tag = `<${name}`;
    for (const attribute of attributesOf(element)) {
      const isAddress = attribute.name === "href" || attribute.name === "src";
      const value = isAddress ? absolute(attribute.value) : KEPT.has(attribute.name) ? attribute.value : undefined;
      if (value !== undefined) tag += ` ${attribute.name}="${escaped(value)}"`;
    }
    return `${tag}>`;
  }

  // The body as it is displayed, open shadow roots included. Elements nested deeper than parsers
  // will go leave only their text.
  function visible() {
    const root = page.body ?? page.documentElement;
    let html = `<html><head><title>${escaped(tidy(page.title) ?? "")}</title></head><body>`;
    const stack = root ? [{ rest: shownChildren(root)[Symbol.iterator](), closing: "" }] : [];
    while (stack.length && html.length <= maxCharacters) {
      const node = stack.at(-1).rest.next().value;
      if (!node) html += stack.pop().closing;
      else if (node instanceof Text) html += escaped(node.data);
      else if (node instanceof Element) {
        const name = nameOf(node);
        if (SKIPPED.has(name) || getComputedStyle(node).display === "none") continue;
        const tagged = stack.length <= MAX_DEPTH && name !== "slot" && /^[a-z][a-z0-9-]*$/.test(name);
        if (tagged) html += openingTag(node, name);
        const closing = !tagged ? (name === "slot" ? "" : " ") : VOID.has(name) ? "" : `</${name}>`;
        stack.push({ rest: shownChildren(node)[Symbol.iterator](), closing });
      }
    }
    return `${html}</body></html>`;
  }

  function source() {
    const doctype = page.doctype ? new XMLSerializer().serializeToString(page.doctype) : "";
    return doctype + (page.documentElement?.outerHTML ?? "");
  }

  function links() {
    const found = [];
    const roots = [page];
    let room = MAX_LINK_CHARACTERS;
    for (const root of roots) {
      for (const element of root.querySelectorAll("*")) {
        if (shadowOf(element)) roots.push(shadowOf(element));
        const url = ["a", "area"].includes(nameOf(element)) && absolute(element.getAttribute("href"));
        if (!url) continue;
        const label = element.ariaLabel || element.alt || element.querySelector("img[alt]")?.alt;
        const text = tidy(element.innerText ?? element.textContent, MAX_LINK_TEXT) ?? tidy(label, MAX_LINK_TEXT) ?? "";
        room -= url.length + text.length;
        if (room < 0 || found.length === MAX_LINKS) return found;
        found.push({ url, text });
      }
    }
    return found;
  }

  function wellFormed(value, depth) {
    if (depth > MAX_JSON_DEPTH) throw new RangeError("nested too deeply");
    if (typeof value === "string") return value.toWellFormed();
    if (value === null || typeof value !== "object") return value;
    if (Array.isArray(value)) return value.map((item) => wellFormed(item, depth + 1));
    const entries = Object.entries(value).map(([key, item]) => [key.toWellFormed(), wellFormed(item, depth + 1)]);
    return Object.fromEntries(entries);
  }

  function jsonLd() {
    const found = [];
    let room = MAX_JSON_LD_CHARACTERS;
    for (const { textContent } of page.querySelectorAll('script[type="application/ld+json" i]')) {
      if (textContent.length > room) continue;
      room -= textContent.length;
      try {
        found.push(wellFormed(JSON.parse(textContent), 0));
      } catch {
        // A broken block does not spoil the others.
      }
    }
    return found;
  }

  function metadata() {
    const attribute = (selector, name) => tidy(page.querySelector(selector)?.getAttribute(name));
    const meta = (name) => attribute(`meta[name="${name}" i], meta[property="${name}" i]`, "content");
    return {
      title: tidy(page.title),
      description: meta("description"),
      language: attribute(":root", "lang"),
      author: meta("author"),
      keywords: meta("keywords"),
      canonical: absolute(attribute('link[rel~="canonical" i]', "href")),
      favicon: absolute(attribute('link[rel~="icon" i]', "href")),
      articleAuthor: meta("article:author"),
      publishedTime: meta("article:published_time"),
      modifiedTime: meta("article:modified_time"),
      ogTitle: meta("og:title"),
      ogDescription: meta("og:description"),
      ogImage: absolute(meta("og:image")),
      ogUrl: absolute(meta("og:url")),
      ogSiteName: meta("og:site_name"),
      jsonLd: jsonLd(),
    };
  }

  const markup = { source: wantSource ? source() : "", visible: wantVisible ? visible() : "" };
  if (markup.source.length > maxCharacters || markup.visible.length > maxCharacters) return null;
  return JSON.stringify({
    source: markup.source.toWellFormed(),
    visible: markup.visible.toWellFormed(),
    links: links(),
    metadata: metadata(),
  });
}
