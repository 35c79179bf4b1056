// What can be dragged, and where it may be dropped.

const MOVING = words("grab grabbing move all-scroll");
const ZONE_NAME = /drop(pable|[-_]?(zone|target|area|here|box))|(^|[\s_-])drop(\s|$)/i;
// Handed over by the server, like those that listen for clicks.
const listenedForDrops = new WeakSet();

function isDraggable(element, cursor) {
  if (MOVING.has(cursor) || attr(element, "draggable") === "true") return true;
  return /(?<!(non|not|un)-?)(draggable|sortable-handle)(\s|$)/i.test(attr(element, "class") ?? "");
}

// A framework's root hears every event, so a drop listener alone does not make it a zone.
function saysItTakesDrops(element) {
  if (ZONE_NAME.test(`${attr(element, "class")} ${attr(element, "id")}`) || attr(element, "aria-dropeffect")) return true;
  return listenedForDrops.has(element) && !matches(element, "html, body, body > *:has(* * *)");
}

function looksLikeZone(element, draggables) {
  const [style, { width, height }] = [getComputedStyle(element), rectOf(element)];
  if (Math.min(width, height) < 24 || matches(element, CELL)) return false;
  if (SVG_SHAPES.has(tagOf(element))) return matches(element, "rect, circle, ellipse") && (style.stroke !== "none" || Math.min(width, height) >= 40);
  const isEmpty = !elementCountOf(element) && !element.textContent.trim();
  if (!hasBorder(style)) return isEmpty && Math.min(width, height) >= 40 && matches(element, "div, ul, ol") && Boolean(colourNameOf(style.backgroundColor));
  if (isEmpty || /dashed|dotted/.test(style.borderTopStyle) || draggables.some((each) => parentOf(each) === element)) return true;
  return height >= 40 && elementCountOf(element) <= 1 && element.textContent.length <= 40 && !element.querySelector(WIDGET);
}

// A page that follows the pointer itself marks no zone, so the boxes near what can be dragged are taken for them.
function zonesAmong(boxes, nodes) {
  const mayMove = (node) => node.role === "clickable" && (isDraggable(node.element, node.cursor) || SVG_SHAPES.has(tagOf(node.element)));
  const draggables = nodes.filter((node) => node.inView && mayMove(node)).map((node) => node.element).slice(0, 100);
  if (!draggables.length) return boxes.filter(({ element }) => listenedForDrops.has(element) && saysItTakesDrops(element));
  const nearby = new Set(draggables.map((each) => [...upFrom(each)].slice(0, 4).at(-1)));
  const isNearby = (element) => [...nearby].some((above) => Node.prototype.contains.call(above, element));
  return boxes.filter(({ element }) => saysItTakesDrops(element) || (isNearby(element) && looksLikeZone(element, draggables)));
}

// The pointer passes through a shape with no fill, to the drawing behind it.
const isWithinOutline = (hit, zone) => hit === zone.ownerSVGElement && entries.get(latestEntry.get(zone))?.role === "dropzone";
