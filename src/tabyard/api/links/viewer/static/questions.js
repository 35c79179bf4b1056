// Dialogs, selects, file choosers and sign-in challenges, which the picture does not show.
import { lastPress } from "./input.js";
import { byId, element, linkPath, toast } from "./shared.js";

const WORDS = {
  alert: { title: (site) => `${site} says`, accept: "OK" },
  confirm: { title: (site) => `${site} asks`, accept: "OK" },
  prompt: { title: (site) => `${site} asks`, accept: "OK", field: "Your answer" },
  beforeunload: { title: () => "Leave this page?", accept: "Leave", message: "Changes that you made may be lost." },
  auth: { title: (site) => `Sign in to ${site}`, accept: "Sign in", field: "User name" },
  file: { title: (site) => `Upload to ${site}`, accept: "Upload", message: "Choose from this device." },
};

export function askQuestions(send) {
  const veil = byId("veil"), menu = byId("menu"), card = byId("question"), files = byId("files");
  let current = null;

  function answer(accept, fields = {}) {
    if (current) send({ type: "answer", id: current.id, accept, ...fields });
    byId("password").value = "";
  }

  async function upload(file) {
    const address = `${linkPath}/files?name=${encodeURIComponent(file.name)}`;
    // With no content type, a sandboxed frame needs no preflight.
    const reply = await fetch(address, { method: "POST", body: file.slice() });
    const body = await reply.json();
    if (!reply.ok) throw new Error(body.message);
    return body.path;
  }

  async function accept() {
    const asked = current;
    if (asked?.kind !== "file") return answer(true, { text: byId("text").value, password: byId("password").value });
    if (!files.files.length) return files.click();
    byId("accept").disabled = true;
    try {
      const paths = [];
      for (const file of files.files) paths.push(await upload(file));
      if (current === asked) answer(true, { files: paths });
    } catch (error) {
      toast(`The upload failed. ${error.message}`);
    } finally {
      byId("accept").disabled = false;
    }
  }

  function showMenu({ options }) {
    let group = "";
    menu.replaceChildren();
    for (const option of options) {
      if (option.group && option.group !== group) menu.append(element("p", { textContent: option.group }));
      group = option.group;
      menu.append(element("button", {
        role: "option",
        textContent: option.label,
        disabled: option.disabled,
        ariaSelected: String(option.selected),
        onclick: () => answer(true, { index: option.index }),
      }));
    }
    const fit = (wanted, room) => `${Math.max(Math.min(wanted, room - 8), 8)}px`;
    menu.style.left = fit(lastPress.x - 24, veil.clientWidth - menu.offsetWidth);
    menu.style.top = fit(lastPress.y + 14, veil.clientHeight - menu.offsetHeight);
    (menu.querySelector('[aria-selected="true"]:enabled') ?? menu.querySelector(":enabled"))?.focus();
  }

  function showCard(question, interactive) {
    const words = WORDS[question.kind];
    byId("question-title").textContent = words.title(question.site || "The page");
    byId("question-message").textContent = words.message ?? question.message;
    byId("text-field").hidden = !(interactive && words.field);
    byId("text-label").textContent = words.field ?? "";
    byId("text").value = question.default;
    byId("password-field").hidden = !(interactive && question.kind === "auth");
    byId("password").value = "";
    Object.assign(files, { hidden: question.kind !== "file", multiple: question.multiple, value: "" });
    byId("decline").hidden = question.kind === "alert";
    byId("accept").textContent = words.accept;
    // Someone who is only looking on must not lose their place in the page that embeds this one.
    if (interactive && document.hasFocus()) card.querySelector("label:not([hidden]) input, #accept").focus();
  }

  byId("accept").addEventListener("click", accept);
  byId("decline").addEventListener("click", () => answer(false));
  veil.addEventListener("click", (event) => event.target === veil && !menu.hidden && answer(false));
  veil.addEventListener("keydown", (event) => {
    if (event.key === "Escape") answer(false);
    else if (event.key === "Enter" && !event.isComposing && event.target.matches("label input")) accept();
  });
  menu.addEventListener("keydown", (event) => {
    const choices = [...menu.querySelectorAll(":enabled")], at = choices.indexOf(event.target);
    const next = { ArrowDown: at + 1, ArrowUp: at - 1, Home: 0, End: choices.length - 1 }[event.key];
    const begins = (choice) => choice.textContent.toLowerCase().startsWith(event.key.toLowerCase());
    const typed = event.key.length === 1 && [...choices.slice(at + 1), ...choices].find(begins);
    const choice = choices[next] ?? typed;
    if (!choice) return;
    event.preventDefault();
    choice.focus();
  });

  return function show(question, interactive) {
    if (!interactive && ["select", "file"].includes(question?.kind)) question = null;
    if (question?.id === current?.id) return;
    const hadFocus = veil.contains(document.activeElement);
    current = question;
    veil.hidden = !question;
    menu.hidden = question?.kind !== "select";
    card.hidden = !menu.hidden;
    if (question) (menu.hidden ? showCard : showMenu)(question, interactive);
    else if (hadFocus && !matchMedia("(pointer: coarse)").matches) byId("keys").focus({ preventScroll: true });
  };
}
