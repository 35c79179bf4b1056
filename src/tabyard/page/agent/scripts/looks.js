// What a person sees of something that has no name: its icon, or its colour, shape and size.

const SVG_SHAPES = words("circle ellipse rect polygon path line polyline");
const COLOUR_NAMES = words(
  "black white gray silver red maroon orange gold yellow olive lime green teal cyan blue navy purple magenta pink brown " +
    "coral crimson salmon tomato tan beige khaki turquoise indigo violet orchid plum lavender chocolate skyblue",
);
const HUES = [[15, "red"], [45, "orange"], [70, "yellow"], [165, "green"], [195, "cyan"], [255, "blue"], [290, "purple"], [345, "magenta"], [360, "red"]];
const POLYGONS = { 3: "triangle", 4: "quadrilateral", 5: "pentagon", 6: "hexagon" };
const ICON_CLASS = /(?:^|\s)(?:[\w-]*icons?|fa|bi|mdi|ri|ti|pi|ph|la|bx|lucide|feather)[-_]+([a-z][\w-]*)/gi;
const ICON_STYLE = /^(solid|regular|light|brands|fw|lg|sm|xs|small|large|left|right|only|button|btn|wrapper|container)$/i;
let palette = null;

// A canvas reads every notation for a colour, and the page cannot see one that is in no document.
function channelsOf(colour) {
  palette ??= { brush: new OffscreenCanvas(1, 1).getContext("2d", { willReadFrequently: true }), known: new Map() };
  const { brush, known } = palette;
  if (!known.has(colour)) {
    brush.reset();
    brush.fillStyle = "transparent";
    brush.fillStyle = colour;
    brush.fillRect(0, 0, 1, 1);
    known.set(colour, [...brush.getImageData(0, 0, 1, 1).data]);
  }
  return known.get(colour);
}

function colourNameOf(colour) {
  if (colour === "none" || colour === "rgba(0, 0, 0, 0)") return "";
  const [r, g, b, alpha] = channelsOf(colour);
  if (alpha < 25) return "";
  const exact = [...COLOUR_NAMES].find((name) => `${channelsOf(name).slice(0, 3)}` === `${[r, g, b]}`);
  if (exact) return exact;
  const [most, least] = [Math.max(r, g, b), Math.min(r, g, b)];
  const hue = ((Math.atan2(Math.sqrt(3) * (g - b), 2 * r - g - b) * 180) / Math.PI + 360) % 360;
  const name = most - least >= 20 ? HUES.find(([end]) => hue <= end)[1] : most < 50 ? "black" : least > 235 ? "white" : "gray";
  return `${name} #${[r, g, b].map((each) => each.toString(16).padStart(2, "0")).join("")}`;
}

function shapeOf(element, style, { width, height }) {
  const [tag, even] = [tagOf(element), Math.abs(width - height) < 2];
  const corners = tag === "polygon" ? element.points.length : style.clipPath.startsWith("polygon") ? style.clipPath.split(",").length : 0;
  if (corners) return POLYGONS[corners] ?? `${corners}-sided shape`;
  if (SVG_SHAPES.has(tag) && tag !== "rect") return tag === "path" ? "shape" : tag;
  const radius = parseFloat(style.borderTopLeftRadius) * (style.borderTopLeftRadius.endsWith("%") ? width / 100 : 1);
  return radius >= width / 2 - 1 ? (even ? "circle" : "ellipse") : even ? "square" : "rectangle";
}

const hasBorder = (style) => ["Top", "Right", "Bottom", "Left"].every((side) => parseFloat(style[`border${side}Width`]) > 0) && Boolean(colourNameOf(style.borderTopColor));

function paintOf(element) {
  const [style, box, tag] = [getComputedStyle(element), rectOf(element), tagOf(element)];
  if (tag === "text") return `${colourNameOf(style.fill)} ${Math.round(parseFloat(style.fontSize))}px`;
  const isShape = SVG_SHAPES.has(tag);
  const fill = tag === "line" ? "" : colourNameOf(isShape ? style.fill : style.backgroundColor);
  const outline = !fill && (isShape ? colourNameOf(style.stroke) : hasBorder(style) && colourNameOf(style.borderTopColor));
  if (!fill && !outline) return "";
  return `${fill || (tag === "line" ? outline : `${outline} outlined`)} ${shapeOf(element, style, box)} ${Math.round(box.width)}x${Math.round(box.height)}`;
}

const fileStemOf = (address) => (/^(data|blob):/.test(address ?? "data:") ? "" : address.split(/[?#]/)[0].split("/").at(-1).replace(/\.\w+$/, ""));

function ownIconOf(element) {
  const tag = tagOf(element);
  const given = attr(element, "data-icon") ?? attr(element, "icon") ?? (tag.endsWith("-icon") ? attr(element, "name") : tag === "svg" ? attr(element, "data-testid") : null);
  if (given) return given;
  if (tag === "use") return element.href?.baseVal?.split("#")[1];
  const named = [...(attr(element, "class") ?? "").matchAll(ICON_CLASS)].map((found) => found[1]).findLast((name) => !ICON_STYLE.test(name));
  if (named) return named;
  const { content, backgroundImage, maskImage } = getComputedStyle(element);
  return fileStemOf(`${content}${backgroundImage}${maskImage}`.match(/url\("(.*?)"\)/)?.[1] ?? (tag === "img" ? attr(element, "src") : null));
}

// The element and the first few that are drawn in it.
function firstParts(element) {
  const parts = [element];
  for (const part of parts) if (parts.length < 8) parts.push(...elementsIn(part).slice(0, 4).filter((each) => getComputedStyle(each).display !== "none"));
  return parts;
}

function looksOf(element) {
  const parts = firstParts(element);
  const icon = parts.map(ownIconOf).find(Boolean);
  if (icon) return { icon };
  // A drawing of several strokes is not described by one of them.
  const painted = parts.slice(1).some((part) => tagOf(part) === "path" || (SVG_SHAPES.has(tagOf(part)) && siblingsOf(part).length)) ? [] : parts.slice(0, 3);
  return { paint: painted.map(paintOf).find(Boolean) };
}

// A small picture or a plain shape that says something without words.
function isSymbol(element, style) {
  const tag = tagOf(element);
  if (SVG_SHAPES.has(tag)) return rectOf(element.ownerSVGElement ?? element).width > 64 && elementCountOf(parentOf(element)) <= 50 && Boolean(paintOf(element));
  if (tag !== "svg" && (firstChildOf(element) || style.position === "absolute")) return false;
  const { width, height } = rectOf(element);
  if (Math.min(width, height) < 8 || Math.max(width, height) > 64 || attr(element, "aria-hidden") === "true" || attr(element, "alt") === "") return false;
  return Object.values(looksOf(element)).some(Boolean);
}
