// Reports that someone is working in this document.

const worked = (event) => event.isTrusted && report("");

function listen(options) {
  for (const type of ["pointerdown", "keydown", "beforeinput"]) addEventListener(type, worked, options);
}
