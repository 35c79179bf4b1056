// Where a control is on the screen, when that is not simply its own box.

const WIDGET = "a[href], button, input, select, textarea, summary, [role]";
const TOGGLE = "input:is([type=checkbox i], [type=radio i])";
// The child that shares a control's ref, and may be the one that listens.
const faces = new WeakMap();

const descendantsOf = (element) => [...Element.prototype.querySelectorAll.call(element, "*")];

function isConcealed(element, isField) {
  const [{ width, height }, { clip, clipPath, overflow, zIndex }] = [rectOf(element), getComputedStyle(element)];
  if (/^rect\(([01]px,? ?){4}\)/.test(clip) || /^inset\((50|100)%/.test(clipPath)) return true;
  return isField ? width <= 2 || height <= 2 || zIndex < 0 : width <= 4 && height <= 4 && /hidden|clip/.test(overflow);
}

// Editors and sliders keep a real field out of sight for the keyboard, and draw something in its place.
function standInOf(field) {
  if (!matches(field, "textarea, input:not([type=file i]), div[role=textbox]") || field.tabIndex < 0 || attr(field, "aria-hidden") === "true") return null;
  const wrapper = parentOf(field);
  const hidden = wrapper && isConcealed(wrapper, false) ? wrapper : isConcealed(field, true) && field;
  if (!hidden || !field.checkVisibility({ visibilityProperty: true })) return null;
  const box = [...upFrom(parentOf(hidden))].slice(0, 3).find((above) => rectOf(above).width > 4 && rectOf(above).height > 4);
  if (!box || matches(box, "html, body, main, form, fieldset, dialog")) return null;
  if (field.type === "range") return box;
  const others = descendantsOf(box).filter((each) => each !== field);
  const takesClicks = (each) => listened.has(each) || getComputedStyle(each).cursor === "pointer";
  const isAlone = () => !others.some((each) => CONTROL_ROLES.has(roleOf(each)) && isShown(each));
  if (matches(field, TOGGLE)) return !surfacesOf(field).slice(1).some(isShown) && takesClicks(box) && isAlone() ? box : null;
  // A trap for robots is hidden in the same way, but nothing around it invites typing.
  return linesIn(box) || (isAlone() && (field === focused() || roleOf(field) === "combobox" || [box, ...others].some(takesClicks))) ? box : null;
}

const linesIn = (editor) => [editor, ...descendantsOf(editor)].find((each) => !matches(each, "input, textarea") && getComputedStyle(each).cursor === "text");
const shownSurfaceOf = (element) => standInOf(element) ?? surfacesOf(element).find(isShown);
const pointableOf = (element) => [standInOf(element) ?? faces.get(element), ...surfacesOf(element)].filter(Boolean);

// CodeMirror 5 lists its lines in order, and Monaco places each by itself.
function rowsIn(lines) {
  const listed = [...lines.querySelectorAll("pre[role=presentation]")].filter((row) => row.checkVisibility({ visibilityProperty: true }));
  const placed = elementsIn(lines).filter((row) => getComputedStyle(row).position === "absolute" && row.style.top);
  return listed.length ? listed : placed.sort((a, b) => rectOf(a).top - rectOf(b).top);
}

// A code editor draws only the lines near its view. CodeMirror 6 marks the room that it leaves for the others.
function hasUndrawnLines(field) {
  const editor = standInOf(field);
  const lines = editor && linesIn(editor);
  const rows = lines ? rowsIn(lines).map(rectOf) : [];
  if (!rows.length) return Boolean(field.querySelector(".cm-gap"));
  return rows[0].top - rectOf(lines).top > rows[0].height || rows.at(-1).bottom > rectOf(editor).bottom - 1;
}

// An editor's own field holds nothing, or only the text near the caret.
function shownValueOf(element, role) {
  const editor = role === "textbox" && tagOf(element) !== "input" && standInOf(element);
  const lines = editor && linesIn(editor);
  if (!lines) return valueOf(element, role);
  const rows = rowsIn(lines);
  const text = rows.length ? rows.map((row) => row.textContent).join("\n") : lines.innerText;
  return text.replaceAll("\u00a0", " ").replaceAll("\u200b", "") || (valueOf(element, role) ?? "");
}

function textRange(first, last) {
  const range = new Range();
  range.setStartBefore(first);
  range.setEndAfter(last);
  return range;
}

// Some refs stand for a part of an element: a run of its text, or the corner by which it is resized.
function partBoxesOf(id) {
  const { role, run } = entries.get(id);
  if (run) return [...textRange(...run.map((node) => node.deref())).getClientRects()].filter(({ width }) => width > 1).slice(0, 6);
  if (role !== "grip") return null;
  const { left, right, bottom } = rectOf(elementOf(id));
  return [new DOMRect(getComputedStyle(elementOf(id)).direction === "rtl" ? left + 2 : right - 10, bottom - 10, 8, 8)];
}

// For a picture: each one's box, or null if it cannot be seen there. Only the top document is shown beyond its viewport.
function seenBoxes(ids) {
  return ids.map((id) => {
    const surface = elementOf(id)?.isConnected && shownSurfaceOf(elementOf(id));
    if (!surface) return null;
    const whole = partBoxesOf(id)?.[0] ?? (tagOf(surface) === "area" ? boxesOf(surface)[0] : rectOf(surface));
    const { left, top: upper, right, bottom } = window === top ? whole : overlap(whole, viewport());
    const inView = overlap(whole, viewport());
    const isHit = (share) => takerOf(hitAt(inView.left + share * (inView.right - inView.left), inView.top + share * (inView.bottom - inView.top)), elementOf(id));
    return (isEmpty(inView) ? window === top : FRACTIONS.some(isHit)) ? [left, upper, right, bottom] : null;
  });
}
