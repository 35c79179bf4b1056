// Puts text on the browser's clipboard, and answers whether that worked. In a password field Chrome allows no copy.

function main(text) {
  let isPut = false;
  function put(event) {
    event.clipboardData.setData("text/plain", text);
    event.preventDefault();
    event.stopImmediatePropagation();
    isPut = true;
  }
  addEventListener("copy", put, true);
  Document.prototype.execCommand.call(document, "copy");
  removeEventListener("copy", put, true);
  return isPut;
}
