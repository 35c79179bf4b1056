// What a person can see of a document. Waits, snapshots and the reader all go by these rules.

const outOfFlow = (style) => style.position === "absolute" || style.position === "fixed";
const hasArea = (box) => box.width > 1 && box.height > 1;
const hasWords = (text) => /[\p{L}\p{N}]/u.test(text);
const textContentOf = getter(Node, "textContent");
const isOffScreen = (box) => box.right <= 0 || box.bottom <= 0 || box.left >= innerWidth || box.top >= innerHeight;

// Whether an element hides what is in it by other means than `display` and `visibility`.
// `patient` counts what is about to fade in on the screen, which a wait must not.
function isOutOfSight(element, style, { scrolled, patient } = {}) {
  const { display, position } = style;
  if (display === "contents") return false;
  if (style.opacity === "0" && !(fadesIn(element, style) && (patient || isOffScreen(rectOf(element))))) return true;
  if (display !== "inline") {
    if (/^(inset\((50|100)%\)|circle\(0(px|%)[ )])/.test(style.clipPath)) return true;
    if (/^matrix\((0, 0|[^,]+, [^,]+, 0, 0),/.test(style.transform) || style.scale === "0") return true;
  }
  if (position === "static") return false;
  if (position !== "relative" && /^rect\(([01]px,? ?){4}\)$/.test(style.clip)) return true;
  if (position !== "fixed") return isOffPage(element, style, scrolled);
  const box = rectOf(element);
  return hasArea(box) && isOffScreen(box);
}

// A box that is in the flow may be the track of a carousel, whose slides reach far beyond it.
function isOffPage(element, style, scrolled) {
  const box = rectOf(element);
  if (!hasArea(box) || (box.left >= 0 && box.top >= 0)) return false;
  const [right, bottom] = [box.left + Math.max(box.width, element.scrollWidth), box.top + Math.max(box.height, element.scrollHeight)];
  return (!scrolled && bottom + scrollY <= 0) || (right + scrollX <= (scrolled ? -5000 : 0) && style.direction === "ltr");
}

// Much of a modern page is transparent until it is scrolled to. Menus and tips wait outside the flow.
function fadesIn(element, style) {
  if (Element.prototype.getAnimations.call(element).length) return true;
  const willMove = style.transitionDuration !== "0s" || style.transform !== "none" || style.willChange !== "auto";
  return willMove && !outOfFlow(style) && (hasWords(textContentOf(element)) || Boolean(Element.prototype.querySelector.call(element, "img")));
}

function clipsAll(element, style) {
  if (/^(inline|contents)$/.test(style.display) || element === document.body || element === document.documentElement) return false;
  const box = rectOf(element);
  return (box.width <= 1 && style.overflowX !== "visible") || (box.height <= 1 && style.overflowY !== "visible");
}

// What holds inside an element, given what holds `around` it. A box of no size has `clipped` all but what is positioned out of it.
function sightInside(element, style, around) {
  if (!around.clipped && style.overflow === "visible") return around;
  const { position } = style;
  const within = { ...around };
  if (position === "fixed" || (position === "absolute" && around.clipped === "static")) within.clipped = null;
  if (style.overflow !== "visible") {
    if (clipsAll(element, style)) within.clipped = position === "static" && !within.clipped ? "static" : "positioned";
    within.scrolled ||= element !== document.scrollingElement && (element.scrollTop !== 0 || element.scrollLeft !== 0);
  } else if (within.clipped && position !== "static") {
    within.clipped = "positioned";
  }
  return within;
}

function isSeen(element, { patient = false } = {}) {
  let sight = { patient };
  for (const above of [...upFrom(element)].reverse()) {
    const style = getComputedStyle(above);
    if (style.display === "none" || isOutOfSight(above, style, sight)) return false;
    sight = sightInside(above, style, sight);
  }
  return !sight.clipped && (getComputedStyle(element).display === "contents" || Element.prototype.checkVisibility.call(element));
}

function showsText(element, style) {
  if (style.visibility !== "visible" || style.fontSize === "0px" || parseFloat(style.textIndent) <= -999) return false;
  if (!/^rgba\(.*, 0\)$/.test(style.webkitTextFillColor) || style.textShadow !== "none" || style.webkitTextStrokeWidth !== "0px") return true;
  // Transparent letters may be filled with a background, or lie over a canvas that draws them, as in a PDF viewer.
  const draws = (above) => getComputedStyle(above).backgroundClip.includes("text") || (outOfFlow(style) && matches(above, ":has(> canvas, > * > canvas)"));
  return element instanceof SVGElement || [...upFrom(element)].slice(0, 4).some(draws);
}

function textBox(node, which) {
  const range = new Range();
  range.selectNodeContents(node);
  return [...range.getClientRects()].at(which);
}

const shareALine = (one, other) => other.top < one.bottom - 2 && other.bottom > one.top + 2;

// Whether an element within a line may put a gap beside its text.
const makesRoom = (tag, style) => !/^(code|kbd|mark|samp|tt)$/.test(tag) && (style.display !== "inline" || style.margin !== "0px" || style.padding !== "0px");

// How a text stands to the one before it: "raised", "apart", or neither.
function placing(before, node, fontSize) {
  const [last, first] = [textBox(before.node, -1), textBox(node, 0)];
  if (!last || !first) return null;
  if (!shareALine(last, first)) return "apart";
  const gap = Math.max(first.left - last.right, last.left - first.right);
  const isHigher = first.bottom < last.bottom - last.height / 4;
  if (fontSize < 0.9 * before.fontSize && isHigher && gap < before.fontSize / 4) return "raised";
  return gap > fontSize / 6 ? "apart" : null;
}

// Whether two texts that touch in the markup need a space, given the elements that begin or end `between` them.
// Raised digits do, or a price of 19.99 would read 1999.
function standApart(last, next, between) {
  const meeting = last.data.slice(-1) + next.data.slice(0, 1);
  const areDigits = /^\d\d$/.test(meeting);
  if (!/^[^\s([][^\s.,;:!?)\]]$/.test(meeting)) return false;
  if (!areDigits && !between.some((element) => makesRoom(tagOf(element), getComputedStyle(element)))) return false;
  const sizeOf = (node) => parseFloat(getComputedStyle(parentOf(node)).fontSize);
  const placed = placing({ node: last, fontSize: sizeOf(last) }, next, sizeOf(next));
  return placed === "apart" || (placed === "raised" && areDigits);
}

// The text that a style sheet puts before or after an element. An icon font's characters mean nothing.
function generatedText(element, pseudo) {
  const style = getComputedStyle(element, pseudo);
  if (!style.content.includes('"') || /counters?\(/.test(style.content)) return "";
  if (style.display === "none" || style.opacity === "0" || !showsText(element, style)) return "";
  const text = stringsIn(style.content).drawn.replace(/\p{Co}/gu, "");
  return text && (style.display !== "inline" || style.marginLeft !== "0px" || style.marginRight !== "0px") ? ` ${text} ` : text;
}

// Styles are slow to read, and a snapshot asks about each element many times. An answer is kept until the script next yields.
function remembered(answer) {
  const known = new Map();
  return (element, ...more) => {
    if (!known.size) queueMicrotask(() => known.clear());
    if (!known.has(element)) known.set(element, answer(element, ...more));
    return known.get(element);
  };
}
