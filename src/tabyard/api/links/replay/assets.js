// The images, fonts and style sheets that were kept with a recording, under addresses that reach no server.
// A blob has this page's origin, so none is given a type that a browser would open as a page.
const CSS_URL = /url\(\s*(?:"((?:[^"\\]|\\.)*)"|'((?:[^'\\]|\\.)*)'|([^"'()\s]+))\s*\)/g;
const CSS_IMPORT = /@import\s*(?:url\(\s*)?(?:"([^"]*)"|'([^']*)'|([^"'()\s;]+))\s*\)?([^;{}]*);/g;
const IMPORT_CONDITIONS = /^\s*(layer(?:\(([^)]*)\))?)?\s*(?:supports(\((?:[^()]|\([^()]*\))*\)))?(.*)$/s;
const IMAGE_SET = /image-set\((?:[^()"]|"[^"]*"|\((?:[^()"]|"[^"]*")*\))*\)/g;
const MAX_IMPORTS = 200;

export class Assets {
  #files = new Map();
  #loads = new Map();
  #made = new Set();

  constructor(lines) {
    this.incomplete = lines.some((line) => line.incomplete);
    for (const line of lines) if (line.id) this.#files.set(line.id, line);
    for (const load of lines.flatMap((line) => line.loads ?? [])) {
      if (!this.#loads.has(load.url)) this.#loads.set(load.url, []);
      this.#loads.get(load.url).push(load);
    }
  }

  owns = (address) => this.#made.has(address);

  // `where` is the event's `time`, and the `base` of relative addresses.
  address(url, where) {
    const file = this.#files.get(this.#load(url, where)?.id);
    if (!file || file.kind === "css") return null;
    file.address ??=
      file.kind === "svg"
        ? `data:image/svg+xml${file.text ? `,${encodeURIComponent(file.text)}` : `;base64,${file.base64}`}`
        : this.#blob(Uint8Array.from(atob(file.base64 ?? ""), (byte) => byte.charCodeAt(0)), "application/octet-stream");
    return file.kind === "svg" ? file.address + fragment(url) : file.address;
  }

  // <use> takes no data: address, so this one blob is SVG, with all that could run or load taken out.
  sprite(url, where) {
    const file = this.#files.get(this.#load(url, where)?.id);
    if (file?.kind !== "svg" || !file.text) return null;
    file.sprite ??= this.#blob(inertSvg(file.text), "image/svg+xml");
    return file.sprite + fragment(url);
  }

  // The viewer's screen must not choose a candidate that the recorded browser never loaded.
  srcset(text, where) {
    const candidates = [...text.matchAll(/([^\s,]\S*?)(?:,+(?=\s|$)|\s+([^,]*)(?:,|$)|$)/g)];
    const kept = candidates.flatMap(([, url, size = ""]) => {
      const address = url.startsWith("data:") ? url : this.address(url, where);
      return address ? [`${address} ${size}`] : [];
    });
    return kept.join(", ") || null;
  }

  sheet(url, where, imports = { left: MAX_IMPORTS }) {
    const load = this.#load(url, where);
    const file = this.#files.get(load?.id);
    if (file?.kind !== "css" || imports.left-- <= 0 || where.within?.includes(load)) return null;
    const inner = { time: where.time, base: load.finalUrl, within: [...(where.within ?? []), load] };
    return this.css(file.text.replace(/\/\*.*?\*\/|("(?:[^"\\\n]|\\.)*"|'(?:[^'\\\n]|\\.)*'|url\([^"')]*\))/gs, "$1"), inner, imports);
  }

  css(text, where, imports = { left: MAX_IMPORTS }) {
    if (!/url\(|@import/.test(text)) return text;
    // Imports are set aside, since their own addresses have another base.
    const imported = [];
    return text
      .replace(CSS_IMPORT, (_, double, single, bare, conditions) => {
        imported.push(conditional(this.sheet(double ?? single ?? bare, where, imports) ?? "", conditions));
        return "\0";
      })
      .replace(IMAGE_SET, (set) => {
        const kept = [...set.matchAll(CSS_URL)].find((found) => this.address(urlIn(found), where));
        const size = kept && /^\s*[\d.]+(x|dppx)/.exec(set.slice(kept.index + kept[0].length))?.[0];
        return kept ? `image-set(${kept[0]}${size ?? ""})` : set;
      })
      .replace(CSS_URL, (...found) => {
        // rrweb resolves these two kinds as if they were paths.
        const url = urlIn(found).replace(/^http[^?]*?\/(?=blob:|#)/, "");
        return url.startsWith("data:") ? found[0] : `url("${this.address(url, where) ?? url.replaceAll('"', "%22")}")`;
      })
      .replaceAll("\0", () => imported.shift() ?? "");
  }

  // An address may have given several files. The one that was loaded nearest in time is meant.
  #load(url, { base, time }) {
    if (!url || /^(data:|#)/.test(url)) return undefined;
    const bare = url.split("#")[0];
    let loads = this.#loads.get(URL.parse(bare, base)?.href) ?? this.#loads.get(bare);
    if (!loads && !URL.canParse(bare)) {
      // Events do not say what a frame's base is, or that a page has changed its own.
      const ending = URL.parse(bare.replace(/^\/\/+/, "/"), "http://host")?.href.slice("http://host".length);
      loads = ending && this.#loads.get([...this.#loads.keys()].find((each) => each.endsWith(ending)));
    }
    if (!loads) return undefined;
    return loads.reduce((best, load) => (Math.abs(load.time - time) < Math.abs(best.time - time) ? load : best));
  }

  #blob(content, type) {
    const address = URL.createObjectURL(new Blob([content], { type }));
    this.#made.add(address);
    return address;
  }
}

const urlIn = ([, double, single, bare]) => (double ?? single ?? bare).replace(/\\([^\da-f])/gi, "$1");
const fragment = (url) => /#[^\s"]*/.exec(url)?.[0] ?? "";

function conditional(rules, conditions) {
  const [, layer, layerName = "", supports, media] = IMPORT_CONDITIONS.exec(conditions);
  if (layer) rules = `@layer ${layerName} {${rules}}`;
  if (supports) rules = `@supports ${supports} {${rules}}`;
  return media.trim() ? `@media ${media} {${rules}}` : rules;
}

const DRAWS = new RegExp(
  "^(svg|g|defs|symbol|use|path|rect|circle|ellipse|line|polyline|polygon|text|tspan|textPath|style|" +
    "linearGradient|radialGradient|stop|clipPath|mask|pattern|marker|filter|fe[A-Z]\\w+)$",
);

function inertSvg(text) {
  const parsed = new DOMParser().parseFromString(text, "image/svg+xml");
  for (const element of parsed.querySelectorAll("*")) {
    if (element.namespaceURI !== "http://www.w3.org/2000/svg" || !DRAWS.test(element.localName)) element.remove();
    for (const attribute of [...element.attributes]) {
      const { localName, value } = attribute;
      if (/^on/i.test(localName) || (localName === "href" && !value.startsWith("#"))) element.removeAttributeNode(attribute);
    }
  }
  return parsed.documentElement ? new XMLSerializer().serializeToString(parsed.documentElement) : "";
}
