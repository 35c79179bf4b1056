// Called on a file input, in a world of ours. Answers how many files the page is next given, before it can clear them.
function () {
  return new Promise((resolve) => {
    const heard = new AbortController();
    const count = (event) => {
      if (!event.isTrusted) return;
      heard.abort();
      resolve({ count: this.files.length, changed: event.type !== "cancel" });
    };
    for (const target of [window, this]) {
      for (const type of ["input", "cancel"]) target.addEventListener(type, count, { capture: true, signal: heard.signal });
    }
  });
}
