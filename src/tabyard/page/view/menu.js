// Runs in an isolated world. `menu` is that world's own global, so the page cannot see it.
async function (step, index) {
  const MAX_OPTIONS = 2000;

  function openSelect() {
    let focused = document.activeElement;
    while (focused?.shadowRoot?.activeElement) focused = focused.shadowRoot.activeElement;
    const open = focused instanceof HTMLSelectElement && focused.matches(":open");
    // A select with this appearance is drawn by the page, so frames already show it.
    return open && getComputedStyle(focused).appearance !== "base-select" ? focused : null;
  }

  if (step === "find") {
    const select = openSelect();
    if (!select) return null;
    globalThis.menu = { select, options: [...select.options] };
    return menu.options
      .filter((option) => !option.hidden && getComputedStyle(option).display !== "none")
      .slice(0, MAX_OPTIONS)
      .map((option) => ({
        label: option.label.slice(0, 200).toWellFormed(),
        index: option.index,
        group: (option.closest("optgroup")?.label ?? "").slice(0, 200).toWellFormed(),
        disabled: option.matches(":disabled"),
        selected: option.selected,
      }));
  }

  const { select, options } = menu;
  if (step === "close") {
    for (let tries = 0; tries < 20 && select.matches(":open"); tries++) {
      await new Promise((resolve) => setTimeout(resolve, 10));
    }
    if (select.matches(":open")) {
      select.blur();
      select.focus();
    }
    return null;
  }

  const option = options[index];
  if (option && select.contains(option) && !option.selected && !option.matches(":disabled")) {
    option.selected = true;
    select.dispatchEvent(new Event("input", { bubbles: true, composed: true }));
    select.dispatchEvent(new Event("change", { bubbles: true }));
  }
  return null;
}
