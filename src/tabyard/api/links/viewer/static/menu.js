// The list of a select, with Chrome's keys.
import { byId, element, placeBeside } from "./shared.js";

const TYPE_AHEAD_MS = 1000;
const PAGE = 10;
const plain = (text) => text.normalize("NFD").replace(/\p{M}/gu, "").toLowerCase();

export function runMenu(choose) {
  const menu = byId("menu");
  const choices = () => [...menu.querySelectorAll(":enabled")];
  let typed = "", typedAt = -Infinity;

  const isTyping = () => performance.now() - typedAt < TYPE_AHEAD_MS;
  // Answers whether the key adds to what is being typed. A space does so only within a word.
  function note(event) {
    if ([...event.key].length > 1 || event.ctrlKey || event.metaKey || (event.key === " " && !isTyping())) return false;
    typed = (isTyping() ? typed : "") + plain(event.key);
    typedAt = performance.now();
    return true;
  }

  // A word is looked for from the present option on. One letter, or the same one again, steps to the next that begins so.
  function typedChoice() {
    const all = choices(), [first] = typed, steps = [...typed].every((letter) => letter === first);
    const from = all.indexOf(document.activeElement) + steps;
    return [...all.slice(from), ...all].find((choice) => plain(choice.textContent.trimStart()).startsWith(steps ? first : typed));
  }

  // Letters may be typed before the list has arrived.
  byId("keys").addEventListener("keydown", (event) => {
    if (!note(event) && event.key !== "Shift") typedAt = -Infinity;
  });
  byId("screen").addEventListener("pressed", () => (typedAt = -Infinity));
  menu.addEventListener("keydown", (event) => {
    const all = choices(), at = all.indexOf(event.target), last = all.length - 1;
    const steps = { ArrowDown: at + 1, ArrowUp: at - 1, PageDown: Math.min(at + PAGE, last), PageUp: Math.max(at - PAGE, 0), Home: 0, End: last };
    if (event.key === "Tab" || event.key === "Enter") event.target.click();
    else if (event.key in steps) all[steps[event.key]]?.focus();
    else if (note(event)) typedChoice()?.focus();
    else return;
    event.preventDefault();
  });
  // Firefox presses a button when the space bar comes up, even if its going down was cancelled.
  menu.addEventListener("keyup", (event) => event.key === " " && isTyping() && event.preventDefault());

  return function show(options, box) {
    let group = "";
    menu.replaceChildren();
    for (const option of options) {
      if (option.group && option.group !== group) menu.append(element("p", { textContent: option.group, role: "presentation" }));
      group = option.group;
      menu.append(element("button", {
        role: "option",
        textContent: option.label,
        ariaLabel: option.label.trim() ? null : "Empty",
        disabled: option.disabled,
        ariaSelected: String(option.selected),
        onclick: () => choose(option.index),
      }));
    }
    placeBeside(menu, box);
    const selected = menu.querySelector('[aria-selected="true"]:enabled');
    (selected ?? choices()[0])?.focus();
    // Chrome's own list had those letters, and may have moved to their option already.
    if (isTyping() && !plain(selected?.textContent ?? "").startsWith(typed)) typedChoice()?.focus();
  };
}
