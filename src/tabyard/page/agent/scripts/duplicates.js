// Leaves one node for each thing that a person would point at, however many elements it is made of.

const areaOf = ({ width, height }) => width * height;
const isSelected = (node) => attr(node.element, "aria-selected") === "true";
const holdsValue = (node) => FIELD_ROLES.has(node.role) || checkedOf(node.element) !== undefined;

function isSameThing(outer, inner) {
  if (inner.standIn === outer.element) return true;
  if (inner.cursor?.endsWith("-resize") || inner.role === "scrollarea") return false;
  const [around, box] = [outer, inner].map((node) => rectOf(shownSurfaceOf(node.element) ?? node.element));
  const fills = areaOf(box) >= 0.8 * areaOf(around);
  if (fills && inner.role === "clickable" && !textIn(inner.element)) return true;
  if (hasTextBeside(outer, [inner])) return false;
  return fills || (around.height <= box.height + 40 && (around.width <= box.width + 40 || Boolean(outer.shownAs || FIELD_ROLES.has(inner.role) || textIn(inner.element))));
}

// The one with a role or a state stays. Of two plain ones the inner does, since a click on it reaches both.
function merge(outer, inner) {
  const saysMore = outer.shownAs === "columnheader" || isSelected(outer);
  const isPlain = outer.role === "clickable" && !saysMore;
  if (FIELD_ROLES.has(outer.role) ? inner.role !== "clickable" : holdsValue(inner) && !isPlain) return;
  const keepsOuter = isPlain ? Boolean(outer.shownAs) && inner.role === "clickable" : !(/^(button|link)$/.test(outer.role) && inner.role !== "clickable");
  const [kept, dropped] = keepsOuter ? [outer, inner] : [inner, outer];
  dropped.isDropped = true;
  kept.alias ??= dropped.element;
  if (keepsOuter && !FIELD_ROLES.has(outer.role)) faces.set(outer.element, faces.get(inner.element) ?? inner.element);
}

// What is too large to read through is taken to have some.
function hasTextBeside(outer, inner) {
  const { plain, whole } = piecesIn(outer.element, null, (each) => inner.some((node) => node.element === each));
  return plain.length > 0 || !whole;
}

// A row of headers, or a wrapper of some buttons, is all said by the lines under it.
function isSpeltOut(node, inner) {
  if (node.role !== "clickable" || isSelected(node) || !inner.length) return false;
  if (node.shownAs === "row") return inner.some((each) => each.shownAs === "columnheader") || (!node.inDetail && !hasTextBeside(node, inner));
  const isWrapper = !node.shownAs && inner.length > 1 && !isDraggable(node.element, node.cursor) && inner.every((each) => each.role !== "clickable");
  const isMostOfIt = (each) => areaOf(rectOf(each.element)) > areaOf(rectOf(node.element)) / 2;
  return isWrapper && (node.cursor !== "pointer" || inner.some(holdsValue) || inner.some(isMostOfIt)) && !hasTextBeside(node, inner);
}

// A header or a tab may have icons of its own beside the caption that takes its clicks.
function dropCaption(outer, inner) {
  const caption = inner.find((node) => node.role === "clickable" && !node.shownAs && textIn(node.element));
  if (!caption || FIELD_ROLES.has(outer.role) || hasTextBeside(outer, [caption])) return;
  caption.isDropped = true;
  faces.set(outer.element, faces.get(caption.element) ?? caption.element);
}

// These repeat a control: what is drawn in an editor, and a label that passes its clicks on.
function echoesAmong(nodes) {
  const editors = nodes.filter((node) => node.standIn && FIELD_ROLES.has(node.role)).map((node) => node.standIn);
  const labelled = nodes.filter((node) => FIELD_ROLES.has(node.role) || node.role === "radiogroup");
  const labels = new Set(labelled.flatMap((node) => node.element.ariaLabelledByElements ?? []));
  return ({ element, role }) =>
    (role === "clickable" && labels.has(element)) ||
    (editors.length > 0 && /^(clickable|text|img|scrollarea|dropzone)$/.test(role) && editors.some((editor) => editor.contains(element)));
}

// The sheet that a pane scrolls over, or the body of a shape that is dragged as a whole.
function isBackground({ element, role, cursor, shownAs, parent }) {
  if (role !== "clickable" || shownAs || !parent?.isControl) return false;
  const [box, around] = [element, parent.element].map(rectOf);
  if (parent.role === "scrollarea") return element instanceof SVGElement && box.width >= around.width && box.height >= around.height;
  return SVG_SHAPES.has(tagOf(element)) && isDraggable(element, cursor) && isDraggable(parent.element, parent.cursor) && areaOf(box) > areaOf(around) / 2;
}

function dropDuplicates(nodes) {
  const isEcho = echoesAmong(nodes);
  const held = new Map();
  for (const node of nodes.toReversed()) {
    const inner = held.get(node) ?? [];
    if (node.isTrigger && (!inner.length || matches(node.element, OPENS) || (node.role === "menu" && node.cursor === "pointer"))) {
      Object.assign(node, { isContext: false, isControl: true, shownAs: node.role, role: "clickable" });
    } else if (isBackground(node)) {
      node.isDropped = true;
      if (node.parent.role === "clickable") faces.set(node.parent.element, node.element);
    } else if (isEcho(node) || isSpeltOut(node, inner)) {
      node.isDropped = true;
    } else if (node.isControl && node.shownAs !== "row" && inner.length) {
      if (inner.length > 1) dropCaption(node, inner);
      else if (isSameThing(node, inner[0])) merge(node, inner[0]);
    }
    if (!node.holder) continue;
    if (!held.has(node.holder)) held.set(node.holder, []);
    held.get(node.holder).push(...[node, ...inner].filter((each) => each.isControl && !each.isDropped));
  }
}
