// Finds points that really hit an element, and checks again as the click arrives.

const FRACTIONS = [0.5, 0.3, 0.7, 0.08, 0.92];
const POINTER_EVENTS = ["pointerdown", "mousedown", "pointerup", "mouseup", "click", "auxclick", "dblclick", "contextmenu"];

function hitAt(x, y) {
  let hit = document.elementFromPoint(x, y);
  for (let inner; hit && (inner = rootOf(hit)?.elementFromPoint(x, y)) && inner !== hit; ) {
    if (inner.getRootNode() !== rootOf(hit)) break;
    hit = inner;
  }
  // Slotted text is reported as its host, not as the element in which it is drawn.
  const slots = hit ? [...(rootOf(hit)?.querySelectorAll("slot") ?? [])] : [];
  const covers = (box) => box.left <= x && x <= box.right && box.top <= y && y <= box.bottom;
  return slots.find((slot) => boxesOf(slot).some(covers)) ?? hit;
}

// Null for a miss. Otherwise the element, or else another control inside it that would take the click.
function takerOf(hit, element) {
  if (isWithinOutline(hit, element)) return element;
  const surfaces = pointableOf(element);
  const hasStandIn = Boolean(standInOf(element)); // Its parts listen on the field's behalf.
  let taker = element;
  for (const above of upFrom(hit)) {
    if (surfaces.includes(above)) return taker;
    if (taker === element && (CONTROL_ROLES.has(roleOf(above)) || (listened.has(above) && !hasStandIn))) taker = above;
  }
  return null;
}

function aim(id, { position, force, enabled, scroll, hasScrolled }) {
  const problem = staleness(id);
  if (problem) return problem;
  const element = elementOf(id);
  const surfaces = pointableOf(element).filter(isShown);
  if (!surfaces.length) return { obstacle: "hidden" };
  if (enabled && !force && isDisabled(element)) return { obstacle: "disabled" };
  if (scroll) {
    const moved = getComputedStyle(surfaces[0]).display === "contents" ? (elementsIn(surfaces[0])[0] ?? parentOf(surfaces[0])) : surfaces[0];
    Element.prototype.scrollIntoView.call(moved, { block: scroll, inline: scroll, behavior: "instant" });
  }
  const parts = partBoxesOf(id);
  const box = parts?.[0] ?? rectOf(shownSurfaceOf(element) ?? surfaces[0]);
  const candidates = position
    ? [[box.x + position.x, box.y + position.y]]
    : (parts ?? surfaces.flatMap((surface) => boxesOf(surface).slice(0, 6))).map((each) => overlap(each, viewport())).filter((each) => !isEmpty(each))
        .flatMap(({ left, top, right, bottom }) => FRACTIONS.flatMap((v) => FRACTIONS.map((u) => [left + u * (right - left), top + v * (bottom - top)])));
  const [clean, taken] = [[], new Map()];
  let cover = null;
  for (const point of candidates) {
    const hit = hitAt(...point);
    const taker = hit && takerOf(hit, element);
    if (taker === element || (taker && position)) clean.push(point);
    else if (taker) taken.set(taker, [...(taken.get(taker) ?? []), point]);
    else cover ??= hit;
    if (clean.length && window === top) break; // A frame needs spare points, as its parents may cover some.
  }
  // A mere wrapper is one with the control that fills it, and a row can be clicked only in its cells.
  const part = taken.size === 1 && !cover ? [...taken.keys()][0] : matches(element, ROW) && [...taken.keys()].find((each) => matches(each, CELL));
  const points = clean.length ? clean : part ? taken.get(part) : force && hasScrolled ? candidates.slice(0, 1) : [];
  if (points.length) return { points: onScreen(points) };
  cover ??= [...taken.keys()][0];
  return cover ? { obstacle: "covered", cover: sketch(cover) } : { obstacle: "outside" };
}

// Input is addressed to the part of the page that a zoomed phone shows.
const onScreen = (points) => points.map(([x, y]) => [x - visualViewport.offsetLeft, y - visualViewport.offsetTop]);

const inView = (points) => onScreen(points.filter((point) => hitAt(...point)));

// The visual viewport leaves out scroll bars, and on a zoomed phone it is only a part of the window.
const viewportSize = () => (visualViewport.scale === 1 ? [innerWidth, innerHeight] : [visualViewport.width, visualViewport.height]);

function pointedAt(x, y) {
  const [width, height] = viewportSize();
  if (x < 0 || y < 0 || x >= width || y >= height) return { outside: `${Math.round(width)} by ${Math.round(height)}` };
  const hit = hitAt(x + visualViewport.offsetLeft, y + visualViewport.offsetTop) ?? document.documentElement;
  const control = [...upFrom(hit)].find((above) => CONTROL_ROLES.has(roleOf(above))) ?? hit;
  return { id: enter(control).id, hit: sketch(control), disabled: isDisabled(control), opaque: matches(hit, "canvas, iframe, frame, embed, object") };
}

// Takes points of a frame's own viewport into this document, and keeps those that reach the frame.
function through(id, points, force) {
  const problem = staleness(id);
  if (problem) return problem;
  const frame = elementOf(id);
  let matrix = new DOMMatrix();
  for (const above of upFrom(frame)) {
    const { transform, rotate, scale } = getComputedStyle(above);
    const turned = /^\S+deg$/.test(rotate) ? `rotate(${rotate})` : "";
    const scaled = scale === "none" ? "" : `scale(${scale.split(" ").slice(0, 2)})`;
    matrix = new DOMMatrix(`${turned} ${scaled} ${transform === "none" ? "" : transform}`.trim() || "none").multiply(matrix);
  }
  const [box, style, zoom] = [rectOf(frame), getComputedStyle(frame), frame.currentCSSZoom ?? 1];
  // However a box is scaled or turned, its centre is that of its bounding rectangle.
  const mapped = points.map(([x, y]) => {
    const dx = (x + frame.clientLeft + parseFloat(style.paddingLeft) - frame.offsetWidth / 2) * zoom;
    const dy = (y + frame.clientTop + parseFloat(style.paddingTop) - frame.offsetHeight / 2) * zoom;
    return [box.x + box.width / 2 + matrix.a * dx + matrix.c * dy, box.y + box.height / 2 + matrix.b * dx + matrix.d * dy];
  });
  const hits = mapped.map((point) => hitAt(...point));
  const reaching = mapped.filter((_, index) => hits[index] === frame || (force && hits[index]));
  if (reaching.length) return { points: onScreen(reaching) };
  const cover = hits.find(Boolean);
  return cover ? { obstacle: "covered", cover: sketch(cover) } : { obstacle: "outside" };
}

let guarding = null;

// The page can change between aiming and clicking. A press that would miss is swallowed, to be made again.
// With no ID, the target is in a frame further in, and any press that arrives here is a miss.
function guard(id) {
  unguard();
  const state = (guarding = { missed: null, listening: new AbortController() });
  const judge = (event) => {
    if (!event.isTrusted) return;
    state.missed ??= !id || Boolean(staleness(id)) || !takerOf(hitAt(event.clientX, event.clientY), elementOf(id));
    if (!state.missed) return state.listening.abort();
    event.preventDefault();
    event.stopImmediatePropagation();
  };
  for (const type of POINTER_EVENTS) addEventListener(type, judge, { capture: true, signal: state.listening.signal });
}

function unguard() {
  const missed = guarding?.missed === true;
  guarding?.listening.abort();
  guarding = null;
  return missed;
}

function scrollerFor(id, vertical) {
  const room = (each) => (vertical ? each.scrollHeight - each.clientHeight : each.scrollWidth - each.clientWidth) > 1;
  const scrolls = (each) => each !== document.documentElement && room(each) && /auto|scroll/.test(getComputedStyle(each)[vertical ? "overflowY" : "overflowX"]);
  const page = document.scrollingElement ?? document.documentElement;
  if (id) return [...upFrom(elementOf(id))].find(scrolls) ?? page;
  // An application often keeps the page still, and scrolls a pane that fills most of it.
  const area = (each) => each.clientWidth * each.clientHeight;
  const panes = room(page) ? [] : [...everyRoot()].flatMap((root) => [...root.querySelectorAll("*")]).filter(scrolls);
  return panes.sort((a, b) => area(b) - area(a))[0] ?? page;
}

let lastScroller = null;

function scrollPane(id, { left, top, absolute, smooth }) {
  lastScroller = scrollerFor(id, top !== null);
  const options = { left: left ?? undefined, top: top ?? undefined, behavior: smooth ? "smooth" : "instant" };
  const distance = (wanted, now) => (wanted === null ? 0 : wanted - (absolute ? now : 0));
  vouch(lastScroller, `scroll ${distance(left, lastScroller.scrollLeft)} ${distance(top, lastScroller.scrollTop)}`);
  Element.prototype[absolute ? "scrollTo" : "scrollBy"].call(lastScroller, options);
}

// Before the wheel turns over an element.
function watchPane(id, vertical) {
  lastScroller = scrollerFor(id, vertical);
  return scrollPosition();
}

function scrollToElement(id) {
  lastScroller = scrollerFor(id, true);
  const { scrollLeft, scrollTop } = lastScroller;
  Element.prototype.scrollIntoView.call(shownSurfaceOf(elementOf(id)) ?? elementOf(id), { block: "center", behavior: "instant" });
  vouch(lastScroller, `scroll ${lastScroller.scrollLeft - scrollLeft} ${lastScroller.scrollTop - scrollTop}`);
}

function scrollPosition() {
  const { scrollLeft, scrollTop, scrollHeight, clientHeight } = lastScroller;
  return { x: Math.round(scrollLeft), y: Math.round(scrollTop), maxY: scrollHeight - clientHeight };
}

// The corners of an element's box, for a picture of it.
function cornersOf(id) {
  const { left, top, right, bottom } = rectOf(shownSurfaceOf(elementOf(id)) ?? elementOf(id));
  return [[left, top], [right, bottom]];
}

function frameOffset(id) {
  const [frame, style] = [elementOf(id), getComputedStyle(elementOf(id))];
  const box = rectOf(frame);
  const scale = box.width / frame.offsetWidth;
  return [box.x + scale * (frame.clientLeft + parseFloat(style.paddingLeft)), box.y + scale * (frame.clientTop + parseFloat(style.paddingTop)), scale];
}
