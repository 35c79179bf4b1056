// Reads a document: what it shows, its source, its links and its metadata.

const { attr, childrenOf, enter, everyRoot, isSecret, matches, rectOf, tagOf, tidy } = probe;
const { generatedText, hasArea, hasWords, isOutOfSight, makesRoom, outOfFlow, placing, shareALine, showsText, sightInside, textContentOf } = probe;
const MAX_FIELD = 8192;
const MAX_LINKS = 10_000;
const MAX_LINK_TEXT = 500;
const MAX_LINK_CHARACTERS = 4_000_000;
const MAX_JSON_LD_CHARACTERS = 1_000_000;
const MAX_JSON_DEPTH = 32;
const words = (text) => new Set(text.split(" "));
const LINK_SCHEMES = words("http: https: mailto: tel:");

// Chrome's own error page stands in for an HTTP error without a body.
const page = location.protocol === "chrome-error:" ? document.implementation.createHTMLDocument() : document;

// A form's fields shadow its properties.
const query = (element, selector) => Element.prototype.querySelector.call(element, selector);
const clipped = (text, limit = MAX_FIELD) => tidy(text?.slice(0, limit * 8)).slice(0, limit) || undefined;

function absolute(address) {
  if (address == null || address.length > MAX_FIELD) return undefined;
  try {
    const url = new URL(address, page.baseURI);
    return LINK_SCHEMES.has(url.protocol) && url.href.length <= MAX_FIELD ? url.href : undefined;
  } catch {
    return undefined;
  }
}

function source() {
  const doctype = page.doctype ? new XMLSerializer().serializeToString(page.doctype) : "";
  return doctype + (page.documentElement?.outerHTML ?? "");
}

function links() {
  const found = [];
  let room = MAX_LINK_CHARACTERS;
  for (const root of everyRoot(page)) {
    for (const element of root.querySelectorAll("a[href], area[href]")) {
      const url = absolute(element.getAttribute("href"));
      if (!url) continue;
      const label = element.ariaLabel || element.alt || element.querySelector("img[alt]")?.alt;
      const text = clipped(element.innerText ?? element.textContent, MAX_LINK_TEXT) ?? clipped(label, MAX_LINK_TEXT) ?? "";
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
  const attribute = (selector, name) => clipped(page.querySelector(selector)?.getAttribute(name));
  const meta = (name) => attribute(`meta[name="${name}" i], meta[property="${name}" i]`, "content");
  return {
    title: clipped(page.title),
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

// The text of a file that Chrome shows in a viewer of its own, such as JSON or XML.
function fileText() {
  const xml = page.getElementById("webkit-xml-viewer-source-xml");
  if (xml && /xml$/.test(page.contentType)) return [...xml.childNodes].map((node) => new XMLSerializer().serializeToString(node)).join("\n");
  if (/html|xml$|^(image|audio|video)\//.test(page.contentType)) return null;
  return page.querySelector("body > pre")?.textContent ?? "";
}

// Null if the document passes `maxCharacters`.
function main({ wantSource, wantShown, maxCharacters }) {
  const text = fileText();
  const shown = wantShown && text === null ? render(page.body ?? page.documentElement, maxCharacters) : { html: "", frames: [] };
  const markup = wantSource ? source() : "";
  if (!shown || markup.length > maxCharacters || text?.length > maxCharacters) return null;
  const about = { contentType: page.contentType, isErrorPage: page !== document };
  return { ...shown, ...about, source: markup, fileText: text, links: links(), metadata: metadata() };
}
