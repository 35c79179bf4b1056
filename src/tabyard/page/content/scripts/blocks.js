// The pieces of the document that is built, and the rules that reshape them for Markdown.
// A piece is a string, or an element with `tag`, `attributes` and `children`.

const BLOCK_TAGS = words(
  "address article aside blockquote caption dd details div dl dt figcaption figure footer h1 h2 h3 h4 h5 h6 header hr " +
    "iframe li main nav ol p pre section summary table td th tr ul",
);
const VOID_TAGS = words("br hr img");
const MAX_NESTING = 100;
const MAX_PLAIN_CELL = 400;

const isBlock = (piece) => BLOCK_TAGS.has(piece.tag);
const isHeading = (piece) => /^h[1-6]$/.test(piece.tag);
const sizeOf = (piece) => piece.size ?? piece.trim().length;
const sum = (pieces) => pieces.reduce((size, piece) => size + sizeOf(piece), 0);
const contains = (piece, test) => piece.children?.some((child) => test(child) || contains(child, test)) ?? false;

function make(tag, children = [], attributes = {}) {
  return { tag, children, attributes, size: sum(children) + (/^(img|hr|iframe)$/.test(tag) ? 1 : 0) };
}

// For a link, a heading or a cell, which Markdown keeps on one line.
function flattened(pieces, separator = " ") {
  const flat = [];
  let isDue = false;
  const add = (piece) => {
    if (isBlock(piece) && piece.tag !== "iframe") {
      isDue = true;
      piece.children.forEach(add);
      isDue = true;
    } else if (sizeOf(piece) || flat.length) {
      if (isDue && flat.length && sizeOf(piece)) flat.push(separator);
      isDue &&= !sizeOf(piece);
      flat.push(piece.tag === "br" ? separator : piece);
    }
  };
  pieces.forEach(add);
  return flat;
}

// A card that is one link keeps its structure, and its heading takes the link.
function linked(children, attributes) {
  const headingIn = (pieces) => pieces.filter(isBlock).map((piece) => (isHeading(piece) ? piece : headingIn(piece.children))).find(Boolean);
  const heading = headingIn(children);
  if (!heading) return [make("a", flattened(children), attributes)];
  heading.children = [make("a", heading.children, attributes)];
  return children;
}

// Short items that are drawn side by side become one line. Such an item has a `box`.
function inLines(pieces, isRow) {
  const lines = [];
  let line = null;
  let last = null;
  for (const piece of pieces.filter(sizeOf)) {
    if (isBlock(piece) && !piece.box) {
      lines.push(piece);
      line = last = null;
      continue;
    }
    const goesOn = line && (piece.box && last ? shareALine(last, piece.box) : isRow);
    if (!goesOn) lines.push((line = make("div")));
    const added = piece.box ? piece.children : [piece];
    if (goesOn && added.find(sizeOf)?.tag !== "sup") line.children.push(" ");
    for (const each of added) line.children.push(each);
    line.size += sizeOf(piece);
    last = piece.box;
  }
  return lines.length === 1 && line ? line.children : lines;
}

function codeText(pieces) {
  let text = "";
  let endedLine = false;
  const add = (piece) => {
    if (typeof piece === "string") {
      text += endedLine ? piece.replace(/^\n/, "") : piece;
      endedLine &&= !piece;
    } else if (piece.tag === "br") {
      text += "\n";
    } else if (isBlock(piece)) {
      if (text && !text.endsWith("\n")) text += "\n";
      const start = text.length;
      endedLine = false;
      piece.children.forEach(add);
      if (text.length === start || !text.endsWith("\n")) text += "\n";
      endedLine = true;
    } else {
      piece.children.forEach(add);
    }
  };
  pieces.forEach(add);
  return text.replace(/^\n+/, "").trimEnd();
}

// Null for a table that only lays out a page, or that holds what a cell of Markdown cannot.
function dataTable({ rows, caption }, children) {
  const cells = rows.flat();
  const hasHeaders = cells.some((cell) => cell.isHeader);
  if (!rows.some((row) => row.length > 1) || (rows.length < 2 && !hasHeaders)) return null;
  if (sum(cells) + sum(caption) < sum(children)) return null;
  const cannotFit = (piece) => /^(table|iframe)$/.test(piece.tag) || (piece.tag === "pre" && codeText(piece.children).includes("\n"));
  const holdsAPage = (cell) => contains(cell, isHeading) || (cell.size > MAX_PLAIN_CELL && contains(cell, (piece) => isBlock(piece) || piece.tag === "br"));
  if (cells.some((cell) => contains(cell, cannotFit) || (!hasHeaders && holdsAPage(cell)))) return null;
  const cellOf = (cell) => make(cell.isHeader ? "th" : "td", flattened(cell.children, make("br")), cell.spans);
  const filled = rows.filter((row) => sum(row) || row.length).map((row) => make("tr", row.map(cellOf)));
  return make("table", caption.length ? [make("caption", flattened(caption)), ...filled] : filled);
}

// Markdown counts only in digits and upward, so any other marker is written out.
function numbered(items, list, style) {
  const roman = (number) =>
    Object.entries({ m: 1000, cm: 900, d: 500, cd: 400, c: 100, xc: 90, l: 50, xl: 40, x: 10, ix: 9, v: 5, iv: 4, i: 1 })
      .map(([letters, value]) => letters.repeat([Math.floor(number / value), (number %= value)][0]))
      .join("");
  const alpha = (number) => (number > 26 ? alpha(Math.floor((number - 1) / 26)) : "") + String.fromCharCode(97 + ((number - 1) % 26));
  const write = { roman, alpha, latin: alpha }[style.listStyleType.split("-")[1]];
  const listed = items.filter((item) => item.tag === "li");
  if (!write && !list.reversed && !listed.some((item) => item.value)) return make("ol", items, { start: attr(list, "start") });
  let number = list.reversed && attr(list, "start") === null ? listed.length : list.start;
  for (const item of listed) {
    number = item.value || number;
    const marker = write && number > 0 && number < 4000 ? write(number) : `${number}`;
    let first = item;
    while (/^(p|div)$/.test(first.children.find(sizeOf)?.tag)) first = first.children.find(sizeOf);
    first.children.unshift(`(${style.listStyleType.startsWith("upper") ? marker.toUpperCase() : marker}) `);
    number += list.reversed ? -1 : 1;
  }
  return make("ul", items);
}

const escaped = (text) => text.replace(/[&<>"]/g, (character) => `&#${character.charCodeAt(0)};`);

// Elements nested deeper than parsers will go leave only their text. The server fills in each frame.
function markupOf(piece, depth = 0) {
  if (typeof piece === "string") return escaped(piece);
  if (piece.tag === "iframe") return `<!--frame ${piece.id}-->`;
  const inner = piece.children.map((child) => markupOf(child, depth + 1)).join("");
  if (depth > MAX_NESTING) return ` ${inner} `;
  const attributes = Object.entries(piece.attributes).map(([name, value]) => (value == null ? "" : ` ${name}="${escaped(value)}"`));
  return `<${piece.tag}${attributes.join("")}>${VOID_TAGS.has(piece.tag) ? "" : `${inner}</${piece.tag}>`}`;
}
