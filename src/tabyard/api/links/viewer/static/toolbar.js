// The tab strip and the address bar.
import { byId, element, focusPage, iconButton, root } from "./shared.js";

export function runToolbar(send) {
  const address = byId("address"), strip = byId("tabs");
  let drawn = "", url = "", announced = "", editing = false;

  const commands = { back: "back", forward: "forward", reload: "reload", "new-tab": "newTab" };
  for (const [id, type] of Object.entries(commands)) byId(id).addEventListener("click", () => send({ type }));
  for (const id of ["follow", "new-tab"]) byId(id).addEventListener("click", () => send({ type: "pin", id: null }));
  byId("new-tab").addEventListener("click", () => address.focus());
  address.addEventListener("focus", () => address.select());
  address.addEventListener("input", () => (editing = true));
  address.addEventListener("blur", () => {
    editing = false;
    address.value = url;
  });
  address.addEventListener("keydown", (event) => {
    if (event.key === "Escape") address.blur();
    if (event.key !== "Enter" || event.isComposing || address.readOnly || !address.value.trim()) return;
    event.preventDefault();
    send({ type: "navigate", url: address.value });
    address.blur();
    focusPage();
  });

  function tabElement(tab, { page_id, interactive }) {
    const title = tab.url === "about:blank" ? "New tab" : tab.title || tab.url;
    const name = element("button", { className: "name", textContent: title, title, dir: "auto" });
    name.ariaCurrent = String(tab.id === page_id);
    name.onclick = () => {
      send({ type: "pin", id: interactive ? null : tab.id });
      if (interactive) send({ type: "activateTab", id: tab.id });
    };
    const close = iconButton("close", `Close ${title}`, () => send({ type: "closeTab", id: tab.id }));
    close.classList.add("control");
    const whole = element("div", { className: "tab" });
    whole.append(name, close);
    return whole;
  }

  return function show(state) {
    const shown = state.tabs.find((tab) => tab.id === state.page_id);
    const tabs = JSON.stringify([state.tabs, state.page_id]);
    if (tabs !== drawn) {
      drawn = tabs;
      const buttons = () => [...strip.querySelectorAll("button")];
      const focusAt = buttons().indexOf(document.activeElement);
      strip.replaceChildren(...state.tabs.map((tab) => tabElement(tab, state)));
      if (focusAt >= 0) (buttons()[focusAt] ?? buttons().at(-2))?.focus();
      const current = strip.querySelector('[aria-current="true"]')?.parentElement;
      if (current) strip.scrollLeft = current.offsetLeft + current.offsetWidth - strip.offsetLeft - strip.clientWidth;
    }
    url = !shown || shown.url === "about:blank" ? "" : shown.url;
    if (!editing && address.value !== url) address.value = url;
    address.readOnly = !state.interactive;
    address.placeholder = state.interactive ? "Enter an address" : "";
    byId("follow").hidden = !state.pinned;
    root.toggleAttribute("data-loading", Boolean(state.loading) && state.state === "awake");

    const news = shown && { type: "navigation", url: shown.url, title: shown.title, pageId: shown.id };
    if (news && parent !== window && JSON.stringify(news) !== announced) {
      announced = JSON.stringify(news);
      parent.postMessage(news, "*"); // Whoever embeds the view holds its link already.
    }
  };
}
