// The suggestions of a field with a datalist. The keyboard stays with the field meanwhile.
import { byId, element, isWithin, placeBeside } from "./shared.js";

export function offerSuggestions(send) {
  const list = byId("suggestions"), keys = byId("keys");
  let field = null, at = -1;
  /** Given the field's box, says whether the person's last act asks for its suggestions. */
  let isWanted = () => false;

  function draw() {
    const offered = field && isWanted(field.box) ? field.suggestions : [];
    list.hidden = !offered.length;
    list.replaceChildren(...offered.map(({ value, label }, index) => {
      const option = element("div", { role: "option", id: `suggestion-${index}`, textContent: value, ariaSelected: String(index === at) });
      if (label) option.append(element("small", { textContent: label }));
      option.onclick = () => choose(value);
      return option;
    }));
    keys.ariaActiveDescendantElement = list.children[at] ?? null;
    keys.ariaControlsElements = list.hidden ? null : [list];
    if (list.hidden) return;
    placeBeside(list, field.box);
    list.children[at]?.scrollIntoView({ block: "nearest" });
  }

  function want(wanted, index = -1) {
    [isWanted, at] = [wanted, index];
    draw();
  }

  function choose(text) {
    // A word that is still being composed would be added to the choice.
    keys.blur();
    keys.focus({ preventScroll: true });
    send({ type: "suggestion", text });
    want(() => false);
  }

  // Answers whether the list has taken the key.
  function heed({ key, ctrlKey, metaKey }) {
    const count = field?.suggestions.length, step = { ArrowDown: 1, ArrowUp: -1 }[key];
    if (count && step) want(() => true, list.hidden ? -1 : (Math.max(at, step < 0 ? 0 : -1) + step + count) % count);
    else if (!list.hidden && key === "Escape") want(() => false);
    else if (!list.hidden && key === "Enter" && at >= 0) choose(field.suggestions[at].value);
    else {
      if (key === "Tab" || key === "Enter") want(() => false);
      else if ((key.length === 1 && !ctrlKey && !metaKey) || key === "Backspace" || key === "Delete") want(() => true);
      return false;
    }
    return true;
  }

  keys.addEventListener("keydown", (event) => {
    if (event.isComposing || !heed(event)) return;
    event.preventDefault();
    event.stopImmediatePropagation();
  });
  keys.addEventListener("beforeinput", () => want(() => true));
  byId("screen").addEventListener("pressed", ({ detail }) => want((box) => isWithin(detail, box)));
  byId("screen").addEventListener("wheel", () => want(() => false), { passive: true });
  list.addEventListener("mousedown", (event) => event.preventDefault());
  new ResizeObserver(() => list.hidden || placeBeside(list, field.box)).observe(byId("screen"));

  return function show(state) {
    const next = state.state === "awake" ? state.field : null;
    if (JSON.stringify(next) === JSON.stringify(field)) return;
    field = next;
    want(isWanted);
  };
}
