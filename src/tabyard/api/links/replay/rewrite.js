// Rewrites events so that the page shows its kept files and its canvases, and reaches for nothing else.
const [INCREMENTAL, META] = [3, 4];
const [MUTATION, CANVAS_MUTATION] = [0, 9];
// A content policy does not stop the connections that these open ahead of a request.
const REACHES_OUT = /^(rel|srcdoc|http-equiv|ping|action|data|src)$/i;
const IMAGE_ATTRIBUTES = {
  img: ["src"], input: ["src"], video: ["poster"], image: ["href", "xlink:href"], feimage: ["href", "xlink:href"],
  body: ["background"], table: ["background"], td: ["background"], th: ["background"],
};
// Where rrweb keeps CSS outside of attributes: inserted and adopted rules, and fonts that scripts make.
const CSS_FIELDS = ["rule", "replace", "replaceSync", "fontSource"];

export function rewrite(events, assets) {
  const elements = new Map();
  const where = { base: undefined, time: 0 };
  const css = (text) => (typeof text === "string" ? assets.css(text, where) : text);

  function element(node) {
    const { tagName, attributes } = node;
    const embedded = /^(object|embed)$/.test(tagName) && (attributes.data ?? attributes.src);
    if (embedded && assets.address(embedded, where)) [node.tagName, attributes.src] = ["img", embedded];
    const known = { tagName: node.tagName.toLowerCase(), rel: attributes.rel };
    elements.set(node.id, known);
    if (tagName === "canvas") attributes.style ??= "";
    changeAttributes(known, attributes);
  }

  function changeAttributes(known, attributes) {
    for (const [name, value] of Object.entries(attributes)) {
      if (typeof value === "string") attributes[name] = attribute(known, name, value);
      if (REACHES_OUT.test(name) && !isKept(attributes[name])) attributes[name] = null;
    }
    const { style, href } = attributes;
    if (style && typeof style === "object") {
      for (const [name, value] of Object.entries(style)) style[name] = Array.isArray(value) ? value.map(css) : css(value);
    }
    if (known.tagName === "link") {
      const isSheet = href && /^\s*stylesheet\s*$/i.test(known.rel);
      if (isSheet && !attributes._cssText) attributes._cssText = assets.sheet(href, where) ?? "";
      switchSheet(known, attributes);
    }
    if (known.tagName === "canvas") showCanvas(known, attributes);
  }

  const isKept = (address) => assets.owns(address) || String(address).startsWith("data:image/");

  function attribute({ tagName }, name, value) {
    if (name === "style" || name === "_cssText") return css(value);
    if (name === "srcset") return assets.srcset(value, where);
    if (tagName === "use" && name.endsWith("href")) return assets.sprite(value, where) ?? value;
    if (!Object.hasOwn(IMAGE_ATTRIBUTES, tagName) || !IMAGE_ATTRIBUTES[tagName].includes(name)) return value;
    return assets.address(value, where) ?? value;
  }

  function visit(value, parent) {
    if (value.tagName && value.attributes) element(value);
    else if (value.source === MUTATION) {
      for (const { parentId, node } of value.adds) visit(node, elements.get(parentId));
      for (const { id, attributes } of value.attributes) changeAttributes(elements.get(id) ?? {}, attributes);
      for (const text of value.texts) if (elements.get(text.id)?.isCss) text.value = css(text.value);
      return;
    } else if (parent?.tagName === "style" && "textContent" in value) {
      elements.set(value.id, { isCss: true });
      value.textContent = css(value.textContent);
    }
    for (const field of CSS_FIELDS) if (field in value) value[field] = css(value[field]);
    if (value.childNodes) return value.childNodes.forEach((child) => visit(child, value));
    for (const part of Object.values(value)) if (part && typeof part === "object") visit(part);
  }

  for (const event of events) {
    where.time = event.timestamp;
    if (event.type === META) {
      where.base = URL.parse(event.data.href) ?? undefined;
      elements.clear();
    } else if (event.type === INCREMENTAL && event.data.source === CANVAS_MUTATION) {
      event.data = pictureChange(elements.get(event.data.id) ?? {}, event.data);
    } else visit(event.data);
  }
}

// A link is replayed as a style element, on which `disabled` means nothing.
function switchSheet(link, attributes) {
  if ("media" in attributes) link.media = attributes.media;
  if ("disabled" in attributes) link.disabled = attributes.disabled !== null;
  attributes.media = link.disabled ? "not all" : (link.media ?? null);
}

// A frame that may not run scripts draws no canvas. `content` makes the element an image, and its rules still apply.
function showCanvas(canvas, attributes) {
  canvas.width = parseInt(attributes.width ?? canvas.width ?? 300);
  canvas.height = parseInt(attributes.height ?? canvas.height ?? 150);
  const blank = `<svg xmlns='http://www.w3.org/2000/svg' width='${canvas.width}' height='${canvas.height}'/>`;
  const content = canvas.picture ?? `url("data:image/svg+xml,${encodeURIComponent(blank)}")`;
  const { style } = attributes;
  if (style === null || typeof style === "string") attributes.style = `content: ${content}; ${style ?? ""}`;
  else attributes.style = { ...style, content };
}

function pictureChange(canvas, { id, scale, commands }) {
  const { base64 } = commands[1].args[0].args[0].data[0];
  canvas.picture = `image-set(url("data:image/webp;base64,${base64}") ${scale}x)`;
  const attributes = [{ id, attributes: { style: { content: canvas.picture } } }];
  return { source: MUTATION, texts: [], removes: [], adds: [], attributes };
}
