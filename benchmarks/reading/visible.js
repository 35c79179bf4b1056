// A page's visible text, worked out apart from the reader: Chrome's own innerText, without what has no size or
// is transparent. `also` is what stands for something that is drawn without text, such as a picture or a field.
() => {
  const elements = [...document.body.querySelectorAll("*")];
  for (const details of document.querySelectorAll("details")) details.open = true;
  const unseen = elements.filter((element) => {
    const [style, box] = [getComputedStyle(element), element.getBoundingClientRect()];
    if (style.display === "contents" || !element.checkVisibility()) return false;
    const isTiny = (box.width <= 1 || box.height <= 1) && style.overflow !== "visible" && style.display !== "inline";
    return isTiny || style.opacity === "0" || (box.width > 0 && box.right < 0) || element.localName === "option";
  });
  const also = elements.filter((element) => element.checkVisibility()).flatMap((element) => {
    const drawn = ["::before", "::after"].map((pseudo) => getComputedStyle(element, pseudo).content).filter((content) => content.includes('"'));
    const names = element.innerText?.trim() ? [] : ["alt", "aria-label", "title", "placeholder"].map((name) => element.getAttribute(name));
    return [...drawn, ...names, element.selectedOptions?.[0]?.label ?? (element.localName === "li" ? "" : element.value)];
  });
  for (const element of unseen) element.style.setProperty("display", "none", "important");
  for (const raised of document.querySelectorAll("sup, sub")) raised.before(" "), raised.after(" ");
  return { text: document.body.innerText, also: also.join(" ") };
}
