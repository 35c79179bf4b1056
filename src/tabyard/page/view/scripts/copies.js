// Reports the text that this document puts on the clipboard. Empty text stands for a copy that could not be read.

const REPORTED_LENGTH = 200_002; // Enough to be over the server's limit, whatever the characters.
const tell = (text) => report(text.slice(0, REPORTED_LENGTH).toWellFormed());

// The event's data can be read only while it travels, and any listener may set it or stop the event.
function copying(event) {
  if (!event.isTrusted) return;
  const over = new AbortController();
  let own = "", selected = "";
  function read() {
    own = event.clipboardData.getData("text/plain");
    selected = String(getSelection());
  }
  function finish() {
    if (over.signal.aborted) return;
    over.abort();
    if (event.defaultPrevented) tell(own);
    else if (selected) tell(selected);
  }
  function passing(heard) {
    if (heard !== event) return;
    read();
    if (event.cancelBubble || (event.currentTarget === window && event.eventPhase === Event.BUBBLING_PHASE)) finish();
  }
  read();
  for (const node of event.composedPath()) {
    for (const capture of [true, false]) node.addEventListener(event.type, passing, { capture, signal: over.signal });
  }
  setTimeout(finish);
}

const written = ({ detail }) => tell(detail);

function listen(options) {
  for (const type of ["copy", "cut"]) addEventListener(type, copying, options);
  performance.addEventListener(signal, written, options);
}
