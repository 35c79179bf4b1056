// Dialogs, selects, pickers, file choosers and sign-in challenges, which the picture does not show.
import { runMenu } from "./menu.js";
import { byId, focusPage, placeBeside, toast } from "./shared.js";
import { upload } from "./uploads.js";

const WORDS = {
  alert: { title: (site) => `${site} says`, accept: "OK" },
  confirm: { title: (site) => `${site} asks`, accept: "OK" },
  prompt: { title: (site) => `${site} asks`, accept: "OK", field: "Your answer" },
  beforeunload: { title: () => "Leave this page?", accept: "Leave", message: "Changes that you made may be lost." },
  auth: { title: (site) => `Sign in to ${site}`, accept: "Sign in", field: "User name" },
  file: { title: (site) => `Upload to ${site}`, accept: "Upload", message: "Choose from this device." },
  folder: { title: (site) => `Upload a folder to ${site}`, accept: "Upload", message: "The page gets every file in it." },
};
// The examples are for a browser that has no such picker, and shows a text field.
const PICKERS = {
  date: ["Date", "2026-12-31"],
  time: ["Time", "23:59"],
  "datetime-local": ["Date and time", "2026-12-31T23:59"],
  month: ["Month", "2026-12"],
  week: ["Week", "2026-W52"],
  color: ["Colour", "#ff8800"],
};
const MIDDLE = [0.4, 0.2, 0.4, 0.2];

const isFieldsOwn = (question) => question?.kind === "select" || Boolean(question?.picker);

function wordsFor({ kind, folder, picker }) {
  if (!picker) return WORDS[folder ? "folder" : kind];
  const [field] = PICKERS[picker.type];
  return { title: () => `Choose a ${field.toLowerCase()}`, accept: "OK", field };
}

export function askQuestions(send) {
  const veil = byId("veil"), menu = byId("menu"), card = byId("question"), files = byId("files"), text = byId("text");
  const showMenu = runMenu((index) => answer(true, { index }));
  let current = null;

  function answer(accept, fields = {}) {
    if (current) send({ type: "answer", id: current.id, accept, ...fields });
    byId("password").value = "";
  }

  async function accept() {
    const asked = current;
    if (asked?.picker && !text.reportValidity()) return;
    if (asked?.kind !== "file") return answer(true, { text: text.value, password: byId("password").value });
    if (!files.files.length) return files.click();
    function goOn(progress) {
      if (current === asked) byId("question-message").textContent = progress;
      return current === asked;
    }
    byId("accept").disabled = true;
    try {
      const paths = await upload([...files.files], asked.folder, goOn);
      if (current === asked) answer(true, { files: paths });
    } catch (error) {
      goOn("");
      toast(`The upload failed. ${error.message}`);
    } finally {
      byId("accept").disabled = false;
    }
  }

  function showCard(question, interactive) {
    const words = wordsFor(question), { type = "text", min = "", max = "", step = "", required } = question.picker ?? {};
    byId("question-title").textContent = words.title(question.site || "The page");
    byId("question-message").textContent = words.message ?? question.message;
    byId("text-field").hidden = !(interactive && words.field);
    byId("text-label").textContent = words.field ?? "";
    // Without a minimum, steps are counted from the default value.
    Object.assign(text, { type, min, max, step, defaultValue: question.default, placeholder: PICKERS[type]?.[1] ?? "" });
    text.value = question.default;
    byId("password-field").hidden = !(interactive && question.kind === "auth");
    byId("password").value = "";
    Object.assign(files, { hidden: question.kind !== "file", multiple: question.multiple, value: "" });
    Object.assign(files, { webkitdirectory: question.folder, accept: question.accept_types, ariaLabel: question.folder ? "Folder" : "Files" });
    byId("clear").hidden = !question.picker || required || type === "color";
    byId("decline").hidden = question.kind === "alert";
    byId("accept").textContent = words.accept;
    card.classList.toggle("beside", Boolean(question.picker));
    if (question.picker) placeBeside(card, question.box);
    // Someone who is only looking on must not lose their place in the page that embeds this one.
    if (interactive && (question.picker || document.hasFocus())) card.querySelector("label:not([hidden]) input, #files:not([hidden]), #accept").focus();
    try {
      if (question.picker) text.showPicker();
    } catch {
      // A frame of another origin may not, and nor may a page whose last click is long past. The field's own button can.
    }
  }

  byId("accept").addEventListener("click", accept);
  byId("decline").addEventListener("click", () => answer(false));
  byId("clear").addEventListener("click", () => answer(true, { text: "" }));
  veil.addEventListener("click", (event) => event.target === veil && isFieldsOwn(current) && answer(false));
  veil.addEventListener("keydown", (event) => {
    if (event.key === "Escape") answer(false);
    else if (event.key === "Enter" && !event.isComposing && event.target.matches('label input:not([type="color"])')) accept();
  });

  return function show(question, interactive) {
    if (!interactive && (isFieldsOwn(question) || question?.kind === "file")) question = null;
    if (question?.id === current?.id) return;
    const hadFocus = veil.contains(document.activeElement);
    current = question;
    veil.hidden = !question;
    menu.hidden = question?.kind !== "select";
    card.hidden = !menu.hidden;
    veil.classList.toggle("clear", isFieldsOwn(question));
    if (!menu.hidden) showMenu(question.options, question.box ?? MIDDLE);
    else if (question) showCard(question, interactive);
    else if (hadFocus) focusPage();
  };
}
