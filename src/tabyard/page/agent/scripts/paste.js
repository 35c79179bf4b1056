// Puts text into a field as a paste would, and reads it back. The events carry their own data, so no clipboard is used.

let filled = null;

// A code editor draws only the lines in view, so nothing in the document need hold its text.
const isCodeEditor = (field) => relaysKeys(field) || matches(field, ".cm-content");

// After `beginTyping`. An editor keeps its own selection, and sets it only for its own keys.
function beginFilling() {
  filled = typingInto;
  const isPlain = matches(filled, "input, textarea") && !relaysKeys(filled);
  return { isPlain, isCode: isCodeEditor(filled), oneLine: filled instanceof HTMLInputElement, takesText: isTextField(filled) };
}

function clipboardEvent(type, data) {
  return !filled.dispatchEvent(new ClipboardEvent(type, { clipboardData: data, bubbles: true, cancelable: true, composed: true }));
}

// Answers whether the editor took the text. If not, it leaves pasting to the browser.
function paste(text) {
  const data = new DataTransfer();
  data.setData("text/plain", text);
  // ProseMirror drops the empty lines of plain text, and keeps those of its own markup.
  if (matches(filled, ".ProseMirror") && text.includes("\n")) {
    const lines = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;").split("\n");
    data.setData("text/html", `<p data-pm-slice="1 1 []">${lines.join("</p><p>")}</p>`);
  }
  // Monaco looks on the real clipboard for a list of files, unless it is given one. This one has only a comment.
  if (filled.closest(".monaco-editor")) data.setData("text/uri-list", "#");
  return clipboardEvent("paste", data);
}

// What a code editor would copy, or null if it leaves copying to the browser.
function copied() {
  const [data, before] = [new DataTransfer(), filled.value];
  clipboardEvent("copy", data);
  if (data.types.includes("text/plain")) return data.getData("text/plain");
  return filled.value !== before || filled.closest(".CodeMirror") ? filled.value : null; // It is put there for the browser to copy.
}

function filledState() {
  if (!filled.isConnected && stillTyping()) filled = typingInto; // The page drew it again.
  if (!filled.isConnected) return null;
  return {
    value: filled.isContentEditable ? linesOf(filled) : (filled.value ?? filled.editContext?.text ?? ""),
    secret: isSecret(filled),
    maxLength: filled.maxLength > 0 ? filled.maxLength : null,
    hasFocus: focused() === filled,
    scrolls: filled.isContentEditable && [...upFrom(filled)].slice(0, 3).some((pane) => !matches(pane, "html, body") && pane.scrollHeight > 2 * pane.clientHeight),
  };
}

// The timeline notes a fill as its text, and not as the keys that it took.
const hideNextKey = () => vouch(typingInto, "key");
const noteFilled = (text) => vouch(filled, `filled ${text}`);
