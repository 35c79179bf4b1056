// Keeps a page up to date under a person who is scrolling, selecting or typing in it.
// htmx asks again for an element with data-refresh, whose value selects the parts to renew.
"use strict";

const isOpenDialog = (node) => node.matches?.("dialog[open]");
const KEEPING = {
  callbacks: {
    beforeNodeMorphed: (node) => !node.hasAttribute?.("hx-preserve") && !isOpenDialog(node),
    beforeNodeRemoved: (node) => !isOpenDialog(node),
    beforeAttributeUpdated: (name, element) => name !== "open" && !(name === "value" && element.matches(":focus")),
  },
};

// A selection collapses when its text is rewritten or its row is moved. This returns what puts it back.
function holdSelection() {
  const selection = getSelection();
  const ends = () => [selection.anchorNode, selection.anchorOffset, selection.focusNode, selection.focusOffset];
  if (selection.isCollapsed) return () => {};
  const held = ends();
  const [anchor, from, focus, to] = held;
  const within = (node, offset) => Math.min(offset, node.length ?? node.childNodes.length);
  return () => {
    if (!anchor.isConnected || !focus.isConnected || ends().every((end, at) => end === held[at])) return;
    selection.setBaseAndExtent(anchor, within(anchor, from), focus, within(focus, to));
  };
}

// A list with data-grows is scrolled from its end, which it follows unless the person is reading it.
function holdPlace(list) {
  const fromStart = list.scrollHeight + list.scrollTop;
  const isRead = list.scrollTop < -1 || (!getSelection().isCollapsed && getSelection().containsNode(list, true));
  return () => isRead && (list.scrollTop = fromStart - list.scrollHeight);
}

// Only what differs is changed, so the rest keeps its scroll, its focus and a click that is under way.
function renew(shown, fresh, morphStyle = "outerHTML") {
  const held = [holdSelection(), ...[...shown.querySelectorAll("[data-grows]")].map(holdPlace)];
  showLocalTimes(fresh);
  Idiomorph.morph(shown, fresh, { ...KEEPING, morphStyle });
  for (const restore of held) restore();
  htmx.process(shown);
}

// An answer may send the page elsewhere, which would take away a dialog, or the answer to a form that was just sent.
for (const moment of ["htmx:beforeRequest", "htmx:beforeOnLoad"]) {
  document.addEventListener(moment, (event) => {
    const mustWait = document.hidden || document.querySelector("dialog[open], form.htmx-request");
    if (mustWait && event.detail.elt.hasAttribute("data-refresh")) event.preventDefault();
  });
}

document.addEventListener("htmx:beforeSwap", ({ detail }) => {
  const parts = detail.requestConfig.elt.dataset.refresh;
  if (!parts || !detail.shouldSwap) return;
  detail.shouldSwap = false;
  const page = new DOMParser().parseFromString(detail.serverResponse, "text/html");
  for (const fresh of page.querySelectorAll(parts)) {
    const shown = document.getElementById(fresh.id);
    if (shown) renew(shown, fresh);
  }
});
