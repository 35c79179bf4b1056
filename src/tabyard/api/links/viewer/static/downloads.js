// The bar of the files that the browser has downloaded, each with a link to fetch it.
import { byId, element, focusPage, iconButton, linkPath } from "./shared.js";

function sizeOf(bytes) {
  const power = Math.min(Math.floor(Math.log10(bytes || 1) / 3), 3);
  return `${(bytes / 1000 ** power).toLocaleString("en", { maximumFractionDigits: 1 })} ${["B", "kB", "MB", "GB"][power]}`;
}

export function listDownloads() {
  const bar = byId("downloads"), states = new Map();

  function draw({ id, name, state, size, error }) {
    const title = state === "stored"
      ? element("a", { href: `${linkPath}/downloads/${id}`, download: "", textContent: name, title: name })
      : element("strong", { textContent: name, title: name });
    const words = { running: "Downloading…", stored: `Downloaded, ${sizeOf(size)}`, failed: `Failed. ${error}` }[state];
    const item = element("div", { id });
    item.append(title, element("span", { textContent: words }), iconButton("close", `Dismiss ${name}`, () => {
      item.remove();
      bar.hidden = !bar.children.length;
      focusPage();
    }));
    if (byId(id)) byId(id).replaceWith(item);
    else bar.prepend(item);
    bar.hidden = false;
  }

  return function show({ downloads = [] }) {
    for (const download of downloads.filter(({ id, state }) => states.get(id) !== state)) {
      states.set(download.id, download.state);
      draw(download);
    }
  };
}
